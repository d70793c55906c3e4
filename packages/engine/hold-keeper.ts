import type { Logs } from '../client/logs.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import { sleep } from '../protocol/lifetime.js';
import type { Committed } from './target.js';

const MOVE_EVERY_MS = 2_000;

/** Moves a shard's holds up behind its committed position. A hold that lags only delays cleaning. */
export class HoldKeeper {
  private wanted: Committed['cursors'] = {};
  private readonly moved = new Map<string, number>();
  private moving = false;

  constructor(
    private readonly logs: Logs,
    private readonly name: string,
    private readonly inputs: readonly LogRef[],
  ) {}

  follow(cursors: Committed['cursors']): void {
    this.wanted = cursors;
    if (!this.moving) void this.moveWhileBehind();
  }

  private get behind(): LogRef[] {
    return this.inputs.filter(({ id }) => this.wanted[id]!.offset > (this.moved.get(id) ?? 0));
  }

  private async moveWhileBehind(): Promise<void> {
    const { logs } = this;
    this.moving = true;
    while (this.behind.length > 0 && !logs.lifetime.ended) {
      await sleep(logs.world, MOVE_EVERY_MS, logs.lifetime);
      // Whatever makes a move fail also stops the shard's reads, and is reported there.
      await Promise.allSettled(this.behind.map((log) => this.move(log)));
    }
    this.moving = false;
  }

  private async move(log: LogRef): Promise<void> {
    const cursor = this.wanted[log.id]!;
    await this.logs.call(log, 'hold', { name: this.name, epoch: 0, change: { $case: 'move', value: cursor } });
    this.moved.set(log.id, cursor.offset);
  }
}
