import type { NodeEntry } from '../../../packages/client/catalog-entries.js';
import type { Cluster } from '../../../packages/client/cluster.js';
import { Agent } from '../../../packages/grid/agent.js';
import { deploy } from '../../../packages/grid/deploy.js';
import { detectFailures } from '../../../packages/grid/failure-detector.js';
import { manifestOf } from '../../../packages/grid/manifest.js';
import { join, removeNode, stayJoined } from '../../../packages/grid/membership.js';
import { Supervisor } from '../../../packages/grid/supervisor.js';
import { Lifetime, sleep } from '../../../packages/protocol/lifetime.js';
import type { Process } from './process.js';
import type { Role } from './simulation.js';
import { nodeEntry, type Site } from './site.js';
import { FakeWorker, type Loader } from './worker.js';

const GATEWAYS_TURN_MS = 2_000;
const GOODBYE_MS_MAX = 500;

/** A runner or a db-sink, through all its lives. */
export interface GridNode extends Role {
  readonly entry: NodeEntry;
  /** Of the latest life that has joined. */
  agent?: Agent;
  /** Says goodbye and stops its workers, as on SIGTERM, and is not started again. */
  leave(): void;
}

/** The shipped gateways' and runners' logic, wired as their processes wire it. */
export class Grid {
  /** Gives each service's worker its own copy of the catalog, which may be ahead of its node's or behind it. */
  servicesConnect = true;
  private readonly roles = new Map<string, Role>();
  private readonly started: FakeWorker[] = [];

  constructor(
    private readonly site: Site,
    private readonly load: Loader,
  ) {
    for (const { address, role } of site.services) this.roles.set(address, role);
  }

  get workers(): FakeWorker[] {
    return this.started.filter(({ stopped, process }) => !stopped && !process.life.ended);
  }

  startGateway(name: string): Role {
    return this.site.spawn(name, (cluster, process) =>
      Promise.all([new Supervisor(cluster).run(), detectFailures(cluster, (node) => this.ping(process, node))]),
    );
  }

  startNode(name: string, service: 'handler-runner' | 'db-sink', labels: NodeEntry['labels'] = {}): GridNode {
    const entry = nodeEntry(name, service, { labels, ...(service === 'db-sink' && { databases: ['default'] }) });
    let lives = 0;
    let sayGoodbye: (() => Promise<void>) | undefined;
    const role = this.site.spawn(name, async (cluster, process) => {
      const own = { ...entry, pid: ++lives };
      for (let joined = false; !joined; ) {
        joined = await join(cluster, own).then(
          () => true,
          () => sleep(process, 100).then(() => false),
        );
      }
      const agent = new Agent(cluster, own, (deployment) => {
        const connects = this.servicesConnect && deployment.kind === 'service';
        this.started.push(new FakeWorker(this.site, this.load, cluster, process, deployment, connects));
        return this.started.at(-1)!;
      });
      const membership = new Lifetime();
      node.agent = agent;
      sayGoodbye = async () => {
        membership.end();
        await Promise.race([removeNode(cluster, own).catch(() => {}), sleep(process, GOODBYE_MS_MAX)]);
        await agent.stop();
      };
      process.life.onEnd(() => {
        sayGoodbye = undefined;
      });
      await Promise.all([stayJoined(cluster, own, membership), new Supervisor(cluster, GATEWAYS_TURN_MS).run()]);
    });
    const leave = () => {
      const { process } = role;
      process.life.onEnd(role.retire);
      process.run(() => void Promise.resolve(sayGoodbye?.()).then(() => process.crash()));
    };
    const node: GridNode = Object.assign(role, { entry, leave });
    this.roles.set(name, node);
    return node;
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
}
