import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ClusterWish } from '../../packages/cli/local/layout.js';
import { LocalCluster } from '../../packages/cli/local/local-cluster.js';
import { connect } from '../../packages/client/public.js';
import { packageFile } from '../../packages/runtime/package-files.js';
import { tempFolder } from './scratch.js';

export const CLI = packageFile('dist/packages/cli/main.js');

/** Runs the built command to its end, away from any cluster that the caller's own settings name. */
export async function runCli(args: string[], { env = {}, input = '', cwd = tempFolder() } = {}) {
  const unset = { DEADHEAT_URL: '', DEADHEAT_TOKEN: '', DEADHEAT_DATA: '' };
  const child = spawn(process.execPath, [CLI, ...args], { cwd, env: { ...process.env, ...unset, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  // A command that fails early closes its input unread.
  child.stdin.on('error', () => {}).end(input);
  const [code] = await once(child, 'close');
  return { code, ...output };
}

export function writeModule(source: string, name = 'job.ts') {
  const file = join(tempFolder(), name);
  writeFileSync(file, source);
  return file;
}

/** Real processes, as `deadheat up` starts them, with a client. They run the last build. */
export async function startCluster(wish: Partial<ClusterWish> = {}) {
  const local = await LocalCluster.open({
    data: tempFolder(),
    port: 0,
    runners: 2,
    stores: {},
    databases: {},
    ...wish,
  });
  local.notify = () => {};
  await local.start().catch((error) => local.stop().then(() => Promise.reject(error)));
  const client = await connect(local);
  const env = { DEADHEAT_URL: local.url, DEADHEAT_TOKEN: local.token };
  return {
    local,
    client,
    env,
    cli: (args: string[], input = '') => runCli(args, { env, input }),
    deploy: (source: string) => client.deploy(writeModule(source)),
    /** By the node's id, such as runner-1 or queue-default-2. */
    signal: (node: string, name: NodeJS.Signals) =>
      process.kill(local.processes.find(({ id }) => id === node)!.pid!, name),
    stop: () => client.close().finally(() => local.stop()),
  };
}

export type TestCluster = Awaited<ReturnType<typeof startCluster>>;
