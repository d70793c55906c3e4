import type { Logs } from '../client/logs.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';

const FRESH_MS = 1_000;
const QUESTION = {
  token: { writer: 'census', sequence: 1, pinned: false },
  batch: Buffer.alloc(0),
  checksum: 0,
  inspection: { allShards: true },
};

/** By writer: the last batch that an output partition has from each shard. */
export type Sequences = Readonly<Record<string, number>>;

interface Look {
  readonly sequences: Promise<Sequences | undefined>;
  answeredAt: number;
}

/** One look at each output for all of a thread's shards. If each asked for itself, the cost would be shards times partitions. */
export class OutputCensus {
  private readonly looks = new Map<string, Look>();

  constructor(private readonly logs: Logs) {}

  /** Gives nothing if the log can't say. The shard's own check then meets the reason. */
  of(log: LogRef): Promise<Sequences | undefined> {
    const { world } = this.logs;
    const last = this.looks.get(log.id);
    if (last && world.elapsed() - last.answeredAt < FRESH_MS) return last.sequences;
    const answered = (sequences?: Sequences): Sequences | undefined => {
      look.answeredAt = world.elapsed();
      return sequences;
    };
    const sequences = this.logs.call(log, 'append', QUESTION).then(
      ({ shards }) => answered(shards?.sequences),
      () => answered(),
    );
    const look: Look = { sequences, answeredAt: Infinity };
    this.looks.set(log.id, look);
    return sequences;
  }
}
