import type { QueueEntry } from '../../client/catalog-entries.js';
import type { Logs } from '../../client/logs.js';
import { getRegister, LOADS_KEY_PREFIX, swapRegister } from '../../client/named-registers.js';
import type { Defaults } from '../../client/spread.js';
import { DeadheatError, hasCode } from '../../protocol/errors.js';
import { backoffMs, sleep } from '../../protocol/lifetime.js';

const LOADS_KEPT = 50;

/** A place in an input, after some records. */
export interface Mark {
  readonly records: number;
  /** Where the last of them starts. */
  readonly line: number;
  /** Of their text, which tells the same input from another. */
  readonly checksum: number;
}

/** All that was chosen for a part before it was sent, so that sending it again makes the very same writes. */
export interface PartPlan extends Defaults {
  readonly until: Mark;
  readonly writer: string;
  /** Of each partition that it goes to. */
  readonly ends: Readonly<Record<number, number>>;
}

export interface Load {
  readonly id: string;
  /** The run that may go on with it. */
  readonly owner: string;
  /** Of its first record's text. */
  readonly fingerprint: string;
  /** The options that give its records their keys and times, as JSON. */
  readonly meaning: string;
  /** Absent for a pipe. */
  readonly path?: string;
  /** Of a table's columns, as `typesOf` writes them. */
  readonly types?: string;
  readonly stored: Mark;
  /** What follows `stored`, and may be stored in part. */
  readonly sending?: PartPlan;
  readonly finished: boolean;
}

/** A queue's latest loads, in a register, so that any machine can resume one. */
export class LoadJournal {
  private version = 0;
  /** Oldest first. */
  loads: readonly Load[] = [];

  constructor(
    private readonly logs: Logs,
    private readonly queue: QueueEntry,
  ) {}

  async refresh(): Promise<void> {
    const { version, value } = await getRegister(this.logs, { key: this.key, withEntries: false });
    const content = value && JSON.parse(value.toString());
    // A queue that is made again under an old name has had no loads.
    [this.version, this.loads] = [version, content?.queue === this.queue.id ? content.loads : []];
  }

  /** `replaces` is the load as the caller last saw it. Of two runs that go on from there, one fails. */
  async save(load: Load, replaces: Load | undefined): Promise<void> {
    const { world } = this.logs;
    for (let failures = 1; ; failures++) {
      const standing = this.loads.find(({ id }) => id === load.id);
      if (standing && JSON.stringify(standing) !== JSON.stringify(replaces))
        throw new DeadheatError(
          'STALE_VERSION',
          'Another process is loading the same input, and will finish the load.',
        );
      const others = this.loads.filter((one) => one !== standing);
      const dropped = others.length < LOADS_KEPT ? undefined : (others.find(({ finished }) => finished) ?? others[0]);
      const loads = [...others.filter((one) => one !== dropped), load];
      const value = Buffer.from(JSON.stringify({ queue: this.queue.id, loads }));
      const swap = { key: this.key, expectedVersion: this.version, value, entries: [], idempotencyKey: '' };
      const { swapped, version } = await swapRegister(this.logs, swap).catch((error) => {
        // Whether the journal has the change matters to no user: either way the load can be resumed.
        throw hasCode(error, 'OUTCOME_UNKNOWN') ? (error.cause ?? error) : error;
      });
      if (swapped) {
        [this.version, this.loads] = [version, loads];
        return;
      }
      await sleep(world, backoffMs(world, failures, 1, 100));
      await this.refresh();
    }
  }

  private get key(): string {
    return LOADS_KEY_PREFIX + this.queue.name;
  }
}
