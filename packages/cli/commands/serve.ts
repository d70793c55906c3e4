import { hostname } from 'node:os';
import { Argument, type Command, Option } from 'commander';
import type { Node, NodeConfig } from '../../../services/shared/node.js';
import { SERVICES, type Service } from '../../client/catalog-entries.js';
import { DeadheatError, type Failure, toFailure } from '../../protocol/errors.js';
import { checkName } from '../../protocol/names.js';
import { LOOPBACK } from '../../runtime/address.js';
import { checkClusterToken } from '../../runtime/auth.js';
import { list, port, repeated } from '../flags.js';
import { namedUrls, pairs, wrongUsage } from '../pairs.js';
import { aborted, stopSignal } from '../signals.js';
import { type TlsFlags, tlsSettingsOf, withTlsFlags } from '../tls-flags.js';

export const DEFAULT_HTTP_PORT = 7420;

/** What a service tells the process that forked it. */
export type StartMessage = { readonly failure?: Failure };

const MAINS: Record<Service, () => Promise<{ start(node: Node): Promise<void> }>> = {
  'queue-service': () => import('../../../services/queue-service/main.js'),
  'state-service': () => import('../../../services/state-service/main.js'),
  'handler-runner': () => import('../../../services/handler-runner/main.js'),
  'db-sink': () => import('../../../services/db-sink/main.js'),
  gateway: () => import('../../../services/gateway/main.js'),
};

interface Flags extends TlsFlags {
  id?: string;
  host: string;
  advertise?: string;
  port?: number;
  grpcPort: number;
  metricsPort?: number;
  root?: string[];
  store?: string;
  database?: string[];
  label?: string[];
  supervised?: boolean;
}

export function addServe(program: Command): void {
  const command = program
    .command('serve')
    .description('run one service of a cluster, with the token in DEADHEAT_TOKEN')
    .addArgument(new Argument('<service>').choices(SERVICES))
    .argument('[modules...]', 'modules to deploy, unless this version of each has been deployed so before')
    .option('--root <addresses>', "the default backend's state-services, with commas between (or DEADHEAT_ROOT)", list)
    .option('--store <name=url>', "a queue-service's or state-service's backend (or DEADHEAT_STORE)")
    .option('--database <name=url>', "a db-sink's database; repeatable (or DEADHEAT_DATABASES, one a line)", repeated)
    .option('--host <host>', 'the interface to listen on', LOOPBACK)
    .option('--advertise <host>', 'the name by which other processes reach this one')
    .option('--port <port>', `its gRPC port (a free one), or a gateway's HTTP port (${DEFAULT_HTTP_PORT})`, port)
    .option('--grpc-port <port>', "a gateway's gRPC port", port, 0)
    .option('--metrics-port <port>', 'an HTTP port for its own /metrics, /healthz and /readyz', port)
    .option('--id <name>', 'its name in the cluster; keep it across restarts')
    .option(
      '--label <name=value>',
      'such as zone=a or machine=m, which keep twins apart; repeatable; an empty one is left out',
      repeated,
    );
  withTlsFlags(command)
    .addOption(new Option('--supervised', 'report to `up`, which has forked it').hideHelp())
    .action((service: Service, modules: string[], flags: Flags) =>
      serve(configOf(service, flags), modules, flags.supervised ?? false),
    );
}

function configOf(service: Service, flags: Flags): NodeConfig {
  const {
    DEADHEAT_TOKEN,
    DEADHEAT_EXTRA_TOKEN,
    DEADHEAT_ROOT = '',
    DEADHEAT_STORE,
    DEADHEAT_DATABASES = '',
    DEADHEAT_CLUSTER_ID,
  } = process.env;
  if (!DEADHEAT_TOKEN) {
    throw new DeadheatError(
      'UNAUTHENTICATED',
      'Set DEADHEAT_TOKEN to a long random secret, the same for every service of the cluster.',
    );
  }
  const hasStore = service === 'queue-service' || service === 'state-service';
  if (flags.store && !hasStore) throw wrongUsage(`a ${service} has no --store.`);
  if (flags.database && service !== 'db-sink') throw wrongUsage(`a ${service} has no --database.`);
  const storeText = flags.store ?? DEADHEAT_STORE;
  const [store] = Object.entries(namedUrls('--store', hasStore && storeText ? [storeText] : []));
  const id = flags.id ?? `${service}-${hostname().slice(0, 60)}-${flags.port || process.pid}`;
  checkName(id, 'node');
  const advertise = flags.advertise ?? (['0.0.0.0', '::'].includes(flags.host) ? hostname() : flags.host);
  return {
    service,
    id,
    host: flags.host,
    advertise,
    tls: tlsSettingsOf(flags, advertise.replace(/^\[|\]$/g, '')),
    grpcPort: service === 'gateway' ? flags.grpcPort : (flags.port ?? flags.grpcPort),
    httpPort: flags.port ?? DEFAULT_HTTP_PORT,
    metricsPort: flags.metricsPort,
    token: checkClusterToken(DEADHEAT_TOKEN),
    extraToken: DEADHEAT_EXTRA_TOKEN ? checkClusterToken(DEADHEAT_EXTRA_TOKEN, 'DEADHEAT_EXTRA_TOKEN') : undefined,
    root: flags.root ?? list(DEADHEAT_ROOT),
    labels: pairs(
      '--label',
      flags.label?.filter((label) => !/^[^=]+=$/.test(label)),
    ),
    store: store && { backend: store[0], url: store[1] },
    databases:
      service === 'db-sink'
        ? namedUrls('--database', flags.database ?? DEADHEAT_DATABASES.split('\n').filter(Boolean))
        : {},
    clusterId: DEADHEAT_CLUSTER_ID || undefined,
  };
}

async function serve(config: NodeConfig, modules: readonly string[], supervised: boolean): Promise<void> {
  // A service that was forked goes when its parent does, however that ends.
  const orphaned = new Promise((resolve) =>
    process.connected === false ? resolve(undefined) : process.once('disconnect', resolve),
  );
  // A terminal's Ctrl-C reaches all of `up`'s services at once, and `up` stops them in a better order.
  if (supervised) process.on('SIGINT', () => {});
  const stop = Promise.race([aborted(stopSignal(supervised ? ['SIGTERM'] : undefined)), orphaned]);
  const tellParent = (message: StartMessage): Promise<unknown> => new Promise((sent) => process.send!(message, sent));
  const [{ Node }, main] = await Promise.all([import('../../../services/shared/node.js'), MAINS[config.service]()]);
  const node = new Node(config);
  const start = async (): Promise<void> => {
    await main.start(node);
    if (modules.length > 0)
      await (await import('../../../services/shared/static-modules.js')).deployStaticModules(node, modules);
    node.server.setHealthy(true);
    node.logger.info({ address: node.address }, `${config.service} is ready`);
    if (supervised) await tellParent({});
  };
  try {
    await Promise.race([start(), stop]);
    await stop;
  } catch (error) {
    if (!supervised) throw error;
    await tellParent({ failure: toFailure(error) });
  } finally {
    await node.stop();
  }
}
