import type { DeploymentEntry, NodeEntry } from '../../../packages/client/catalog-entries.js';
import type { Cluster } from '../../../packages/client/cluster.js';
import { Agent, type Worker } from '../../../packages/grid/agent.js';
import { fetchBundle } from '../../../packages/grid/bundles.js';
import { deploy } from '../../../packages/grid/deploy.js';
import { detectFailures } from '../../../packages/grid/failure-detector.js';
import type { Host } from '../../../packages/grid/host.js';
import { type Definition, manifestOf } from '../../../packages/grid/manifest.js';
import { stayJoined } from '../../../packages/grid/membership.js';
import { Supervisor } from '../../../packages/grid/supervisor.js';
import { watchForFalseAlarms } from '../checkers/shards.js';
import { hostOn } from './deployment.js';
import type { Process } from './process.js';
import type { Role } from './simulation.js';
import { nodeEntry, type Site } from './site.js';

/** Stands in for importing a bundle, which here holds only the number of its release. */
export type Loader = (release: number, process: Process) => Definition[];

/** The shipped gateways' and runners' logic, with workers that run in their node's own process. */
export class Grid {
  private readonly roles = new Map<string, Role>();

  constructor(
    private readonly site: Site,
    private readonly load: Loader,
  ) {
    for (const { address, role } of site.services) this.roles.set(address, role);
  }

  startGateway(name: string): Role {
    return this.site.spawn(name, (cluster, process) =>
      Promise.all([new Supervisor(cluster).run(), detectFailures(cluster, (node) => this.ping(process, node))]),
    );
  }

  startNode(name: string, service: 'handler-runner' | 'db-sink'): Role {
    const node = nodeEntry(name, service, service === 'db-sink' ? { databases: ['default'] } : {});
    const role = this.site.spawn(name, (cluster, process) => {
      new Agent(cluster, node, (deployment) => this.startWorker(cluster, process, deployment));
      return stayJoined(cluster, node, cluster.lifetime);
    });
    this.roles.set(name, role);
    return role;
  }

  deploy(cluster: Cluster, release: number) {
    const manifest = manifestOf(this.load(release, cluster.world as Process));
    return deploy(cluster, manifest, Buffer.from(String(release)));
  }

  private ping(from: Process, { id }: NodeEntry): Promise<void> {
    const { process } = this.roles.get(id)!;
    return new Promise((resolve, reject) => {
      if (process.life.ended || process.cutOff || from.cutOff) return reject(new Error(`${id} is out of reach.`));
      const cancel = from.after(10_000, () => reject(new Error(`${id} is silent.`)));
      process.run(() => {
        cancel();
        from.run(resolve);
      });
    });
  }

  private startWorker(cluster: Cluster, process: Process, deployment: DeploymentEntry): Worker {
    const { site } = this;
    const { sim } = site;
    let host: Host | undefined;
    let stopped = false;
    return {
      crashed: new Promise((_, reject) => {
        if (!sim.random.chance(sim.faults.handlerThrows)) return;
        process.after(sim.random.span(1, sim.stormMs), () => reject(new Error('The worker ran out of memory.')));
      }),
      prepare: async (shards) => {
        const release = Number(await fetchBundle(cluster.logs, deployment.bundle));
        if (stopped) return;
        const definition = this.load(release, process).find(({ name }) => name === deployment.name)!;
        host = hostOn(site, cluster, process, definition, deployment);
        watchForFalseAlarms(sim, process, host);
        await host.prepare(shards);
      },
      run: async (shards, starts) => host!.run(shards, starts),
      report: async () => ({ replicas: host?.reports() ?? [], problems: [] }),
      stop: async () => {
        stopped = true;
        await host?.stop();
      },
    };
  }
}
