import { randomBytes } from 'node:crypto';
import { layoutOf, type PlannedNode } from '../packages/cli/local/layout.js';
import { choosePorts } from '../packages/cli/local/ports.js';
import { ServiceProcess } from '../packages/cli/local/service-process.js';
import { HOUR_MS } from '../packages/protocol/duration.js';

/** Two of every service, the gateway too, each of which can be stopped and started on its own. */
export class Fleet {
  readonly token = randomBytes(24).toString('hex');
  private readonly processes = new Map<string, ServiceProcess>();

  private constructor(
    private readonly nodes: readonly PlannedNode[],
    private readonly ports: Readonly<Record<string, number>>,
  ) {}

  static async plan(storeUrl: string, databaseUrl: string) {
    const wish = { data: '', port: 0, runners: 2, stores: { default: storeUrl }, databases: { default: databaseUrl } };
    const nodes = layoutOf(wish).flatMap((node) =>
      node.service === 'gateway' ? [node, { ...node, id: 'gateway-2' }] : node,
    );
    return new Fleet(
      nodes,
      await choosePorts(
        nodes.flatMap(({ id }) => [id, `${id} http`]),
        {},
        {},
      ),
    );
  }

  get ids() {
    return this.nodes.map(({ id }) => id);
  }

  get gateways() {
    return this.nodes
      .filter(({ service }) => service === 'gateway')
      .map(({ id }) => ({
        url: `http://${this.addressOf(`${id} http`)}`,
        grpc: this.addressOf(id),
        token: this.token,
      }));
  }

  /** Resolves when it says that it is ready. */
  start(id: string) {
    const node = this.nodes.find((one) => one.id === id)!;
    const root = this.nodes.filter(({ isRoot }) => isRoot).map((one) => this.addressOf(one.id));
    const http = node.service === 'gateway' ? ['--port', String(this.ports[`${id} http`])] : [];
    const args = [node.service, '--id', id, '--grpc-port', String(this.ports[id]), '--root', root.join(), ...http];
    const env = { DEADHEAT_LOG_LEVEL: 'error', ...process.env, DEADHEAT_TOKEN: this.token, ...node.env };
    const service = new ServiceProcess(id, args, () => env, console.error, { restartAfterMs: HOUR_MS });
    this.processes.set(id, service);
    return service.start();
  }

  /** Sends SIGTERM, and resolves when it has exited. */
  async stop(id: string) {
    await this.processes.get(id)?.stop();
  }

  private addressOf(name: string) {
    return `127.0.0.1:${this.ports[name]}`;
  }
}
