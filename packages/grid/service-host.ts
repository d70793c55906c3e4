import type { DeploymentEntry } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import type { InvokeRequest, InvokeResponse } from '../protocol/generated/deadheat/v1/grid.js';
import { Lifetime } from '../protocol/lifetime.js';
import { claimInstance, isAssigned, isListed, markReady } from './instance-claims.js';
import { type InstancePlan, ServiceInstance } from './service-instance.js';

export interface ServiceHostPlan extends Omit<InstancePlan, 'world'> {
  readonly cluster: Cluster;
  readonly deployment: DeploymentEntry;
  readonly node: string;
  /** An instance has failed after `prepare`. The whole worker is then started again. */
  crash(error: unknown): void;
}

/** One node's instances of one generation of a service. An instance lives only as long as the catalog lists it. */
export class ServiceHost {
  private readonly instances = new Map<number, ServiceInstance>();
  private readonly starting = new Set<number>();
  private readonly stopping = new Set<Promise<void>>();
  private readonly lifetime: Lifetime;
  private wanted: readonly number[] = [];
  private current = false;

  constructor(private readonly plan: ServiceHostPlan) {
    this.lifetime = new Lifetime(plan.cluster.lifetime);
  }

  /** Starts these instances. None gets a call, or runs, before its generation is current. */
  async prepare(indexes: readonly number[]): Promise<void> {
    const { catalog } = this.plan.cluster;
    this.wanted = indexes;
    // The node may be without its place for a moment. Code that has never started must not be reported as loaded.
    while (this.instances.size === 0 && !this.lifetime.ended) {
      if (indexes.some((index) => this.isAssigned(index))) await Promise.all(indexes.map((index) => this.start(index)));
      else await catalog.changes.wait(this.lifetime);
    }
    this.lifetime.onEnd(catalog.changes.listen(() => this.reconcile()));
    this.reconcile();
  }

  run(indexes: readonly number[]): void {
    [this.wanted, this.current] = [indexes, true];
    this.reconcile();
  }

  async invoke({ index, epoch, method, arguments: parameters }: InvokeRequest): Promise<InvokeResponse> {
    const instance = this.instances.get(index);
    if (instance?.entry.epoch !== epoch || !instance.callable) return { absent: true };
    return { absent: false, result: await instance.invoke(method, parameters) };
  }

  async stop(): Promise<void> {
    this.lifetime.end();
    for (const instance of this.instances.values()) this.retire(instance);
    await Promise.all(this.stopping);
  }

  private reconcile(): void {
    const { cluster, crash } = this.plan;
    if (this.lifetime.ended) return;
    for (const [index, instance] of this.instances) {
      if (this.starting.has(index)) continue;
      if (!this.wanted.includes(index) || !isListed(cluster.catalog, instance.entry)) this.retire(instance);
      else if (this.current) instance.run().catch(crash);
    }
    for (const index of this.wanted) {
      const missing = !this.instances.has(index) && !this.starting.has(index);
      if (missing && this.isAssigned(index)) this.start(index).then(() => this.reconcile(), crash);
    }
  }

  private isAssigned(index: number): boolean {
    const { cluster, deployment, node } = this.plan;
    return isAssigned(cluster.catalog, deployment, node, index);
  }

  private async start(index: number): Promise<void> {
    const { cluster, deployment, node } = this.plan;
    this.starting.add(index);
    const entry = await claimInstance(cluster.catalog, deployment, node, index);
    if (entry && !this.lifetime.ended) {
      const instance = new ServiceInstance({ ...this.plan, world: cluster.world }, entry);
      this.instances.set(index, instance);
      await instance.start();
      await markReady(cluster.catalog, entry);
    }
    this.starting.delete(index);
  }

  private retire(instance: ServiceInstance): void {
    this.instances.delete(instance.entry.index);
    const stopped: Promise<void> = instance.stop().then(() => void this.stopping.delete(stopped));
    this.stopping.add(stopped);
  }
}
