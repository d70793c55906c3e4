import type { Etcd3, IWatchResponse } from 'etcd3';
import type { Subscription } from '../change-feed.js';
import { CALL_TIMEOUT_MS } from '../driver.js';
import type { ChangeListener } from '../store.js';
import { cellOf, type KeyRange } from './keys.js';
import type { Members } from './members.js';
import { decodeStamp } from './version-stamp.js';

/** A watch on every version key, from now on. It never asks for history, which may have been compacted. */
export class EtcdSubscription implements Subscription {
  private member: Etcd3 | undefined;
  private cancel: (() => void) | undefined;
  private closed = false;

  constructor(
    private readonly members: Members,
    private readonly versionKeys: KeyRange,
    private readonly ownOrigin: string,
  ) {}

  async start(changed: ChangeListener['changed'], lost: (error: unknown) => void): Promise<void> {
    this.member = await this.members.use(async (member) => member);
    const stream = await this.member.watchClient.watch();
    stream.on('error', lost).on('end', () => lost(new Error('etcd ended the watch')));
    if (this.closed) return stream.cancel();
    const timer = setTimeout(() => lost(new Error('etcd did not start the watch')), CALL_TIMEOUT_MS);
    this.cancel = () => {
      clearTimeout(timer);
      stream.cancel();
    };
    await new Promise<void>((started) => {
      stream.on('data', (response) => {
        if (response.canceled) return lost(new Error(whyCancelled(response)));
        if (response.created) started();
        for (const { kv } of response.events) {
          const { version, origin } = decodeStamp(kv.value);
          if (origin !== this.ownOrigin) changed(cellOf(kv.key), version);
        }
      });
      stream.write({ create_request: { ...this.versionKeys, filters: ['Nodelete'] } });
    });
    clearTimeout(timer);
  }

  /** A member cut off from the others keeps its watches open and tells them nothing. */
  ping(): Promise<unknown> {
    return this.members.probe(this.member!);
  }

  close(): void {
    this.closed = true;
    this.cancel?.();
    // A broken watch is often the first sign of a dead member, and saves a call from finding out.
    this.members.chooseAgain();
  }
}

function whyCancelled({ compact_revision, cancel_reason }: IWatchResponse): string {
  return Number(compact_revision) > 0
    ? 'the watch fell behind compaction'
    : `etcd cancelled the watch: ${cancel_reason}`;
}
