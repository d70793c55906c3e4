import type { Command } from 'commander';
import { DEFAULT_DATA_FOLDER } from '../../client/local-cluster-file.js';
import { toFailure } from '../../protocol/errors.js';
import { LOOPBACK } from '../../runtime/address.js';
import { port, repeated, wholeNumber } from '../flags.js';
import type { ClusterWish } from '../local/layout.js';
import type { LocalCluster } from '../local/local-cluster.js';
import { describeLogLine } from '../local/log-line.js';
import { printable, warn } from '../output.js';
import { namedUrls, wrongUsage } from '../pairs.js';
import { aborted, stopSignal } from '../signals.js';
import { type TlsFlags, tlsSettingsOf, withTlsFlags } from '../tls-flags.js';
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
    .option('--store <name=url>', 'a backend: postgres://…, etcd://…, embedded or env:VARIABLE; repeatable', repeated)
    .option('--database <name=url>', "a sink's PostgreSQL database, or env:VARIABLE; repeatable", repeated);
}

function wishOf(flags: ClusterFlags): Pick<ClusterWish, 'port' | 'stores' | 'databases'> {
  return {
    port: flags.port,
    stores: namedUrls('--store', flags.store),
    databases: namedUrls('--database', flags.database),
  };
}

export function addUp(program: Command): void {
  withTlsFlags(withClusterFlags(program.command('up'), DEFAULT_HTTP_PORT))
    .description('run a local cluster until Ctrl-C, each service as its own process')
    .argument('[modules...]', 'modules to deploy')
    .option('--data <folder>', 'where the embedded stores and the token are kept', DEFAULT_DATA_FOLDER)
    .option('--runners <count>', 'handler-runner processes', wholeNumber(1, 64), 2)
    .option('--watch', 'deploy a module again whenever it, or a file that it imports, is saved')
    .action(
      (modules: string[], flags: ClusterFlags & TlsFlags & { data: string; runners: number; watch?: boolean }) => {
        const { data, runners, watch = false } = flags;
        if (watch && modules.length === 0)
          throw wrongUsage('--watch needs a module, as in `deadheat up --watch job.ts`.');
        const tls = tlsSettingsOf(flags, LOOPBACK);
        // No public CA signs for loopback, so the services would wait for each other for ever.
        if (tls && !tls.ca)
          throw wrongUsage(
            'with TLS, up needs --tls-ca: the CA that signed the certificate, or itself if it signs itself.',
          );
        return up({ ...wishOf(flags), data, runners, tls }, modules, watch, program.opts().json);
      },
    );

  withClusterFlags(program.command('demo'), 0)
    .description('run a job on a throwaway cluster, kill and freeze its runners, and check the result')
    .option('--keep', 'leave the cluster running until Ctrl-C')
    .option('--live', 'as --keep, and go on feeding the job, so that the console shows the race')
    .addHelpText(
      'after',
      '\nStores named left, right and state take the two inputs and the state. Others are shared out.',
    )
    .action(async (flags: ClusterFlags & { keep?: boolean; live?: boolean }) => {
      const { runDemo } = await import('../demo/demo.js');
      const { live = false, keep = live } = flags;
      await runDemo({ ...wishOf(flags), keep, live, json: program.opts().json ?? false }, stopSignal());
    });
}

async function up(wish: ClusterWish, modules: readonly string[], watch: boolean, json: boolean): Promise<void> {
  const stop = stopSignal();
  const { LocalCluster } = await import('../local/local-cluster.js');
  const onLog = process.stderr.isTTY ? (line: string) => console.error(describeLogLine(line)) : undefined;
  const cluster = await LocalCluster.open({ ...wish, onLog });
  const start = async (): Promise<void> => {
    const [{ missingStores }] = await Promise.all([import('../local/missing-stores.js'), cluster.start()]);
    for (const message of await missingStores(cluster, wish))
      warn(json ? JSON.stringify({ code: 'STORE_UNAVAILABLE', message }) : `Warning: ${message}`);
    for (const module of modules) {
      const deployed = await cluster.deploy(module);
      if (!json) console.log(printable(describeDeployment(deployed)));
    }
    if (watch) await Promise.all(modules.map((module) => redeployOnSave(cluster, module, json, stop)));
    const { url, grpc, consoleLink } = cluster;
    const lines = [`HTTP  ${url}`, `gRPC  ${grpc}`, `Token in ${cluster.tokenFile}`, `Console: ${consoleLink}`];
    if (watch) lines.push(`Watching ${modules.join(', ')} for changes`);
    console.log(
      json
        ? JSON.stringify({ status: 'ready', url, grpc, console: consoleLink })
        : printable([...lines, 'ready'].join('\n')),
    );
  };
  try {
    await Promise.race([start(), aborted(stop)]);
    await aborted(stop);
  } finally {
    await cluster.stop();
  }
}

/** A version that fails is reported, and the one before it goes on running. */
async function redeployOnSave(cluster: LocalCluster, module: string, json: boolean, stop: AbortSignal): Promise<void> {
  const { watchModule } = await import('../local/watch.js');
  let saved = false;
  await watchModule(module, async () => {
    try {
      const deployed = await cluster.deploy(module);
      if (saved || deployed.deployments.some(({ changed }) => changed))
        console.log(
          printable(json ? JSON.stringify({ status: 'deployed', module, ...deployed }) : describeDeployment(deployed)),
        );
    } catch (error) {
      const { code, message } = toFailure(error);
      if (!stop.aborted)
        warn(json ? JSON.stringify({ code, message }) : `${code}: ${message}\nWhat was running goes on.`);
    }
    saved = true;
  });
}
