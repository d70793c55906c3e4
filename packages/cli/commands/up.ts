import type { Command } from 'commander';
import { DEFAULT_DATA_FOLDER } from '../../client/local-cluster-file.js';
import { port, repeated, wholeNumber } from '../flags.js';
import type { ClusterWish } from '../local/layout.js';
import { printable } from '../output.js';
import { pairs } from '../pairs.js';
import { aborted, stopSignal } from '../signals.js';
import { describeDeployment } from './deploy.js';
import { DEFAULT_HTTP_PORT } from './serve.js';

interface ClusterFlags {
  port: number;
  store?: string[];
  database?: string[];
}

function withClusterFlags(command: Command, defaultPort: number): Command {
  return command
    .option('--port <port>', "the gateway's HTTP port; 0 for a free one", port, defaultPort)
    .option('--store <name=url>', 'a backend: postgres://…, etcd://… or embedded; repeatable', repeated)
    .option('--database <name=url>', "a sink's PostgreSQL database; repeatable", repeated);
}

function wishOf(flags: ClusterFlags): Pick<ClusterWish, 'port' | 'stores' | 'databases'> {
  return { port: flags.port, stores: pairs('--store', flags.store), databases: pairs('--database', flags.database) };
}

export function addUp(program: Command): void {
  withClusterFlags(program.command('up'), DEFAULT_HTTP_PORT)
    .description('run a local cluster until Ctrl-C, each service as its own process')
    .argument('[modules...]', 'modules to deploy')
    .option('--data <folder>', 'where the embedded stores and the token are kept', DEFAULT_DATA_FOLDER)
    .option('--runners <count>', 'handler-runner processes', wholeNumber(1, 64), 2)
    .action((modules: string[], flags: ClusterFlags & { data: string; runners: number }) =>
      up({ ...wishOf(flags), data: flags.data, runners: flags.runners }, modules, program.opts().json),
    );

  withClusterFlags(program.command('demo'), 0)
    .description('run a job on a throwaway cluster, kill and freeze its runners, and check the result')
    .option('--keep', 'leave the cluster running until Ctrl-C')
    .addHelpText(
      'after',
      '\nStores named left, right and state take the two inputs and the state. Others are shared out.',
    )
    .action(async (flags: ClusterFlags & { keep?: boolean }) => {
      const { runDemo } = await import('../demo/demo.js');
      await runDemo({ ...wishOf(flags), keep: flags.keep ?? false, json: program.opts().json ?? false }, stopSignal());
    });
}

async function up(wish: ClusterWish, modules: readonly string[], json: boolean): Promise<void> {
  const stop = stopSignal();
  const { LocalCluster } = await import('../local/local-cluster.js');
  const cluster = await LocalCluster.open(wish);
  const start = async (): Promise<void> => {
    await cluster.start();
    for (const module of modules) {
      const deployed = await cluster.deploy(module);
      if (!json) console.log(printable(describeDeployment(deployed)));
    }
    const { url, grpc } = cluster;
    const forPeople = `HTTP  ${url}\ngRPC  ${grpc}\nToken in ${cluster.tokenFile}\nready`;
    console.log(json ? JSON.stringify({ status: 'ready', url, grpc }) : forPeople);
  };
  try {
    await Promise.race([start(), aborted(stop)]);
    await aborted(stop);
  } finally {
    await cluster.stop();
  }
}
