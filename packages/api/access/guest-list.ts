import type { Cluster } from '../../client/cluster.js';
import { toDeadheatError } from '../../protocol/errors.js';
import { Lifetime } from '../../protocol/lifetime.js';
import type { Cancel } from '../../protocol/ports.js';
import { type Guest, unauthenticated } from '../../runtime/auth.js';
import { Directory } from './directory.js';
import { RuledGuest } from './guest.js';
import { isLive } from './tokens.js';

/** The issued tokens that have called this process. It ends each one's lifetime when the catalog or the clock says so. */
export class GuestList {
  private readonly directory: Directory;
  /** By the secret's hash. */
  private readonly guests = new Map<string, Guest>();
  private cancelReview: Cancel | undefined;

  constructor(private readonly cluster: Cluster) {
    this.directory = new Directory(cluster);
    cluster.catalog.changes.listen(() => this.review());
    cluster.lifetime.onEnd(() => this.cancelReview?.());
  }

  async guestWith(hash: string): Promise<Guest> {
    if (!this.guests.has(hash)) await this.welcome(hash);
    const guest = this.guests.get(hash);
    if (guest) return guest;
    throw unauthenticated('wrong, revoked or expired');
  }

  /** A console pass only reads. It has the prefixes of the issued token that made it, if one did, and ends with that. */
  async holderOfPass({ issuer }: { issuer?: string }): Promise<Guest> {
    const maker = issuer === undefined ? undefined : await this.guestWith(issuer);
    const { name = 'console', prefixes = [] } = maker?.grant ?? {};
    return new RuledGuest({ name, role: 'read', prefixes }, '', maker?.lifetime ?? new Lifetime(), this.directory);
  }

  private async welcome(hash: string): Promise<void> {
    const found = await this.directory
      .find(({ secrets }) => secrets.get(hash))
      .catch((error) => Promise.reject(toDeadheatError(error).at('This token is new here, and the root is away')));
    if (!found || this.guests.has(hash) || !isLive(found.secret, this.cluster.world.now())) return;
    this.guests.set(hash, new RuledGuest(found.grant, hash, new Lifetime(), this.directory));
    this.review();
  }

  private review(): void {
    const { world, lifetime } = this.cluster;
    let nextEnd = Infinity;
    for (const [hash, guest] of this.guests) {
      const secret = this.directory.index.secrets.get(hash)?.secret;
      if (secret && isLive(secret, world.now())) {
        nextEnd = Math.min(nextEnd, secret.expiresAt ?? Infinity);
      } else {
        this.guests.delete(hash);
        guest.lifetime.end();
      }
    }
    this.cancelReview?.();
    if (nextEnd < Infinity && !lifetime.ended)
      this.cancelReview = world.after(nextEnd - world.now(), () => this.review());
  }
}
