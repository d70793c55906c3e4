import type { Catalog } from '../../client/catalog.js';
import type { DeploymentEntry, NodeEntry } from '../../client/catalog-entries.js';
import type { Cluster } from '../../client/cluster.js';
import { isActive, runningDeployment } from '../../client/deployments.js';
import type { Directive } from '../../client/directives.js';
import { MINUTE_MS } from '../../protocol/duration.js';
import { DeadheatError } from '../../protocol/errors.js';
import type { ReportResponse } from '../../protocol/generated/deadheat/v1/grid.js';
import { backoffMs, sleep } from '../../protocol/lifetime.js';
import { plural } from '../../protocol/text.js';
import { nodesOfShard } from '../assignment.js';
import { hashOf } from '../bundles.js';
import { answersBy, directiveOf, type Twin, twinsOf } from '../progress.js';
import { inTurn, isChanging } from '../turns.js';

// What skip, reset, redrive and recover share: each is planned, put in the catalog once, and carried out by the shards.

const ANSWER_KEPT_MS = 10 * MINUTE_MS;
const APPLY_MS_MAX = 10_000;
/** They pile up only while a deployment doesn't run. */
const WAITING_MAX = 20;

export type Ask = (node: NodeEntry) => Promise<ReportResponse>;

type Unnumbered<D> = D extends Directive ? Omit<D, 'number'> : never;

export interface Plan<Answer> {
  /** None if there is nothing to do. */
  readonly directives: readonly Unnumbered<Directive>[];
  readonly answer: Answer;
  /** Further changes to the deployment's entry. */
  readonly changes?: Partial<DeploymentEntry>;
  /** Makes a new generation above this one, so that every replica starts afresh. */
  readonly restartAbove?: number;
}

export interface Order<Answer> {
  readonly verb: 'skip' | 'reset' | 'redrive' | 'recover';
  readonly request: { readonly name: string; readonly requestId: string };
  /** `twins` has each shard's replicas, with what they say of it now. */
  plan(deployment: DeploymentEntry, twins: readonly Twin[][]): Promise<Plan<Answer>>;
}

/** `applied` is false if some shard has yet to carry it out, which it does before it handles another record. */
export async function giveOrder<Answer extends object>(
  cluster: Cluster,
  ask: Ask,
  { verb, request, plan }: Order<Answer>,
): Promise<Answer & { applied: boolean }> {
  const { catalog, world } = cluster;
  const id = request.requestId ? hashOf(Buffer.from(JSON.stringify([verb, request]))) : world.randomId();
  await catalog.catchUp();
  if (!catalog.get('order', id)) {
    const deployment = runningDeployment(catalog, request.name);
    if (deployment.kind === 'service')
      throw new DeadheatError('INVALID_ARGUMENT', `${request.name} is a service, and reads no records to ${verb}.`);
    const basis = { deployment, version: catalog.version };
    const twins = await askTwins(cluster, deployment, ask);
    const planned = await plan(deployment, twins).catch(async (error) => {
      // An earlier try of this request may have changed what there is to plan.
      await catalog.catchUp();
      if (!catalog.get('order', id)) throw error;
    });
    if (planned?.directives.length === 0) return { ...planned.answer, applied: true };
    if (planned) await passVersion(catalog, Math.max(planned.restartAbove ?? 0, ...twins.map(directiveOf)));
    if (planned) await record(cluster, id, basis, planned, appliedByAll(twins));
  }
  const { deployment, number, answer } = catalog.get('order', id)!;
  return { ...(answer as Answer), applied: await waitUntilApplied(cluster, deployment, number, ask) };
}

/** The one that is asked for, or all. */
export function shardsOf({ name, shards }: DeploymentEntry, only: number | undefined): number[] {
  if (only === undefined) return [...shards.keys()];
  if (only < shards.length) return [only];
  throw new DeadheatError('INVALID_ARGUMENT', `${name} has ${plural(shards.length, 'shard')}, numbered from 0.`);
}

function record(
  cluster: Cluster,
  id: string,
  basis: { deployment: DeploymentEntry; version: number },
  plan: Plan<object>,
  applied: number,
): Promise<void> {
  const { catalog, world } = cluster;
  const { name } = basis.deployment;
  const turn = { done: () => catalog.get('order', id) !== undefined, contended: () => isChanging(catalog, name) };
  return inTurn(cluster, turn, (edit) => {
    const deployment = runningDeployment(catalog, name);
    // After a rewind, a skip that was planned before it would pass over all that lies between.
    const overtaken = catalog
      .all('order')
      .some((one) => one.deployment === deployment.id && one.number > basis.version);
    if (overtaken || deployment.id !== basis.deployment.id || deployment.generation !== basis.deployment.generation)
      throw new DeadheatError('UNAVAILABLE', `${name} has just been changed, so nothing was done. Ask again.`);
    const waiting = (deployment.directives ?? []).filter(({ number }) => number > applied);
    if (new Set(waiting.map(({ number }) => number)).size >= WAITING_MAX) {
      throw new DeadheatError(
        'NOT_RUNNING',
        `${name} has ${WAITING_MAX} orders waiting already. Resume it, or see why it doesn't run with \`deadheat status\`.`,
      );
    }
    const number = edit.version;
    const generation = plan.restartAbove === undefined ? deployment.generation : number;
    const directives = [...waiting, ...plan.directives.map((directive) => ({ ...directive, number }))];
    edit.set('deployment', name, { ...deployment, ...plan.changes, generation, directives });
    for (const old of catalog.names('order'))
      if (world.now() - catalog.get('order', old)!.givenAt > ANSWER_KEPT_MS) edit.delete('order', old);
    edit.set('order', id, { deployment: deployment.id, number, givenAt: world.now(), answer: plan.answer });
  });
}

/** Shards ignore a directive or generation whose number they have passed, and a restored catalog would give such numbers. */
async function passVersion(catalog: Catalog, version: number): Promise<void> {
  while (catalog.version < version) await catalog.update((edit) => edit.delete('order', 'none'));
}

async function askTwins({ catalog }: Cluster, deployment: DeploymentEntry, ask: Ask): Promise<Twin[][]> {
  const shards = [...deployment.shards.keys()];
  const nodes = catalog.all('node');
  const reports = await answersBy([...new Set(shards.flatMap((shard) => nodesOfShard(deployment, shard, nodes)))], ask);
  return shards.map((shard) => twinsOf(catalog, deployment, shard, reports));
}

function appliedByAll(twins: readonly Twin[][]): number {
  return Math.min(...twins.map(directiveOf));
}

/** Then strikes the directives off, since every node keeps a copy of them. */
async function waitUntilApplied(cluster: Cluster, id: string, number: number, ask: Ask): Promise<boolean> {
  const { catalog, world, lifetime } = cluster;
  const current = (): DeploymentEntry | undefined => catalog.all('deployment').find((one) => one.id === id);
  const isListed = (): boolean => current()?.directives?.some((one) => one.number === number) ?? false;
  for (let looks = 1, deadline = world.elapsed() + APPLY_MS_MAX; isListed(); looks++) {
    const deployment = current()!;
    if (!isActive(catalog, deployment) || world.elapsed() > deadline || lifetime.ended) return false;
    const applied = appliedByAll(await askTwins(cluster, deployment, ask));
    if (applied >= number) {
      await catalog.update((edit) => {
        const latest = current()!;
        const directives = latest?.directives?.filter((one) => one.number > applied);
        if (isListed()) edit.set('deployment', latest.name, { ...latest, directives });
      });
      return true;
    }
    await sleep(world, backoffMs(world, looks, 5, 250), lifetime);
  }
  return true;
}
