import type { World } from '../protocol/ports.js';
import type { Store } from '../store/store.js';
import { LOG_CELL_PREFIX, Log, type LogSurroundings } from './log.js';
import { TailBudget } from './tail.js';
import { Turnstile } from './turnstile.js';

/** Each may bring in three megabytes. */
const LOADS_AT_ONCE = 16;
/** Past this, the idle ones are closed before their time. */
const USED_LOGS_MAX = 10_000;

/** The logs that this process has used lately, kept up to date by the store's hints. */
export class OpenLogs {
  private readonly logs = new Map<string, Log>();
  private used = new Set<Log>();
  private readonly surroundings: LogSurroundings;

  constructor(world: World, store: Store, committed: (log: Log) => void) {
    this.surroundings = { world, store, tails: new TailBudget(), loads: new Turnstile(LOADS_AT_ONCE), committed };
    store.watch({
      changed: (cell, version) => this.logs.get(cell.slice(LOG_CELL_PREFIX.length))?.hint(version),
      resumed: () => {
        for (const log of this.logs.values()) log.hint();
      },
    });
  }

  open(id: string): Log {
    if (this.used.size >= USED_LOGS_MAX) this.closeIdle(undefined);
    let log = this.logs.get(id);
    if (!log) {
      log = new Log(id, this.surroundings);
      this.logs.set(id, log);
    }
    this.used.add(log);
    return log;
  }

  /** Forgets those that nobody has asked for since the last call. */
  closeIdle(keep: string | undefined): void {
    for (const log of this.logs.values()) {
      if (this.used.has(log) || log.busy || log.id === keep) continue;
      log.forget();
      this.logs.delete(log.id);
    }
    this.used = new Set();
  }
}
