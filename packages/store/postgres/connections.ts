import { Socket } from 'node:net';
import pg from 'pg';
import { CALL_TIMEOUT_MS, CONNECT_TIMEOUT_MS } from '../driver.js';
import { postgresAddress } from '../postgres-address.js';

const POOL_SIZE = 6;
/** The rest are made when needed. When a service dies, each of its connections costs the server a process's exit. */
const WARM_CONNECTIONS = 3;

const PREPARE_SESSION = `
  -- A loser must wait for the winner and then match no row. Stricter levels fail it instead.
  set default_transaction_isolation = 'read committed';
  -- A statement cancelled while it waits for a synchronous replica reports success. The client keeps the time.
  set statement_timeout = 0;
  set lock_timeout = ${CALL_TIMEOUT_MS};
  -- Drops a frozen client, whose unread rows or hints would hold back vacuum and fill the notification queue.
  set tcp_user_timeout = 60000;
  -- Every statement walks a primary key. Plans are made once, perhaps while the tables are still empty.
  set plan_cache_mode = force_generic_plan;
  set enable_seqscan = off;
  set enable_bitmapscan = off;
  set jit = off;
  do $$ begin
    if pg_is_in_recovery() then raise 'this server is a standby, whose reads may be stale'; end if;
  end $$`;

/** Every connection of one store: a small pool for calls, and single ones for listening. */
export class Connections {
  readonly pool: pg.Pool;
  private readonly config: pg.ClientConfig;
  private readonly sockets = new Set<Socket>();

  constructor(url: string) {
    this.config = {
      ...postgresAddress(url),
      fallback_application_name: 'deadheat',
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      query_timeout: CALL_TIMEOUT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: 30_000,
      stream: () => this.newSocket(),
    };
    this.pool = new pg.Pool({ ...this.config, max: POOL_SIZE, idleTimeoutMillis: 0, onConnect: prepareSession });
    // The pool drops an idle connection that breaks, and the next call reports whatever is still wrong.
    this.pool.on('error', () => {});
    this.pool.on('connect', (client) => client.on('error', () => {}));
  }

  /** Connects ahead, so that no step waits for it. What fails here is tried again on demand. */
  async warm(): Promise<void> {
    if (this.pool.totalCount >= WARM_CONNECTIONS) return;
    await Promise.allSettled(
      Array.from({ length: WARM_CONNECTIONS }, async () => (await this.pool.connect()).release()),
    );
  }

  newClient(): pg.Client {
    return new pg.Client(this.config);
  }

  async close(): Promise<void> {
    if (!this.pool.ending) await this.pool.end();
    // A server that has gone quiet never answers a goodbye, and its sockets would keep the process alive.
    for (const socket of this.sockets) socket.destroy();
  }

  private newSocket(): Socket {
    const socket = new Socket();
    this.sockets.add(socket);
    return socket.once('close', () => this.sockets.delete(socket));
  }
}

export async function prepareSession(client: pg.ClientBase): Promise<void> {
  await client.query(PREPARE_SESSION);
}
