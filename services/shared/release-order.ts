import type { NodeEntry } from '../../packages/client/catalog-entries.js';
import type { Cluster } from '../../packages/client/cluster.js';
import { MINUTE_MS } from '../../packages/protocol/duration.js';
import { sleep } from '../../packages/protocol/lifetime.js';

const LOOK_EVERY_MS = 1_000;
/** An upgrade that has stalled must not leave a shard with one replica for good. */
const WAIT_MS_MAX = 3 * MINUTE_MS;

/**
 * A new release may write what an older queue-service or state-service refuses, so those are upgraded first. Kubernetes
 * restarts every service side by side, and this holds the others back. A node without a twin never waits: that would be a pause.
 */
export async function waitForOlderStores(
  { catalog, world, lifetime }: Pick<Cluster, 'catalog' | 'world' | 'lifetime'>,
  own: NodeEntry,
  answers: (node: NodeEntry) => Promise<boolean>,
  warn: (message: string) => void,
): Promise<void> {
  if (own.backend !== undefined) return;
  // The catalog keeps a node that has gone until another can take its place.
  const running = async (wanted: (node: NodeEntry) => boolean): Promise<string[]> => {
    const listed = catalog.all('node').filter(wanted);
    return (await Promise.all(listed.map(async (node) => ((await answers(node)) ? [node.id] : [])))).flat();
  };
  const deadline = world.elapsed() + WAIT_MS_MAX;
  for (let said = ''; !lifetime.ended; await sleep(world, LOOK_EVERY_MS, lifetime)) {
    const older = (await running((node) => node.backend !== undefined && isOlder(node, own))).join(', ');
    if (!older) return;
    const twins = await running(({ id, service }) => service === own.service && id !== own.id);
    if (twins.length === 0 || world.elapsed() > deadline) return warn(`Starting before ${older}. Upgrade those now.`);
    if (older !== said) warn(`Waiting for these to be upgraded to ${own.release} first: ${older}.`);
    said = older;
  }
}

function isOlder({ release = '0' }: NodeEntry, own: NodeEntry): boolean {
  return release.localeCompare(own.release!, 'en', { numeric: true }) < 0;
}
