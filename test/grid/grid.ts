import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from 'vitest';
import type { ClusterWish } from '../../packages/cli/local/layout.js';
import type { Cluster } from '../../packages/client/cluster.js';
import { dialCluster } from '../../packages/client/connection.js';
import { type CallOptions, connect } from '../../packages/client/public.js';
import { NodeServiceService } from '../../packages/protocol/generated/deadheat/v1/grid.js';
import { deploymentStatus, grpc, upTo, valuesIn } from '../cluster/callers.js';
import { startCluster, type TestCluster } from '../support/cluster.js';
import { tempFolder } from '../support/scratch.js';
import type { Who } from './modules.js';
import { Runners } from './runners.js';

export const RUNNERS = ['a1', 'a2', 'b1'];

export const failure = (code: string, message = /./) => ({ code, message: expect.stringMatching(message) });

/** A cluster for all the tests of a file. Each finds it with the three RUNNERS, and no deployment or queue. */
export class Grid {
  cluster!: TestCluster;
  /** A view of the catalog and the logs that users don't have. */
  inside!: Cluster;
  runners!: Runners;
  /** For `describe`. A runner that is wrongly taken for dead moves instances, and only that excuses a failure. */
  readonly options = { retry: { count: 3, condition: () => this.runners.misjudged } };
  private folder = '';
  private fed = 0;

  constructor(wish = async (): Promise<Partial<ClusterWish>> => ({})) {
    beforeAll(async () => {
      this.cluster = await startCluster({ ...(await wish()), runners: 0 });
      const root = (await this.client.status()).nodes.find(({ service }) => service === 'state-service')!.address;
      this.inside = dialCluster(this.cluster.local.token, { root: [root], patienceMs: 30_000 });
      const env = { DEADHEAT_ROOT: root, DEADHEAT_LOG_LEVEL: 'error', DEADHEAT_WORKER_HEAP_MB: '96' };
      this.runners = new Runners(this.inside, { ...process.env, ...this.cluster.env, ...env });
    });
    beforeEach(() => this.reset());
    afterAll(async () => {
      await this.runners.keepOnly([]);
      this.inside.close();
      await this.cluster.stop();
    });
  }

  get client() {
    return this.cluster.client;
  }

  async connectViaGateway() {
    const { url, token } = this.cluster.local;
    const client = await connect({ url, token, viaGateway: true });
    onTestFinished(() => client.close());
    return client;
  }

  /** Writes a module. In it, `note(text)` adds to the test's `notes`, and `until` and `isOpen` see its `open`. */
  module(source: string | string[], name = 'job') {
    const prelude = `import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineHandler, defineQueue, defineService, defineSink, sql } from 'deadheat';
const folder = ${JSON.stringify(this.folder)};
const note = (text) => appendFileSync(folder + '/notes', text + '\\n');
const isOpen = (gate) => existsSync(folder + '/' + gate);
const until = async (gate) => { while (!isOpen(gate)) await sleep(10); };`;
    const file = join(this.folder, `${name}.ts`);
    writeFileSync(file, [prelude, source].flat().join('\n'));
    return file;
  }

  deploy(source: string | string[], name?: string) {
    return this.client.deploy(this.module(source, name));
  }

  notes() {
    return readFileSync(join(this.folder, 'notes'), 'utf8').split('\n').slice(0, -1);
  }

  noted(...notes: unknown[]) {
    return expect.poll(() => this.notes()).toEqual(expect.arrayContaining(notes));
  }

  open(gate: string) {
    writeFileSync(join(this.folder, gate), '');
  }

  who(service: string, options?: CallOptions) {
    return this.client.call(service, 'who', [], options) as Promise<Who>;
  }

  status(name: string) {
    return deploymentStatus(this.client, name);
  }

  /** The node of each instance that takes calls, in order. */
  async nodesOf(service: string) {
    return (await this.status(service)).instances.flatMap(({ node, ready }) => (ready ? node : [])).sort();
  }

  /** For each shard, the nodes on which it is running. */
  async twinsOf(name: string) {
    const { shards } = await this.status(name);
    return shards.map(({ replicas }) => replicas.flatMap(({ node, up }) => (up ? node : [])).sort());
  }

  /** The deployments for which a runner has a worker, which `status` shows only while they are in the catalog. */
  async workers() {
    const reports = RUNNERS.map((id) => {
      const endpoint = { url: '', grpc: this.inside.catalog.get('node', id)!.address, token: this.cluster.local.token };
      return grpc(endpoint, NodeServiceService.report, {});
    });
    return (await Promise.all(reports)).flatMap(({ workers }) => workers);
  }

  /** Adds a record with the key `k` to the queue `in`. */
  feed() {
    return this.client.append('in', { key: 'k', value: ++this.fed });
  }

  /** Waits until a `counter` has counted each record that was fed exactly once. Gives the release that did each. */
  async counted() {
    const output = () => valuesIn(this.client, 'out') as Promise<{ count: number; release: number }[]>;
    await expect
      .poll(async () => (await output()).map(({ count }) => count))
      .toEqual(upTo(this.fed).map((index) => index + 1));
    return (await output()).map(({ release }) => release);
  }

  /** Runs the command, which must succeed, and gives what it printed. */
  async cli(...args: string[]) {
    const { code, stdout, stderr } = await this.cluster.cli(args);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    return stdout;
  }

  private async reset() {
    // What a failed test left waiting would hold up the next.
    if (this.folder) for (const gate of ['start', 'answer']) this.open(gate);
    [this.folder, this.fed] = [tempFolder(), 0];
    writeFileSync(join(this.folder, 'notes'), '');
    await expect.poll(() => this.inside.catalog.all('rollout').every(({ result }) => result)).toBe(true);
    await this.runners.keepOnly(RUNNERS);
    const { deployments } = await this.client.status();
    for (const ofServices of [true, false]) {
      const chosen = deployments.filter(({ kind }) => (kind === 'service') === ofServices);
      await Promise.all(chosen.map(({ name }) => this.client.undeploy(name, { purge: true })));
    }
    for (const queue of await this.client.listQueues()) await this.client.deleteQueue(queue, { confirm: true });
    await this.client.resume({ all: true });
    this.runners.misjudged = false;
  }
}
