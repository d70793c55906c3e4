import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findProgram } from './programs.js';
import { freePort, removeFolder, tempFolder } from './scratch.js';
import { ServerProcess, type StoreServer } from './server-process.js';

export interface EtcdOptions {
  members?: number;
  quotaBytes?: number;
  /** More of etcd's own flags, for the member at this endpoint. */
  flags?: (endpoint: string) => object;
}

export interface EtcdMember {
  /** `host:port` */
  readonly endpoint: string;
  kill(): Promise<void>;
  /** Does nothing if it is running. */
  start(): Promise<void>;
}

export interface EtcdServer extends StoreServer {
  readonly members: readonly EtcdMember[];
  leader(): Promise<EtcdMember>;
  /** Gives the member that it killed, to be started again. */
  killLeader(): Promise<EtcdMember>;
}

export async function startEtcd({
  members: count = 1,
  quotaBytes = 0,
  flags: moreFlags,
}: EtcdOptions = {}): Promise<EtcdServer> {
  const program = await findProgram('etcd');
  if (!program) throw new Error('etcd is not installed.');
  const folder = tempFolder();
  const plans = await Promise.all(
    Array.from({ length: count }, async (_, index) => ({
      name: `member${index}`,
      endpoint: `127.0.0.1:${await freePort()}`,
      peerUrl: `http://127.0.0.1:${await freePort()}`,
    })),
  );
  const members = plans.map(({ name, endpoint, peerUrl }): EtcdMember => {
    const flags = {
      name,
      'data-dir': join(folder, name),
      'listen-client-urls': `http://${endpoint}`,
      'advertise-client-urls': `http://${endpoint}`,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': plans.map((plan) => `${plan.name}=${plan.peerUrl}`).join(','),
      'quota-backend-bytes': quotaBytes,
      // A lone member has nobody to hear from, and would only wait out its election timeout.
      ...(count === 1 && { 'heartbeat-interval': 10, 'election-timeout': 100 }),
      ...moreFlags?.(endpoint),
    };
    const server = new ServerProcess({
      program,
      args: Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
      // etcd 3.4 starts on Arm only if told to.
      options: { env: { ...process.env, ...(process.arch === 'arm64' && { ETCD_UNSUPPORTED_ARCH: 'arm64' }) } },
      logFile: join(folder, `${name}.log`),
      crashSignal: 'SIGKILL',
      probe: () => askEtcd(endpoint, 'kv/range', { key: btoa('ready') }),
    });
    return { endpoint, kill: () => server.kill(), start: () => server.start() };
  });
  const start = async () => void (await Promise.all(members.map((member) => member.start())));
  const kill = async () => void (await Promise.all(members.map((member) => member.kill())));
  await start();
  const url = `etcd://${members.map(({ endpoint }) => endpoint).join(',')}`;
  return {
    url,
    members,
    freshUrl: async () => freshPrefix(url),
    kill,
    restart: () => kill().then(start),
    stop: () => kill().then(() => removeFolder(folder)),
    leader: () => findLeader(members),
    async killLeader() {
      const leader = await findLeader(members);
      await leader.kill();
      return leader;
    },
  };
}

export function freshPrefix(serverUrl: string): string {
  return `${serverUrl}/test-${randomBytes(6).toString('hex')}`;
}

/** Calls etcd's JSON gateway, in which keys and values are base64. */
export async function askEtcd(endpoint: string, method: string, request: object = {}) {
  const response = await fetch(`http://${endpoint}/v3/${method}`, {
    method: 'POST',
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(10_000),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return JSON.parse(text);
}

async function findLeader(members: readonly EtcdMember[]): Promise<EtcdMember> {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; await sleep(50)) {
    for (const member of members) {
      const status = await askEtcd(member.endpoint, 'maintenance/status').catch(() => undefined);
      if (status && status.leader === status.header.member_id) return member;
    }
  }
  throw new Error('etcd has no leader.');
}
