import type { Logs } from '../client/logs.js';
import type { Changes } from '../client/mirror.js';
import type { ReplicaReport } from '../protocol/generated/deadheat/v1/grid.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import type { World } from '../protocol/ports.js';
import { usesEventTime } from '../sdk/handler.js';
import type { HandlerPlan } from './handler-plan.js';
import { HandlerWork } from './handler-work.js';
import type { ShardObserver } from './observer.js';
import { ReplayWork } from './replay.js';
import { OpenTimers } from './state/open-timers.js';
import { Overlay } from './state/overlay.js';
import { StateIndex, Tally } from './state/state-index.js';
import { oldestUse } from './state/sweeps.js';
import { StepRegister } from './step-register.js';
import type { Committed, Reached, Target, Work } from './target.js';
import { Announcement } from './time/announcement.js';
import { EndProbe } from './time/end-probe.js';
import { Timeline } from './time/timeline.js';

/** An idle shard lets expired keys gather for this long, or a tenth of their time to live, to delete them in one step. */
const EXPIRY_SLACK_MS = 1_000;

export interface HandlerPlace {
  readonly shard: number;
  readonly register: LogRef;
  /** In the order of the handler's inputs. */
  inputs(): readonly LogRef[];
}

/** Commits a handler's steps to its shard's register. */
export class HandlerTarget extends StepRegister implements Target {
  index = new StateIndex(this.entries, false, undefined);
  private readonly world: World;
  private readonly probe: EndProbe;

  constructor(
    logs: Logs,
    private readonly plan: HandlerPlan,
    private readonly place: HandlerPlace,
    observer: ShardObserver | undefined,
  ) {
    super(logs, place.register, observer, place.inputs);
    this.world = logs.world;
    this.probe = new EndProbe(logs, place.inputs, this.changes.ring);
  }

  get figures(): Pick<ReplicaReport, 'watermark' | 'stateBytes' | 'timers'> {
    const { bytes, timers } = this.index.tally;
    const watermark = this.step.eventTime?.watermark;
    return { watermark: Number.isFinite(watermark) ? watermark : undefined, stateBytes: bytes, timers };
  }

  override async committed(): Promise<Committed> {
    const committed = await super.committed();
    const { tables } = this.plan;
    if (tables?.loaded === false) await tables.catchUp();
    return committed;
  }

  admit(): Promise<void> | undefined {
    return this.plan.tables?.catchUp();
  }

  begin(reached: Reached): Work {
    const { plan, index, time } = this;
    plan.checkState(this.step);
    const timeline = this.timelineAt(time, reached);
    if (this.keepsEventTime) this.probe.need(timeline.endsNeededAt(() => index.timers.event.earliest));
    return new (this.step.replay ? ReplayWork : HandlerWork)(plan, {
      register: this,
      index,
      shard: this.place.shard,
      time,
      timeline,
      topology: plan.topology,
      announceEveryMs: this.announceEveryMs,
    });
  }

  dueAt(reached: Reached): number {
    const { index, step } = this;
    if (step.state?.clearing || index.shelves.cleared.size > 0) return -Infinity;
    const dueAt = Math.min(this.expiryDueAt(), this.keepsEventTime ? this.timeDueAt(reached) : Infinity);
    return dueAt <= step.time ? -Infinity : dueAt;
  }

  protected override adopt(changes: Changes | undefined, wonLast: boolean): void {
    super.adopt(changes, wonLast);
    const { state } = this.step;
    const tally = state && new Tally(state.bytes, state.timers);
    if (!changes) this.index = new StateIndex(this.entries, this.plan.ttlMs !== undefined, tally);
    else if (!wonLast) this.index.adopt(changes);
    if (tally) this.index.tally = tally;
  }

  private get time(): number {
    return Math.max(this.world.now(), this.step.time);
  }

  /** A twin's fast clock stops the shard's time until this one catches up, and watermarks must not wait for that. */
  private get announceEveryMs(): number {
    const { announceEveryMs } = this.plan;
    return this.step.time - this.world.now() > announceEveryMs ? 0 : announceEveryMs;
  }

  /** Otherwise the watermark moves only with records, and time alone makes no step. */
  private get keepsEventTime(): boolean {
    return usesEventTime(this.plan.handler) || this.plan.topology.announcesTo.length > 0;
  }

  private timelineAt(time: number, reached: Reached): Timeline {
    const { graceMs, idleAfterMs, topology } = this.plan;
    const writers = new Map(this.place.inputs().map(({ id }, input) => [id, topology.writers[input]!]));
    const timeline = new Timeline({ writers, graceMs, idleAfterMs }, this.step.eventTime, time);
    if (this.keepsEventTime) timeline.applySilence(this.probe.ends, reached);
    return timeline;
  }

  private expiryDueAt(): number {
    const { ttlMs } = this.plan;
    if (ttlMs === undefined) return Infinity;
    const usedAt = Math.max(oldestUse(this.index), this.step.state?.ttlSince ?? 0);
    this.index.settle(true);
    return usedAt + ttlMs + Math.min(EXPIRY_SLACK_MS, ttlMs / 10);
  }

  /** For timers, silent sources and announcements. */
  private timeDueAt(reached: Reached): number {
    const { plan, index, step } = this;
    const timers = new OpenTimers(new Overlay(index));
    const timed = plan.handler.onTimer !== undefined;
    const [eventAt, processingAt] = timed
      ? [timers.firstAt('event'), timers.firstAt('processing')]
      : [Infinity, Infinity];
    index.settle(true);
    const timeline = this.timelineAt(this.time, reached);
    if (timeline.lapsed || eventAt <= Math.max(timeline.watermark, timeline.idleThrough)) return -Infinity;
    const { dueAt } = new Announcement(plan.topology, this.announceEveryMs, step.eventTime, timeline, eventAt);
    const probeAt = this.probe.need(timeline.endsNeededAt(() => eventAt));
    return Math.min(processingAt, dueAt, probeAt);
  }
}
