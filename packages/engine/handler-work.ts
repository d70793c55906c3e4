import type { Directive } from '../client/directives.js';
import { NO_HEADERS } from '../protocol/batch.js';
import { DeadheatError, messageOf } from '../protocol/errors.js';
import type { Step } from '../protocol/generated/deadheat/v1/stored.js';
import type { Timer } from '../sdk/context.js';
import type { QueueRecord } from '../sdk/queue.js';
import type { Letter } from './failure/dead-letter.js';
import type { HandlerPlan } from './handler-plan.js';
import { isPromise } from './lanes.js';
import { Outbox } from './outbox.js';
import { RecordContext } from './record-context.js';
import { Signals } from './signals.js';
import { KeyedState, type OpenKey } from './state/keyed-state.js';
import { OpenTimers } from './state/open-timers.js';
import { Overlay } from './state/overlay.js';
import type { StateIndex } from './state/state-index.js';
import { sweepAll, sweepClearedMaps, sweepUnusedKeys } from './state/sweeps.js';
import type { StepRegister } from './step-register.js';
import type { Tables } from './tables.js';
import { blamingRecords, type Progress, type Schedule, STEP_BYTES_TARGET, type Work } from './target.js';
import { Announcement } from './time/announcement.js';
import type { Timeline } from './time/timeline.js';
import type { Topology } from './time/topology.js';

/** What a step starts from. */
export interface Footing {
  readonly register: StepRegister;
  readonly index: StateIndex;
  readonly shard: number;
  /** Committed with the step, so it never goes back, whichever replica's clock is wrong. */
  readonly time: number;
  readonly timeline: Timeline;
  readonly topology: Topology;
  readonly announceEveryMs: number;
}

/** Runs a handler on an overlay of the committed state, and commits the overlay and the outbox in one swap. */
export class HandlerWork implements Work, Schedule {
  readonly schedule: Schedule = this;
  readonly signals = new Signals();
  readonly state: KeyedState;
  readonly timers: OpenTimers;
  readonly outbox: Outbox;
  readonly time: number;
  readonly timeline: Timeline;
  readonly timed: boolean;
  protected replay: Step['replay'];
  private readonly before: Step;
  private readonly overlay: Overlay;
  private readonly ttlSince: number;
  /** Keys that were last used at this time or before have expired. */
  private readonly expiredThrough: number;
  private clearing: boolean;
  private forgetsEventTime = false;

  constructor(
    private readonly plan: HandlerPlan,
    private readonly footing: Footing,
  ) {
    const { handler, ttlMs, stateVersion: version } = plan;
    const { time } = footing;
    this.before = footing.register.step;
    this.time = time;
    this.timeline = footing.timeline;
    this.timed = handler.onTimer !== undefined;
    this.ttlSince = ttlMs === undefined ? 0 : this.before.state?.ttlSince || time;
    this.expiredThrough = ttlMs !== undefined && this.ttlSince <= time - ttlMs ? time - ttlMs : -Infinity;
    this.clearing = this.before.state?.clearing ?? false;
    this.overlay = new Overlay(footing.index);
    const stamp = version > 0 || ttlMs !== undefined ? { version, usedAt: ttlMs === undefined ? 0 : time } : undefined;
    this.state = new KeyedState(this.overlay, handler.state, stamp);
    this.timers = new OpenTimers(this.overlay);
    this.outbox = new Outbox(time, plan.outputFormat);
  }

  get full(): boolean {
    return this.overlay.bytes + this.outbox.bytes >= STEP_BYTES_TARGET || this.before.state?.clearing === true;
  }

  get emitted(): number {
    return this.outbox.count;
  }

  get tables(): Tables | undefined {
    return this.plan.tables;
  }

  handle(record: QueueRecord, watermark: number, recordWatermark: number): unknown {
    const context = new RecordContext(this, record, watermark, recordWatermark, recordWatermark);
    if (this.state.stamp) this.bringUpToDate(context);
    return finish(context, this.plan.handler.handle(record, context));
  }

  sweep(): boolean {
    if (this.clearing) {
      this.clearing = !sweepAll(this.overlay);
      return true;
    }
    sweepClearedMaps(this.overlay);
    if (this.expiredThrough > -Infinity) sweepUnusedKeys(this.state, this.expiredThrough);
    return this.overlay.bytes > 0;
  }

  dueTimer(time: Timer['time']): Timer | undefined {
    const { watermark, idleThrough } = this.timeline;
    return this.timers.first(time, time === 'event' ? Math.max(watermark, idleThrough) : this.time);
  }

  take({ key, name, at, time }: Timer): void {
    this.timers.clear(key, name);
    if (time === 'event') this.timeline.advanceTo(at);
  }

  fire(timer: Timer): unknown {
    const { watermark } = this.timeline;
    const onEventTime = timer.time === 'event';
    const timestamp = onEventTime ? timer.at : this.time;
    const origin = { key: timer.key, timestamp, partition: this.footing.shard, headers: NO_HEADERS, timer };
    const context = onEventTime
      ? new RecordContext(this, origin, watermark, timer.at, timer.at - 1)
      : new RecordContext(this, origin, watermark, watermark, watermark);
    if (this.state.stamp) this.bringUpToDate(context);
    if (!this.timed) throw new DeadheatError('HANDLER_FAILED', 'The handler has no onTimer. Add one.');
    return finish(context, this.plan.handler.onTimer!({ ...timer }, context));
  }

  giveUp(letter: Letter): void {
    this.outbox.addLetter(letter);
  }

  obey(directive: Directive, rewinds: boolean): void {
    if (directive.kind === 'skip-timer') {
      const { key, name, at } = directive.timer;
      if (this.timers.get(key, name) === at) this.timers.clear(key, name);
    } else if (directive.kind === 'reset') {
      this.clearing ||= directive.clearState;
      this.forgetsEventTime = rewinds || directive.clearState;
    }
  }

  commit(progress: Progress): Promise<boolean> {
    const { plan, footing, time, ttlSince, clearing } = this;
    return blamingRecords(async () => {
      this.state.encode();
      this.timers.encode();
      const { changes, tally } = this.overlay.seal();
      plan.budget.check(tally.bytes - footing.index.tally.bytes);
      const state = { version: plan.stateVersion, shape: plan.handler.stateShape ?? '', ...tally, ttlSince, clearing };
      const step = { ...progress, generation: plan.generation, time, state, replay: this.replay, ...this.sealOutbox() };
      const won = await footing.register.commit(step, changes);
      if (won) this.close(true);
      return won;
    });
  }

  abandon(): void {
    this.signals.abort();
    this.close(false);
  }

  private close(committed: boolean): void {
    this.state.close(committed);
    this.overlay.close(committed);
  }

  private sealOutbox(): Pick<Step, 'outbox' | 'sequences' | 'eventTime'> {
    const { before, timeline, time, outbox } = this;
    const { topology, announceEveryMs } = this.footing;
    if (this.forgetsEventTime) return { ...outbox.seal(before.sequences), eventTime: undefined };
    const announcement = new Announcement(
      topology,
      announceEveryMs,
      before.eventTime,
      timeline,
      this.timed ? this.timers.firstAt('event') : Infinity,
    );
    const announces = announcement.dueAt <= time && (outbox.count === 0 || announcement.next < Infinity);
    const sealed = outbox.seal(before.sequences, {
      outputs: this.plan.outputs,
      watermark: announcement.watermark,
      announcement: announces ? { queues: topology.announcesTo, watermark: announcement.next } : undefined,
    });
    const announced = announces ? announcement.made(time) : announcement.putOff(outbox.count > 0);
    return { ...sealed, eventTime: { ...timeline.seal(), ...announced } };
  }

  /** Expires or migrates a key's state, when the step first meets the key. */
  private bringUpToDate(context: RecordContext): void {
    if (this.state.isOpen(context.key)) return;
    const key = this.state.open(context.key);
    const { version, usedAt } = key.committedStamp;
    if (usedAt <= this.expiredThrough) key.clear();
    else if (version < this.plan.stateVersion && key.exists) this.migrate(key, version, context);
  }

  /** A failure here is the code's and not the record's, so it makes no dead letter. */
  private migrate(key: OpenKey, from: number, context: RecordContext): void {
    const { handler, stateVersion } = this.plan;
    try {
      if (!handler.migrate) throw new Error('The handler has no migrate');
      const old = key.stored;
      const state = handler.migrate(old, from, context);
      if (isPromise(state)) {
        state.then(undefined, () => {});
        throw new Error('migrate must not be async');
      }
      if (state === undefined && old !== undefined && key.stored !== undefined)
        throw new Error('migrate gave undefined. Return the new state, or call ctx.clear() to delete it');
      key.state = state;
    } catch (cause) {
      const what = `The state of key ${JSON.stringify(context.key)?.slice(0, 120)} can't go from version ${from} to ${stateVersion}`;
      throw new DeadheatError('STATE_VERSION', `${what}: ${messageOf(cause)}. Deploy a migrate that handles it.`, {
        cause,
      });
    }
  }
}

function finish(context: RecordContext, result: unknown): unknown {
  if (isPromise(result)) return Promise.resolve(result).then(() => context.close());
  context.close();
  return undefined;
}
