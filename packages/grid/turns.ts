import type { Catalog, CatalogEdit } from '../client/catalog.js';
import { holdNameOf } from '../client/catalog-entries.js';
import type { Cluster } from '../client/cluster.js';
import { arrivingDeployments } from '../client/deployments.js';
import { MINUTE_MS } from '../protocol/duration.js';
import { DeadheatError } from '../protocol/errors.js';

// Changes to one name take turns, in the catalog's order. Changes to others go ahead side by side.

const WAIT_MS = 2 * MINUTE_MS;

export function isRetiring(catalog: Catalog, name: string): boolean {
  const phase = catalog.get('deployment', name)?.phase;
  return phase === 'stopping' || phase === 'purging';
}

/** A handler also counts as changing while a service that is bound to it is on its way in. */
export function isChanging(catalog: Catalog, name: string): boolean {
  const deployment = catalog.get('deployment', name);
  const releasing = catalog
    .all('chore')
    .some((chore) => chore.task === 'release' && deployment && chore.hold === holdNameOf(deployment));
  const touches = arrivingDeployments(catalog).some(
    (one) => one.name === name || (deployment && one.placement?.affinity?.handler === deployment.id),
  );
  return touches || releasing || isRetiring(catalog, name);
}

/** Makes a change in a swap at which nothing contends with it. `done` recognises the change when the edit runs again. */
export async function inTurn(
  cluster: Cluster,
  turn: { contended(): boolean; done(): boolean },
  change: (edit: CatalogEdit) => void,
): Promise<void> {
  for (let made = false; !made; ) {
    await waitFor(cluster, 'An earlier change to the same name', () => turn.done() || !turn.contended());
    made = await cluster.catalog.update((edit) => {
      if (turn.done()) return true;
      if (turn.contended()) return false;
      change(edit);
      return true;
    });
  }
}

export async function waitFor({ catalog, world, lifetime }: Cluster, what: string, done: () => boolean): Promise<void> {
  for (const deadline = world.elapsed() + WAIT_MS; !done(); ) {
    lifetime.throwIfEnded();
    const afterMs = deadline - world.elapsed();
    if (afterMs <= 0)
      throw new DeadheatError('DEADLINE_EXCEEDED', `${what} is still under way. See why with \`deadheat status\`.`);
    await catalog.changes.wait(lifetime, { world, afterMs });
  }
}
