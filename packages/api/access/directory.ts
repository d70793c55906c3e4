import type { DeploymentEntry, QueueEntry } from '../../client/catalog-entries.js';
import type { Cluster } from '../../client/cluster.js';
import type { Grant } from '../../protocol/grant.js';
import type { StoredSecret } from './tokens.js';

/** Short, since a caller has other replicas to try. */
const ROOT_PATIENCE_MS = 2_000;

interface Index {
  readonly queues: ReadonlyMap<string, QueueEntry>;
  readonly deployments: ReadonlyMap<string, DeploymentEntry>;
  readonly secrets: ReadonlyMap<string, { readonly grant: Grant; readonly secret: StoredSecret }>;
}

/** Finds in this process's copy of the catalog what requests name by id or hash. It needs the root only for news. */
export class Directory {
  private built: { readonly version: number; readonly index: Index } | undefined;
  private lastLook: Promise<unknown> = Promise.resolve();
  private nextLook: Promise<void> | undefined;

  constructor(readonly cluster: Cluster) {}

  get index(): Index {
    const { version } = this.cluster.catalog;
    if (this.built?.version !== version) this.built = { version, index: this.build() };
    return this.built.index;
  }

  /** Gives nothing only if the root doesn't have it either. */
  async find<T>(look: (index: Index) => T | undefined): Promise<T | undefined> {
    if (look(this.index) === undefined) await this.catchUp();
    return look(this.index);
  }

  /** Callers share a look, so that a flood of wrong tokens costs the root one request at a time. */
  catchUp(): Promise<void> {
    const { catalog, logs, lifetime } = this.cluster;
    if (!this.nextLook) {
      this.nextLook = this.lastLook.then(() => {
        this.nextLook = undefined;
        return catalog.catchUp(logs.within(lifetime, ROOT_PATIENCE_MS));
      });
      this.lastLook = this.nextLook.catch(() => {});
    }
    return this.nextLook;
  }

  private build(): Index {
    const { catalog } = this.cluster;
    const secrets = catalog
      .all('token')
      .flatMap(({ name, role, prefixes, secrets }) =>
        secrets.map((secret) => [secret.hash, { grant: { name, role, prefixes }, secret }] as const),
      );
    return {
      queues: new Map(catalog.all('queue').map((queue) => [queue.id, queue])),
      deployments: new Map(catalog.all('deployment').map((deployment) => [deployment.id, deployment])),
      secrets: new Map(secrets),
    };
  }
}
