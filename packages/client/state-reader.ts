import { DeadheatError } from '../protocol/errors.js';
import type { ReplicaStateRequest, ReplicaStateResponse } from '../protocol/generated/deadheat/v1/grid.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import { partitionOf } from '../protocol/partition.js';
import { checkText } from '../protocol/text.js';
import { type DeploymentEntry, stateLogs } from './catalog-entries.js';
import type { Cluster } from './cluster.js';
import { aKind, knownDeployment } from './deployments.js';
import { keyStatesOf, type StateEntry } from './handler-state.js';
import { type KeyPage, KeyPager, type PageOptions } from './key-pager.js';
import { type KeyedLogs, type Row, scanRows, UNBOUNDED } from './key-scan.js';
import { entryKeyOf, jsonOf, kindOf, ownerOfEntry } from './state-entries.js';

/** With a shard's number, it names the row of that shard's keyless state. No key holds half of a surrogate pair. */
const KEYLESS_ROW = '\udc00';

/** A register up to this size is read about as quickly as a replica is asked. */
const QUICK_SCAN_BYTES = 65_536;

export type AskReplicas = (request: ReplicaStateRequest) => Promise<ReplicaStateResponse>;

interface Place {
  readonly deployment: string;
  readonly shard: number;
  readonly log: LogRef;
}

/** The empty entry key is the step's own. */
const ownerOf = (entryKey: string): string | null | undefined => (entryKey === '' ? undefined : ownerOfEntry(entryKey));

/** Reads handlers' committed state. Each shard's part of an answer is from one step. */
export class StateReader {
  private readonly pager: KeyPager<string>;

  constructor(
    private readonly cluster: Cluster,
    private readonly askReplicas?: AskReplicas,
  ) {
    this.pager = new KeyPager(cluster.logs);
  }

  /** With its maps and timers. */
  async ofKey(name: string, key: string): Promise<StateEntry | undefined> {
    return this.scanFor(await this.placeOf(name, key), (entryKey) => ownerOf(entryKey) === key);
  }

  /** Just the key's state, in a time that doesn't follow the shard's size while a replica runs. */
  async stateOf(name: string, key: string): Promise<unknown> {
    const place = await this.placeOf(name, key);
    const { end: version, bytes } = await this.cluster.logs.call(place.log, 'describe', {});
    if (this.askReplicas && bytes > QUICK_SCAN_BYTES) {
      const { deployment, shard } = place;
      // Whatever keeps them from answering, the store still can.
      const answer = await this.askReplicas({ deployment, shard, key, version }).catch(() => undefined);
      if (answer?.known) return answer.state === undefined ? undefined : JSON.parse(answer.state);
    }
    const wanted = entryKeyOf(key);
    return (await this.scanFor(place, (entryKey) => entryKey === wanted))?.state;
  }

  async all(name: string, prefix?: string): Promise<StateEntry[]> {
    const { rows } = await scanRows(this.cluster.logs, await this.withPrefix(name, prefix), UNBOUNDED);
    return rows.flatMap(statesIn);
  }

  async page(name: string, options: PageOptions): Promise<KeyPage<StateEntry>> {
    const page = await this.pager.page(await this.withPrefix(name, options.prefix), options);
    return { ...page, entries: page.entries.flatMap(statesIn) };
  }

  private async placeOf(name: string, key: string): Promise<Place> {
    checkText(key, 'The key');
    const handler = await this.handler(name);
    const shard = partitionOf(key, handler.shards.length);
    return { deployment: handler.id, shard, log: stateLogs(handler)[shard]! };
  }

  private async scanFor({ shard, log }: Place, wanted: (entryKey: string) => boolean): Promise<StateEntry | undefined> {
    const rowOf = (entryKey: string): string | undefined => (wanted(entryKey) ? '' : undefined);
    const { rows } = await scanRows(this.cluster.logs, { logs: [log], rowOf, valueAt }, UNBOUNDED);
    return rows.flatMap((row) => statesIn({ ...row, part: shard }))[0];
  }

  private async withPrefix(name: string, prefix = ''): Promise<KeyedLogs<string>> {
    checkText(prefix, 'The prefix');
    const rowOf = (entryKey: string, shard: number): string | undefined => {
      const key = ownerOf(entryKey);
      if (key === null) return prefix === '' ? KEYLESS_ROW + shard : undefined;
      return key?.startsWith(prefix) ? key : undefined;
    };
    return { logs: stateLogs(await this.handler(name)), rowOf, valueAt };
  }

  private async handler(name: string): Promise<DeploymentEntry> {
    await this.cluster.catalog.catchUp();
    const deployment = knownDeployment(this.cluster.catalog, name);
    if (deployment.kind === 'handler') return deployment;
    throw new DeadheatError('INVALID_ARGUMENT', `${name} is ${aKind(deployment)}, and has no state.`);
  }
}

const valueAt: KeyedLogs<string>['valueAt'] = (batch, index) => batch.textAt(index)!;

function statesIn({ part: shard, entries }: Row<string>): StateEntry[] {
  const [entryKey, text] = entries[0]!;
  // Most keys have a bare state and nothing else, and a listing may have millions.
  if (entries.length === 1 && kindOf(entryKey) === 'state' && jsonOf(text) === text)
    return [{ shard, key: ownerOfEntry(entryKey), state: JSON.parse(text) }];
  return keyStatesOf(new Map(entries)).map((one) => ({ shard, ...one }));
}
