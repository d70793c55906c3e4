import type { CatalogEntries, DeploymentEntry, InstanceEntry } from '../../../packages/client/catalog-entries.js';
import type { Simulation } from '../world/simulation.js';
import type { History } from './ledger.js';
import type { StoredRecord } from './stored.js';

/** Follows the catalog from inside its store, and checks the services' instances in every version of it. */
export class InstanceWatch {
  /** Of every instance that has ever been current. */
  readonly currentEpochs = new Set<number>();
  /** Every bundle that the catalog has ever listed. */
  readonly bundles = new Set<string>();
  private readonly sections = new Map<string, Map<string, unknown>>();
  /** By deployment id. */
  private readonly highestEpochs = new Map<string, number>();
  private readonly singletons = new Map<string, InstanceEntry>();

  constructor(
    private readonly sim: Simulation,
    catalog: History,
  ) {
    this.apply(catalog.records);
    catalog.batchListeners.push((records) => {
      this.apply(records);
      for (const { node } of this.all('instance')) {
        sim.check(this.section('node').has(node), () => `${node} has an instance, and is not a member.`);
      }
      for (const one of this.all('deployment')) if (one.placement) this.checkService(one);
    });
  }

  all<S extends keyof CatalogEntries>(section: S): CatalogEntries[S][] {
    return [...this.section(section).values()] as CatalogEntries[S][];
  }

  names(section: keyof CatalogEntries): string[] {
    return [...this.section(section).keys()];
  }

  currentOf({ id, generation }: DeploymentEntry): InstanceEntry[] {
    return this.all('instance').filter((one) => one.deployment === id && one.generation === generation);
  }

  isActive({ phase, paused }: DeploymentEntry): boolean {
    return phase === 'running' && !paused && !this.section('switch').has('paused');
  }

  private checkService(service: DeploymentEntry): void {
    const { id, name, placement } = service;
    const total = placement!.affinity ? 1 : (placement!.total ?? Infinity);
    const current = this.currentOf(service);
    this.sim.check(current.length <= total, () => `${name} has ${current.length} instances, and may have ${total}.`);
    if (total === 1) this.checkSingleton(service, current[0]);
    for (const { epoch } of current) {
      this.currentEpochs.add(epoch);
      this.highestEpochs.set(id, Math.max(epoch, this.highestEpochs.get(id) ?? 0));
    }
  }

  private checkSingleton(service: DeploymentEntry, now: InstanceEntry | undefined): void {
    const { id, name, generation, placement } = service;
    const [before, highest = 0] = [this.singletons.get(id), this.highestEpochs.get(id)];
    this.sim.check(!now || now.epoch >= highest, () => `${name} went from epoch ${highest} back to ${now!.epoch}.`);
    const couldStay =
      before?.generation === generation &&
      this.section('node').has(before.node) &&
      this.isActive(service) &&
      !placement!.affinity;
    this.sim.check(!couldStay || now?.node === before.node, () => `${name} left ${before!.node} for no reason.`);
    if (now) this.singletons.set(id, now);
    else this.singletons.delete(id);
  }

  private apply(records: readonly StoredRecord[]): void {
    for (const { key, value } of records) {
      if (!key) continue;
      const slash = key.indexOf('/');
      const [section, name] = [key.slice(0, slash), key.slice(slash + 1)];
      if (value === null) this.section(section).delete(name);
      else this.section(section).set(name, JSON.parse(value));
      if (section === 'bundle') this.bundles.add(name);
      if (section !== 'rollout') this.sim.trace?.(`catalog: ${key} = ${value}`);
    }
  }

  private section(name: string): Map<string, unknown> {
    if (!this.sections.has(name)) this.sections.set(name, new Map());
    return this.sections.get(name)!;
  }
}
