import type { DeploymentEntry } from '../../../packages/client/catalog-entries.js';
import type { Cluster } from '../../../packages/client/cluster.js';
import type { Worker } from '../../../packages/grid/agent.js';
import { fetchBundle } from '../../../packages/grid/bundles.js';
import { Host } from '../../../packages/grid/host.js';
import type { Definition } from '../../../packages/grid/manifest.js';
import { ServiceHost } from '../../../packages/grid/service-host.js';
import { messageOf } from '../../../packages/protocol/errors.js';
import type { InvokeRequest } from '../../../packages/protocol/generated/deadheat/v1/grid.js';
import { watchForFalseAlarms } from '../checkers/shards.js';
import { hostOn } from './deployment.js';
import type { Process } from './process.js';
import type { Site } from './site.js';

/** Stands in for importing a bundle, which here holds only the number of its release. */
export type Loader = (release: number, process: Process) => Definition[];

/** Stands in for a thread, and runs in its node's own process. */
export class FakeWorker implements Worker {
  readonly crashed: Promise<never>;
  crash!: (error: unknown) => void;
  stopped = false;
  private host: Host | ServiceHost | undefined;
  private readonly cluster: Cluster;

  constructor(
    private readonly site: Site,
    private readonly load: Loader,
    private readonly nodeCluster: Cluster,
    readonly process: Process,
    readonly deployment: DeploymentEntry,
    connectsItself: boolean,
  ) {
    const { sim } = site;
    this.cluster = connectsItself ? site.connect(process, Infinity) : nodeCluster;
    this.crashed = new Promise((_, reject) => {
      this.crash = reject;
    });
    if (!sim.random.chance(sim.faults.handlerThrows)) return;
    process.after(sim.random.span(1, sim.stormMs), () => this.crash(new Error('The worker ran out of memory.')));
  }

  get replicas() {
    return this.host instanceof Host ? this.host.reports() : [];
  }

  async prepare(shards: readonly number[], catalogVersion: number): Promise<void> {
    const { cluster, deployment } = this;
    await cluster.catalog.reach(catalogVersion);
    const release = Number(await fetchBundle(cluster.logs, deployment.bundle));
    if (this.stopped) return;
    const { exportName } = deployment.history!.at(-1)!;
    this.host = this.hostOf(this.load(release, this.process).find(({ name }) => name === exportName)!);
    await this.host.prepare(shards);
  }

  async run(shards: readonly number[], starts: DeploymentEntry['starts'], catalogVersion: number): Promise<void> {
    await this.cluster.catalog.reach(catalogVersion);
    if (!this.stopped) this.host!.run(shards, starts);
  }

  async report() {
    return { replicas: this.replicas, problems: [] };
  }

  async invoke(request: InvokeRequest) {
    return this.host instanceof ServiceHost ? this.host.invoke(request) : { absent: true };
  }

  async stateOf(shard: number, key: string) {
    return this.host instanceof Host ? this.host.stateOf(shard, key) : undefined;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.host?.stop();
    if (this.cluster !== this.nodeCluster) this.cluster.close();
  }

  private hostOf(definition: Definition): Host | ServiceHost {
    const { site, cluster, process, deployment, crash } = this;
    if (definition.kind === 'service') {
      // No simulated service uses its context's client or state.
      const facilities = {} as never;
      const node = process.name;
      return new ServiceHost({ cluster, deployment, definition, node, crash, facilities, describe: messageOf });
    }
    const host = hostOn(site, cluster, process, definition, deployment);
    watchForFalseAlarms(site.sim, process, host);
    return host;
  }
}
