import { test } from 'vitest';
import { type DeploymentEntry, partitionLogs } from '../../packages/client/catalog-entries.js';
import type { Cluster } from '../../packages/client/cluster.js';
import type { Definition } from '../../packages/grid/manifest.js';
import type { LogRef } from '../../packages/protocol/generated/deadheat/v1/log.js';
import type { Argument, Operation, Result } from '../../packages/protocol/operations.js';
import { defineQueue, type QueueOptions } from '../../packages/sdk/queue.js';
import { hostOn } from '../sim/world/deployment.js';
import type { Message } from '../sim/world/network.js';
import { Process } from '../sim/world/process.js';
import { Simulation } from '../sim/world/simulation.js';
import { type Backend, type Service, Site } from '../sim/world/site.js';
import { StageQueue } from './stage-queue.js';

const BACKENDS: Backend[] = [
  { kind: 'state', name: 'default', store: 0, replicas: 2 },
  { kind: 'state', name: 'other', store: 1, replicas: 2 },
  { kind: 'queue', name: 'default', store: 1, replicas: 2 },
];

/** A test on the simulator's world, with no faults but those that it scripts. The simulator's checkers watch it too. */
export function story(name: string, tell: (stage: Stage) => Promise<void>, seed = 1): void {
  test(name, () => {
    const stage = new Stage(new Simulation(seed), BACKENDS, { cleans: false });
    return stage.sim.scheduler.run(() => stage.open().then(() => tell(stage)));
  });
}

/** Leaves out the empty appends with which a shard checks its outputs. */
export function isRequest(operation: Operation, log?: LogRef) {
  const isCheck = ({ op }: Message['request']) => op?.$case === 'append' && op.value.checksum === 0;
  return ({ request, reply }: Message) =>
    !reply && request.op?.$case === operation && !isCheck(request) && (!log || request.log?.id === log.id);
}

export class Stage extends Site {
  get queueServices() {
    return this.servicesOf({ kind: 'queue', backend: 'default' }) as [Service, Service];
  }

  get queueStore() {
    return this.stores[1]!;
  }

  async queue(name: string, options: QueueOptions = {}): Promise<StageQueue> {
    const definition = defineQueue(name, options);
    const [format] = await this.createQueues([definition]);
    return new StageQueue(this, definition, format!, partitionLogs(format!.entry)[0]!);
  }

  async client(name: string, patienceMs?: number): Promise<Cluster & { world: Process }> {
    const cluster = this.connect(new Process(this.sim, name), patienceMs);
    await cluster.catalog.catchUp();
    return cluster as Cluster & { world: Process };
  }

  /** One replica of every shard, in a process of its own. */
  async replica(name: string, definition: Definition, deployment: DeploymentEntry) {
    const cluster = await this.client(name);
    const host = hostOn(this, cluster, cluster.world, definition, deployment);
    host.run([...deployment.shards.keys()], {});
    return { process: cluster.world, host, blocked: () => host.reports()[0]?.blocked };
  }

  /** One request to one service, with no retry and no hedge. */
  ask<Name extends Operation>(service: Service, log: LogRef, name: Name, argument: Argument<Name>) {
    const transport = this.network.transportOf(new Process(this.sim, 'caller'));
    return new Promise<Result<Name>>((resolve, reject) =>
      transport.send(service.address, { log, op: { $case: name, value: argument } as never }, ({ result }) =>
        result!.$case === 'failure' ? reject(result!.value) : resolve(result!.value as never),
      ),
    );
  }

  /** Keeps the chosen messages from arriving until it is released, or for ever if it is only stopped. */
  holdBack(chosen: (message: Message) => unknown) {
    const held: (() => void)[] = [];
    this.network.intercept = (message, deliver) => Boolean(chosen(message)) && held.push(deliver) > 0;
    const stop = () => {
      this.network.intercept = undefined;
    };
    const release = () => {
      stop();
      for (const deliver of held) deliver();
    };
    return { stop, release, caught: () => this.sim.until('a message is held back', () => held.length > 0) };
  }

  /** The service stops with its next commit ready, and not yet sent. */
  freezeAtNextCommit({ role, store }: Service): Promise<void> {
    return new Promise((resolve) => {
      this.stores[store]!.mishapOf = () => {
        this.stores[store]!.mishapOf = undefined;
        role.process.freeze();
        resolve();
        return undefined;
      };
    });
  }

  async restartServices(): Promise<void> {
    for (const { role } of this.services) role.process.crash();
    await this.sim.until('the services are back', () => this.services.every(({ role }) => !role.process.life.ended));
  }

  startCleaners(): void {
    for (const { server } of this.services) server.cleaner.start();
  }

  /** For a story that damages a store, which the checkers would rightly object to. */
  dismissCheckers(): void {
    this.sim.damaged = true;
    this.network.audit = undefined;
    for (const store of this.stores) store.onCommit = undefined;
  }
}
