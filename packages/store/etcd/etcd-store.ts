import { randomBytes } from 'node:crypto';
import type { Etcd3, IKeyValue, IRangeRequest, IRequestOp, ITxnResponse } from 'etcd3';
import { type DeadheatError, messageOf } from '../../protocol/errors.js';
import { HUNG_UP } from '../../runtime/tls-failures.js';
import { ChangeFeed } from '../change-feed.js';
import { READ_BLOBS_MAX, type StoreOptions, storeFull, storeUnavailable, takeWithin } from '../driver.js';
import type { BlobQuery, CellSnapshot, ChangeListener, Commit, ListedCell, Store } from '../store.js';
import { parseEtcdUrl } from '../url.js';
import { HistoryCompactor, unlessCompacted } from './history-compactor.js';
import { cellOf, Keys, numberOf } from './keys.js';
import { type Deadline, Members } from './members.js';
import { EtcdSubscription } from './subscription.js';
import { decodeStamp, encodeStamp, isAtVersion } from './version-stamp.js';

const REMEDIES: readonly [RegExp, string][] = [
  [/authentication failed|user name is empty/, 'Check the user and the password in the URL.'],
  [/permission denied/, "Grant the user's role readwrite on the URL's prefix, by default /deadheat/."],
  [/alert|certificate required/, "Give a certificate from a CA that etcd trusts, in the URL's cert and key."],
  [/TLS/, "Check etcd's TLS settings, and the URL."],
  [HUNG_UP, 'If etcd speaks TLS, use etcds://, with cert and key if it asks for them.'],
];

export async function openEtcdStore(url: string, options: StoreOptions): Promise<Store> {
  const store = new EtcdStore(url, options);
  try {
    await store.connect();
  } catch (error) {
    await store.close();
    throw error;
  }
  return store;
}

class EtcdStore implements Store {
  private readonly origin = randomBytes(6).toString('hex');
  private readonly keys: Keys;
  private readonly members: Members;
  private readonly compactor: HistoryCompactor | undefined;
  private readonly feed: ChangeFeed;

  constructor(
    private readonly url: string,
    { namespace, onProblem }: StoreOptions,
  ) {
    const address = parseEtcdUrl(url)!;
    this.keys = new Keys(address.prefix, namespace);
    const versionKeys = this.keys.ofCells('version', '', '');
    this.members = new Members(address, versionKeys.key);
    this.compactor = address.compacts ? new HistoryCompactor(this.members, onProblem) : undefined;
    this.feed = new ChangeFeed(() => new EtcdSubscription(this.members, versionKeys, this.origin), onProblem);
  }

  connect(): Promise<void> {
    return this.call(async () => {});
  }

  /** Two operations for the cell and two for each put or delete: at most 34 of the 128 that etcd allows. */
  async commit(cell: string, expectedVersion: number, { version, head, puts, deletes }: Commit): Promise<boolean> {
    const { keys } = this;
    const operations: IRequestOp[] = [
      { request_put: { key: keys.ofCell('version', cell), value: encodeStamp({ version, origin: this.origin }) } },
      { request_put: { key: keys.ofCell('head', cell), value: head } },
      ...puts.flatMap(({ number, bytes }) => [
        { request_put: { key: keys.ofBlob('blob', cell, number), value: bytes } },
        { request_put: { key: keys.ofBlob('size', cell, number), value: Buffer.from(String(bytes.length)) } },
      ]),
      ...deletes.flatMap((range) => [
        { request_delete_range: keys.ofBlobs('blob', cell, range) },
        { request_delete_range: keys.ofBlobs('size', cell, range) },
      ]),
    ];
    const { succeeded, header } = await this.writeIfAt(cell, expectedVersion, operations);
    if (succeeded) this.compactor?.committed(operations, header.revision);
    return succeeded;
  }

  read(cell: string, query?: BlobQuery): Promise<CellSnapshot | undefined> {
    const { keys } = this;
    const ranges: IRangeRequest[] = [{ key: keys.ofCell('version', cell) }, { key: keys.ofCell('head', cell) }];
    if (query) {
      const rest = { after: query.after, through: Number.MAX_SAFE_INTEGER };
      // The first blob comes along at once: a reader at the tail needs no more.
      ranges.push({ ...keys.ofBlobs('blob', cell, rest), limit: 1 });
      ranges.push({ ...keys.ofBlobs('size', cell, rest), limit: Math.min(query.bytesMax + 1, READ_BLOBS_MAX) });
    }
    return this.call(async (member, deadline) => {
      const { revision, found } = await readTogether(member, ranges, deadline);
      const [[stamp] = [], [head] = [], blobs = [], sizes = []] = found;
      if (!stamp || !head) return undefined;
      const wanted = query ? takeWithin(query, sizes, ({ value }) => Number(value.toString())) : [];
      if (wanted.length > 1) {
        const range = keys.ofBlobs('blob', cell, {
          after: numberOf(wanted[0]!.key),
          through: numberOf(wanted.at(-1)!.key),
        });
        // If that revision has just been compacted, the first blob alone is still a true answer.
        const more = await member.kv.range({ ...range, revision }, deadline).catch(unlessCompacted);
        blobs.push(...(more?.kvs ?? []));
      }
      return {
        version: decodeStamp(stamp.value).version,
        head: head.value,
        blobs: blobs.map(({ key, value }) => ({ number: numberOf(key), bytes: value })),
      };
    });
  }

  async list(prefix: string, after: string, limit: number): Promise<ListedCell[]> {
    // To etcd, a limit of 0 is no limit.
    if (limit === 0) return [];
    const ranges = (['version', 'head'] as const).map((part) => ({ ...this.keys.ofCells(part, prefix, after), limit }));
    const { found } = await this.call((member, deadline) => readTogether(member, ranges, deadline));
    const [stamps = [], heads = []] = found;
    return stamps.map(({ key, value }, index) => ({
      cell: cellOf(key),
      version: decodeStamp(value).version,
      head: heads[index]!.value,
    }));
  }

  async remove(cell: string, expectedVersion: number): Promise<void> {
    await this.writeIfAt(cell, expectedVersion, [
      { request_delete_range: { key: this.keys.ofCell('version', cell) } },
      { request_delete_range: { key: this.keys.ofCell('head', cell) } },
    ]);
  }

  watch(listener: ChangeListener): void {
    void this.feed.run(listener);
  }

  async close(): Promise<void> {
    this.feed.close();
    this.compactor?.close();
    this.members.close();
  }

  private writeIfAt(cell: string, expectedVersion: number, success: IRequestOp[]): Promise<ITxnResponse> {
    const compare = isAtVersion(this.keys.ofCell('version', cell), expectedVersion);
    return this.call((member, deadline) => member.kv.txn({ compare, success }, deadline));
  }

  private call<T>(call: (member: Etcd3, deadline: Deadline) => Promise<T>): Promise<T> {
    return this.members.use(call).catch((error: unknown) => {
      throw explain(this.url, error);
    });
  }
}

async function readTogether(
  member: Etcd3,
  ranges: readonly IRangeRequest[],
  deadline: Deadline,
): Promise<{ revision: string; found: IKeyValue[][] }> {
  const success = ranges.map((range) => ({ request_range: range }));
  const { header, responses } = await member.kv.txn({ success }, deadline);
  return { revision: header.revision, found: responses.map(({ response_range }) => response_range.kvs) };
}

function explain(url: string, error: unknown): DeadheatError {
  if (!messageOf(error).includes('database space exceeded')) {
    const [, remedy = 'Check that most etcd members are running, and that the URL names them.'] =
      REMEDIES.find(([sign]) => sign.test(messageOf(error))) ?? [];
    return storeUnavailable(url, error, remedy);
  }
  return storeFull(
    url,
    error,
    'Raise --quota-backend-bytes, or run etcdctl compact and etcdctl defrag. Then run etcdctl alarm disarm.',
  );
}
