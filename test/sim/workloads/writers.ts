import type { Cluster } from '../../../packages/client/cluster.js';
import { encodeRecord } from '../../../packages/client/encode-record.js';
import { Producer } from '../../../packages/client/producer.js';
import { pushAt } from '../../../packages/client/push-at.js';
import type { QueueFormat } from '../../../packages/client/queue-format.js';
import { partitionOf } from '../../../packages/protocol/partition.js';
import { Receipts, type Write } from '../checkers/receipts.js';
import { START_OF_TIME } from '../world/simulation.js';
import type { Site } from '../world/site.js';
import { actor, tolerating } from './workload.js';

const KEYS = ['a', 'b', 'c', 'd', 'e'];
/** More than a log remembers. */
const CROWD = 66;

/** The ways of writing to one queue. Each starts a program, and gives the wait for its end. */
export class Writers {
  private readonly receipts: Receipts;
  private readonly equalShare: number;
  private values = 0;

  constructor(
    private readonly site: Site,
    private readonly format: QueueFormat,
    private readonly keyless = false,
  ) {
    this.receipts = new Receipts(site.sim, site.historiesOf(format));
    this.equalShare = site.sim.random.pick([0, 0, 0.5, 1]);
  }

  /** Sends a few appends without awaiting any, and never sends one again. */
  plain(name: string, turns: number, ready = () => true) {
    const { sim } = this.site;
    return actor(this.site, name, turns, (cluster) => {
      const producer = new Producer(cluster);
      const lastOffsets = new Map<number, number>();
      return async () => {
        if (!ready()) return false;
        const writes = Array.from({ length: sim.random.int(1, 2) }, () => this.newWrite());
        await Promise.all(writes.map((write) => this.append(producer, write)));
        for (const { partition, offset } of writes.flatMap(({ positions }) => positions ?? [])) {
          sim.check(offset > (lastOffsets.get(partition) ?? -1), () => `The records of ${name} are out of order.`);
          lastOffsets.set(partition, offset);
        }
        return true;
      };
    });
  }

  /** Two processes send the same requests under the same keys, each until it has an answer. */
  idempotent(name: string, turns: number) {
    const writes = Array.from({ length: turns }, () => this.newWrite());
    return [0, 1].map((twin) =>
      actor(this.site, `${name}-${twin}`, turns, (cluster) => {
        const producer = new Producer(cluster);
        return (turn) => this.append(producer, writes[turn]!, `${name} ${turn}`);
      }),
    );
  }

  /** So many short-lived writers that the log forgets the others. */
  crowd(name: string) {
    const key = this.site.sim.random.pick(KEYS);
    return actor(this.site, name, 2, (cluster) => async (turn) => {
      if (turn > 0) return;
      await Promise.all(Array.from({ length: CROWD }, () => this.append(new Producer(cluster), this.newWrite([key]))));
    });
  }

  /** Pushes at the end of the first key's partition, where its rivals push too. */
  racer(name: string, turns: number) {
    const { sim } = this.site;
    const partition = partitionOf(KEYS[0]!, this.format.entry.backends.length);
    const history = this.site.historiesOf(this.format)[partition]!;
    const pushes: { write: Write; offset: number; key: string | undefined }[] = [];
    const push = async ({ logs }: Cluster, turn: number) => {
      const key = sim.random.chance(0.5) ? `${name} ${turn}` : undefined;
      if (!pushes[turn]?.key) pushes[turn] = { write: this.newWrite([KEYS[0]!]), offset: history.head.end, key };
      const { write, offset, key: idempotencyKey } = pushes[turn]!;
      const call = pushAt(logs, this.format, { partition, offset }, this.pack(write), idempotencyKey);
      const pushed = await tolerating(call, 'OUTCOME_UNKNOWN');
      if (pushed?.stored) this.receipts.acknowledged(write, [{ partition, offset }]);
      else if (pushed) this.receipts.refused(write);
      return pushed !== undefined || !sim.stormy;
    };
    return actor(this.site, name, turns, (cluster) => (turn) => push(cluster, turn));
  }

  /** Says whether there is no point in sending it again. */
  private async append(producer: Producer, write: Write, key?: string): Promise<boolean> {
    const { sim } = this.site;
    const calm = !sim.stormy;
    const positions = await tolerating(producer.append(this.format, this.pack(write), key), 'OUTCOME_UNKNOWN');
    if (positions) this.receipts.acknowledged(write, positions);
    return positions !== undefined || calm;
  }

  private newWrite(keys?: (string | null)[]): Write {
    const { random } = this.site.sim;
    const equal = random.chance(this.equalShare);
    const pickKey = () => (this.keyless && random.chance(0.3) ? null : random.pick(KEYS));
    const pickValue = () => (random.chance(0.25) ? null : equal ? 'same' : `v${this.values++}`);
    const chosen = keys ?? Array.from({ length: random.int(1, 3) }, pickKey);
    const write = { records: chosen.map((key) => ({ key, value: pickValue() })) };
    this.receipts.sent(write);
    return write;
  }

  /** Equal values get equal timestamps too, so that whole batches are equal. */
  private pack({ records }: Write) {
    return records.map((record) => {
      const timestamp = record.value === 'same' ? START_OF_TIME : undefined;
      return encodeRecord(this.format, { ...record, timestamp }, START_OF_TIME);
    });
  }
}
