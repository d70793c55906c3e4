import { readFileSync } from 'node:fs';
import pg from 'pg';
import { cpuMs } from './figures.js';

/** What a PostgreSQL server on this machine has done, over one connection, since making them is work for it too. */
export class PostgresMeter {
  private constructor(
    private readonly client: pg.Client,
    private readonly pid: number,
  ) {}

  static async open(url: string) {
    const client = new pg.Client(url);
    await client.connect();
    const { rows } = await client.query("select pg_read_file('postmaster.pid') as file");
    return new PostgresMeter(client, Number.parseInt(rows[0].file, 10));
  }

  get cpuMs(): number {
    try {
      const children = readFileSync(`/proc/${this.pid}/task/${this.pid}/children`, 'utf8').match(/\d+/g)!;
      return cpuMs([this.pid, ...children.map(Number)]);
    } catch (error) {
      // A child has ended meanwhile.
      if (process.platform === 'linux' && (error as { path?: string }).path?.endsWith('/stat')) return this.cpuMs;
      return Number.NaN;
    }
  }

  /** Transactions that wrote or notified, the bytes of write-ahead log, and the connections besides this one. */
  async counts(): Promise<{ commits: number; bytes: number; connections: number }> {
    const [counts] = await this.query(`select
      pg_snapshot_xmax(pg_current_snapshot())::text::float8 as commits,
      (pg_current_wal_insert_lsn() - '0/0')::float8 as bytes,
      (select count(*) - 1 from pg_stat_activity where backend_type = 'client backend')::int as connections`);
    return counts;
  }

  async query(text: string) {
    return (await this.client.query(text)).rows;
  }

  close() {
    return this.client.end();
  }
}
