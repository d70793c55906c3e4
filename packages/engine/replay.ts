import { partitionLogs } from '../client/catalog-entries.js';
import type { PackedRecord } from '../protocol/batch-builder.js';
import type { Replay_Output as Published, Replay } from '../protocol/generated/deadheat/v1/stored.js';
import { partitionOf } from '../protocol/partition.js';
import type { EmitOptions } from '../sdk/handler.js';
import type { QueueRecord } from '../sdk/queue.js';
import type { HandlerPlan } from './handler-plan.js';
import { type Footing, HandlerWork } from './handler-work.js';
import { type Origin, Outbox, type Output } from './outbox.js';

/** A step that rebuilds restored state. It emits only what the outputs did not get from the steps that were lost. */
export class ReplayWork extends HandlerWork {
  override readonly outbox: Outbox;

  constructor(plan: HandlerPlan, footing: Footing) {
    super(plan, footing);
    this.replay = footing.register.step.replay;
    this.outbox = new ReplayOutbox(footing.time, plan.outputFormat, this.replay!, () => this.replay);
  }

  override handle(record: QueueRecord, watermark: number, recordWatermark: number): unknown {
    if (this.replay) this.replay = after(this.replay, record);
    return super.handle(record, watermark, recordWatermark);
  }
}

/** What is left of a replay once it has come to a record. Timers that fire after a new record may have new results. */
function after(replay: Replay, { queue, offset }: QueueRecord): Replay | undefined {
  const isNew = ({ offsets }: Published): boolean => offset >= (offsets[queue] ?? 0);
  const changes = (one: Published): boolean => isNew(one) && (queue in one.offsets || one.watermark > -Infinity);
  if (!Object.values(replay.outputs).some(changes)) return replay;
  const outputs: Replay['outputs'] = {};
  for (const [log, published] of Object.entries(replay.outputs)) {
    const { [queue]: _, ...offsets } = published.offsets;
    if (!isNew(published)) outputs[log] = published;
    else if (Object.keys(offsets).length > 0) outputs[log] = { offsets, watermark: -Infinity };
  }
  return Object.keys(outputs).length > 0 ? { outputs } : undefined;
}

class ReplayOutbox extends Outbox {
  private origin: Origin | undefined;

  constructor(
    now: number,
    formatOf: HandlerPlan['outputFormat'],
    private readonly atStart: Replay,
    private readonly present: () => Replay | undefined,
  ) {
    super(now, formatOf);
  }

  override add(
    queue: string,
    value: unknown,
    options: EmitOptions | undefined,
    origin: Origin,
    eventTime: number,
  ): void {
    this.origin = origin;
    try {
      super.add(queue, value, options, origin, eventTime);
    } finally {
      this.origin = undefined;
    }
  }

  protected override put(output: Output, record: PackedRecord, shard: number, lateness: number): void {
    const logs = partitionLogs(output.format.entry);
    const { id } = logs[record.key === null ? shard % logs.length : partitionOf(record.key, logs.length)]!;
    if (!this.isPublishedIn(id)) super.put(output, record, shard, lateness);
  }

  /** An async handler may emit for a record after the step has gone on to later ones. */
  private isPublishedIn(log: string): boolean {
    const { queue, offset, timer } = this.origin ?? {};
    if (timer) return timer.time === 'event' && timer.at <= (this.present()?.outputs[log]?.watermark ?? -Infinity);
    return queue !== undefined && offset! < (this.atStart.outputs[log]?.offsets[queue] ?? 0);
  }
}
