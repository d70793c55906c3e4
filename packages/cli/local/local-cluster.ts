import { randomBytes } from 'node:crypto';
import { resolve } from 'node:path';
import { Gateway } from '../../client/gateway.js';
import {
  clusterFilePath,
  type LocalClusterFile,
  readClusterFile,
  writeClusterFile,
} from '../../client/local-cluster-file.js';
import { DeadheatError, messageOf } from '../../protocol/errors.js';
import type { DeployResponse } from '../../protocol/generated/deadheat/v1/grid.js';
import { joinAddress, LOOPBACK } from '../../runtime/address.js';
import { checkClusterToken } from '../../runtime/auth.js';
import { Certificates } from '../../runtime/certificates.js';
import { consoleLink } from '../../runtime/console-pass.js';
import type { TlsOptions } from '../../runtime/tls-settings.js';
import { lockFolder } from '../../store/folder-lock.js';
import { warn } from '../output.js';
import { tlsEnvOf } from '../tls-flags.js';
import { type ClusterWish, layoutOf, type PlannedNode } from './layout.js';
import { choosePorts } from './ports.js';
import { ServiceProcess } from './service-process.js';

const HTTP = 'http';

/** Every service as its own process on this machine. */
export class LocalCluster {
  readonly processes: ServiceProcess[];
  /** Hears of processes that die and are started again. */
  notify: (message: string) => void = warn;
  private readonly gateway: Gateway;

  private constructor(
    private readonly wish: ClusterWish,
    private readonly layout: readonly PlannedNode[],
    private file: LocalClusterFile,
    private readonly unlock: () => Promise<void>,
  ) {
    this.gateway = new Gateway(file);
    this.processes = layout.map(
      (node) =>
        new ServiceProcess(
          node.id,
          this.argsOf(node),
          () => this.envOf(node),
          (text) => this.notify(text),
          wish,
        ),
    );
  }

  /** Takes the data folder and picks the ports. It must be stopped, also if `start` fails. */
  static async open(wish: ClusterWish): Promise<LocalCluster> {
    const layout = layoutOf(wish);
    if (wish.tls) Certificates.of(wish.tls).latest();
    const unlock = await lockFolder(wish.data).catch((error) => {
      if (error instanceof DeadheatError) throw error;
      throw new DeadheatError(
        'INVALID_ARGUMENT',
        `${wish.data} can't be the data folder: ${messageOf(error)}. Choose another with --data.`,
      );
    });
    try {
      const earlier = readClusterFile(wish.data);
      const token = checkClusterToken(
        wish.token || process.env.DEADHEAT_TOKEN || earlier?.token || randomBytes(24).toString('hex'),
      );
      const names = [HTTP, ...layout.map(({ id }) => id)];
      const ports = await choosePorts(names, earlier?.ports ?? {}, wish.port === 0 ? {} : { [HTTP]: wish.port });
      const url = `${wish.tls ? 'https' : 'http'}://${joinAddress(LOOPBACK, ports[HTTP]!)}`;
      const { ca, cert, key, mutual } = wish.tls ?? {};
      const tls = wish.tls && { ca, ...(mutual && { cert, key }) };
      return new LocalCluster(
        wish,
        layout,
        { url, token, tls, ports, pid: process.pid, clusterId: earlier?.clusterId },
        unlock,
      );
    } catch (error) {
      await unlock();
      throw error;
    }
  }

  get url(): string {
    return this.file.url;
  }

  get token(): string {
    return this.file.token;
  }

  get tls(): TlsOptions | undefined {
    return this.file.tls;
  }

  get consoleLink(): string {
    return consoleLink(this.url, this.token);
  }

  get tokenFile(): string {
    return clusterFilePath(this.wish.data);
  }

  get grpc(): string {
    return this.addressOf(this.layout.find(({ service }) => service === 'gateway')!);
  }

  async start(): Promise<void> {
    await Promise.all(this.processes.map((service) => service.start()));
    this.file = { ...this.file, clusterId: (await this.gateway.directions()).id };
    writeClusterFile(this.wish.data, this.file);
  }

  /** As a module that is named at the start: it is skipped if it is unchanged since the last one, whatever came after. */
  deploy(module: string): Promise<DeployResponse> {
    return this.gateway.deploy(module, { staticOrigin: `up ${resolve(module)}` });
  }

  /** Those that call others go first, so that they can finish what they have in hand. */
  async stop(): Promise<void> {
    this.gateway.close();
    const turnOf = ({ service, isRoot }: PlannedNode): number => (isRoot ? 2 : service.endsWith('-service') ? 1 : 0);
    for (const turn of [0, 1, 2]) {
      await Promise.all(
        this.processes.filter((_, index) => turnOf(this.layout[index]!) === turn).map((service) => service.stop()),
      );
    }
    await this.unlock();
  }

  private addressOf({ id }: PlannedNode): string {
    return joinAddress(LOOPBACK, this.file.ports[id]!);
  }

  private argsOf(node: PlannedNode): string[] {
    const { ports } = this.file;
    // The roots here have one URL between them, so they need not check their stores with each other.
    const root = (node.isRoot ? [node] : this.layout.filter(({ isRoot }) => isRoot)).map((one) => this.addressOf(one));
    const http = node.service === 'gateway' ? ['--port', String(ports[HTTP])] : [];
    return [node.service, '--id', node.id, '--grpc-port', String(ports[node.id]), '--root', root.join(), ...http];
  }

  private envOf(node: PlannedNode): NodeJS.ProcessEnv {
    const { token, clusterId } = this.file;
    const own = { DEADHEAT_TOKEN: token, DEADHEAT_CLUSTER_ID: clusterId ?? '', ...tlsEnvOf(this.wish.tls) };
    return { DEADHEAT_LOG_LEVEL: 'warn', ...process.env, ...this.wish.env, ...own, ...node.env };
  }
}
