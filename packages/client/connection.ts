import { type Duration, toMs } from '../protocol/duration.js';
import { Lifetime } from '../protocol/lifetime.js';
import { GrpcTransport } from '../runtime/grpc-transport.js';
import type { TlsSettings } from '../runtime/tls-settings.js';
import { realWorld } from '../runtime/world.js';
import { Cluster, type ClusterOptions } from './cluster.js';
import { Gateway, type GatewayOptions } from './gateway.js';

export const CLIENT_PATIENCE_MS = 30_000;
const DIRECT_PATIENCE_MS = 1_500;
const PROXY_PATIENCE_MS = 3_000;

export interface ConnectOptions extends GatewayOptions {
  /** How long a call goes on retrying before it fails. 30 seconds by default. */
  timeout?: Duration;
  /** Sends everything through the gateway. By default that happens only when the services can't be reached. */
  viaGateway?: boolean;
}

export interface Connection {
  readonly cluster: Cluster;
  readonly gateway: Gateway;
}

type DialOptions = Omit<ClusterOptions, 'world' | 'transport'> & { readonly tls?: TlsSettings };

/** A cluster over real gRPC. Closing it closes its connections. */
export function dialCluster(token: string, { tls, ...options }: DialOptions): Cluster {
  const transport = new GrpcTransport(token, tls);
  const cluster = new Cluster({ ...options, world: realWorld, transport });
  cluster.lifetime.onEnd(() => queueMicrotask(() => transport.close()));
  return cluster;
}

export async function openConnection(options: ConnectOptions): Promise<Connection> {
  const patienceMs = toMs(options.timeout ?? CLIENT_PATIENCE_MS, 'timeout');
  const gateway = new Gateway(options);
  const { token, tls } = gateway;
  const { root, grpc, tls: servicesHaveTls } = await gateway.directions();
  // The https is then a proxy's, which must stand before the gRPC port too: the token never goes without TLS.
  const behindProxy = tls !== undefined && !servicesHaveTls;
  const loaded = async (cluster: Cluster, firstPatienceMs: number): Promise<Cluster> => {
    try {
      await cluster.catalog.catchUp(cluster.logs.within(new Lifetime(cluster.lifetime), firstPatienceMs));
      return cluster;
    } catch (error) {
      cluster.close();
      throw error;
    }
  };
  const proxied = (): Promise<Cluster> =>
    loaded(
      dialCluster(token, { root: [grpc], proxied: true, patienceMs, tls }),
      behindProxy ? Math.min(PROXY_PATIENCE_MS, patienceMs) : patienceMs,
    );
  // Loopback addresses mean nothing on another machine, and the token must not go to whatever listens here.
  const elsewhere = root.some(isLoopback) && !isLoopback(grpc);
  const cluster = await (options.viaGateway || elsewhere || behindProxy
    ? proxied()
    : loaded(dialCluster(token, { root, patienceMs, tls }), DIRECT_PATIENCE_MS).catch(proxied));
  cluster.lifetime.onEnd(() => gateway.close());
  return { cluster, gateway };
}

function isLoopback(address: string): boolean {
  return /^(127\.[\d.]+|localhost|\[::1\]):/.test(address);
}
