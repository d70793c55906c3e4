import { randomBytes } from 'node:crypto';
import type pg from 'pg';
import type { DeadheatError } from '../../protocol/errors.js';
import { ChangeFeed, type Subscription } from '../change-feed.js';
import { prefixEnd, type StoreOptions, storeFull, storeUnavailable } from '../driver.js';
import { postgresTlsRemedy } from '../postgres-address.js';
import type { BlobQuery, CellSnapshot, ChangeListener, Commit, ListedCell, Store } from '../store.js';
import { byteaArray } from './bytea-array.js';
import { Connections, prepareSession } from './connections.js';
import { SET_UP, STATEMENTS } from './schema.js';

const DISK_FULL = '53100';
/** By SQLSTATE, or by its first two characters. */
const REMEDIES: Readonly<Record<string, string>> = {
  '28': 'Check the user and the password in the URL.',
  '3D000': 'Create the database, or name another in the URL.',
  '42501': 'Grant this user CREATE on the database, or make it the owner of a schema named deadheat.',
  '53300': 'Raise max_connections, or run fewer replicas.',
};

export async function openPostgresStore(url: string, options: StoreOptions): Promise<Store> {
  const connections = new Connections(url);
  try {
    await connections.pool.query(SET_UP);
  } catch (error) {
    await connections.close();
    throw explain(url, error);
  }
  await connections.warm();
  return new PostgresStore(url, connections, options);
}

class PostgresStore implements Store {
  private readonly namespace: string;
  private readonly hintChannel: string;
  /** Marks this store's hints, which are no news to it. */
  private readonly origin = randomBytes(6).toString('hex');
  private readonly feed: ChangeFeed;

  constructor(
    private readonly url: string,
    private readonly connections: Connections,
    { namespace, onProblem }: StoreOptions,
  ) {
    this.namespace = namespace;
    this.hintChannel = `deadheat_${namespace}`;
    this.feed = new ChangeFeed(() => this.subscribe(), onProblem);
  }

  async commit(cell: string, expectedVersion: number, { version, head, puts, deletes }: Commit): Promise<boolean> {
    const [outcome] = await this.run<{ committed: boolean }>('commit', [
      cell,
      expectedVersion,
      version,
      head,
      puts.map(({ number }) => number),
      byteaArray(puts.map(({ bytes }) => bytes)),
      deletes.map(({ after }) => after),
      deletes.map(({ through }) => through),
      this.hintChannel,
      `${this.origin} ${version} ${cell}`,
    ]);
    return outcome!.committed;
  }

  async read(cell: string, query?: BlobQuery): Promise<CellSnapshot | undefined> {
    type Row = { number: string; bytes: Buffer };
    const rows = await (query
      ? this.run<Row>('readBlobs', [cell, query.after, query.bytesMax])
      : this.run<Row>('readHead', [cell]));
    const [head, ...blobs] = rows.map(({ number, bytes }) => ({ number: Number(number), bytes }));
    return head && { version: head.number, head: head.bytes, blobs };
  }

  async list(prefix: string, after: string, limit: number): Promise<ListedCell[]> {
    type Row = { cell: string; version: string; head: Buffer };
    const rows = await this.run<Row>('list', [prefix, prefixEnd(prefix), after, limit]);
    return rows.map(({ cell, version, head }) => ({ cell, version: Number(version), head }));
  }

  async remove(cell: string, expectedVersion: number): Promise<void> {
    await this.run('remove', [cell, expectedVersion]);
  }

  watch(listener: ChangeListener): void {
    void this.feed.run(listener);
  }

  async close(): Promise<void> {
    this.feed.close();
    await this.connections.close();
  }

  private async run<Row extends pg.QueryResultRow>(name: keyof typeof STATEMENTS, values: unknown[]): Promise<Row[]> {
    try {
      const statement = { name, text: STATEMENTS[name], values: [this.namespace, ...values] };
      return (await this.connections.pool.query<Row>(statement)).rows;
    } catch (error) {
      throw explain(this.url, error);
    }
  }

  private subscribe(): Subscription {
    const client = this.connections.newClient();
    return {
      start: async (changed, lost) => {
        client.on('error', lost).on('notification', ({ payload = '' }) => {
          const [origin, version, cell] = payload.split(' ');
          if (cell && origin !== this.origin) changed(cell, Number(version));
        });
        await client.connect();
        await prepareSession(client);
        await client.query(`listen ${this.hintChannel}`);
        // Whatever broke the last listener has probably emptied the pool too.
        void this.connections.warm();
      },
      ping: () => client.query('select'),
      close: () => void client.end(),
    };
  }
}

function explain(url: string, error: unknown): DeadheatError {
  const code = String((error as { code?: unknown }).code);
  if (code === DISK_FULL) return storeFull(url, error, 'Give PostgreSQL more disk space; writes then resume.');
  const remedy = postgresTlsRemedy(error) ?? REMEDIES[code] ?? REMEDIES[code.slice(0, 2)];
  return storeUnavailable(
    url,
    error,
    remedy ?? 'Check that PostgreSQL is running, and that the URL names its primary.',
  );
}
