import { DeadheatError } from '../protocol/errors.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime } from '../protocol/lifetime.js';
import { knownNames } from '../protocol/names.js';
import type { LogKind } from '../protocol/operations.js';
import type { Transport, World } from '../protocol/ports.js';
import { CATALOG_LOG, Catalog } from './catalog.js';
import type { QueueEntry } from './catalog-entries.js';
import { Logs } from './logs.js';
import { Replicas } from './replicas.js';
import { Whereabouts } from './whereabouts.js';

export interface ClusterOptions {
  readonly world: World;
  readonly transport: Transport;
  /** The default backend's state-services, which hold the catalog. */
  readonly root: readonly string[];
  /** Sends everything to `root`, which then is a gateway. */
  readonly proxied?: boolean;
  /** How long a call goes on retrying. */
  readonly patienceMs: number;
}

/** One process's way into a cluster: the catalog, and through it every log. */
export class Cluster {
  readonly world: World;
  readonly lifetime = new Lifetime();
  readonly logs: Logs;
  readonly catalog: Catalog;
  private readonly whereabouts = new Whereabouts();
  /** By kind and backend, for the present version of the catalog. */
  private readonly addresses = {
    queue: new Map<string, readonly string[]>(),
    state: new Map<string, readonly string[]>(),
  };

  constructor(private readonly options: ClusterOptions) {
    const { world, transport, patienceMs } = options;
    const replicas = new Replicas(world, transport, (log) => this.addressesOf(log), this.lifetime);
    this.world = world;
    this.logs = new Logs({ world, transport, replicas, whereabouts: this.whereabouts }, this.lifetime, patienceMs);
    this.catalog = new Catalog(this.logs);
    this.catalog.changes.listen(() => this.takeInCatalog());
  }

  get proxied(): boolean {
    return this.options.proxied ?? false;
  }

  /** A name that the local catalog lacks is checked with the root before it is refused. */
  async queue(name: string): Promise<QueueEntry> {
    if (!this.catalog.get('queue', name)) await this.catalog.catchUp();
    return this.knownQueue(name);
  }

  knownQueue(name: string): QueueEntry {
    const queue = this.catalog.get('queue', name);
    if (queue) return queue;
    this.catalog.checkInView('queue', name);
    const remedy = `Create it with \`deadheat queue create\`. ${knownNames(this.catalog.names('queue'), 'queues')}`;
    throw new DeadheatError('QUEUE_NOT_FOUND', `There is no queue ${JSON.stringify(name.slice(0, 120))}. ${remedy}`);
  }

  checkBackend(kind: LogKind, name: string): void {
    if (this.catalog.get('retired', name)) {
      const remedy = `Use another, or bring it back with \`deadheat backend reopen ${name}\`.`;
      throw new DeadheatError('BACKEND_NOT_FOUND', `Backend ${name} is retired. ${remedy}`);
    }
    if (this.catalog.get('backend', `${kind}/${name}`)) return;
    const known = this.catalog
      .all('backend')
      .filter((backend) => backend.kind === kind && !this.catalog.get('retired', backend.name))
      .map((backend) => backend.name);
    const remedy = `Start the cluster, or a ${kind}-service, with --store ${name}=URL. ${knownNames(known, 'backends')}`;
    throw new DeadheatError('BACKEND_NOT_FOUND', `No ${kind}-service has a backend "${name}". ${remedy}`);
  }

  close(): void {
    this.lifetime.end();
  }

  private takeInCatalog(): void {
    for (const byBackend of Object.values(this.addresses)) byBackend.clear();
    for (const location of this.catalog.all('location')) this.whereabouts.read(location);
  }

  private addressesOf({ kind, backend }: LogRef): readonly string[] {
    const { root, proxied } = this.options;
    // The catalog is still being built when it makes its first read.
    if (proxied || !this.catalog) return root;
    const known = kind === 'queue' ? this.addresses.queue : this.addresses.state;
    let addresses = known.get(backend);
    if (!addresses) {
      const nodes = this.catalog
        .all('node')
        .filter((node) => node.service === `${kind}-service` && node.backend === backend);
      const seeds = kind === CATALOG_LOG.kind && backend === CATALOG_LOG.backend ? root : [];
      addresses = [...new Set([...seeds, ...nodes.map((node) => node.address)])];
      // A catalog that is behind may not know the backend that a log has moved to.
      if (addresses.length === 0) return this.whereabouts.addressesOf(kind, backend);
      known.set(backend, addresses);
    }
    return addresses;
  }
}
