import { hasCode } from '../protocol/errors.js';
import type { Cluster } from './cluster.js';
import { releaseHold } from './holds.js';

/** Does a chore and strikes it off. If this process dies first, a gateway does it. */
export async function finishChore({ catalog, logs }: Cluster, id: string): Promise<void> {
  const chore = catalog.get('chore', id);
  if (!chore) return;
  const undone = (): Promise<boolean> => catalog.catchUp().then(() => catalog.get('chore', id) !== undefined);
  await Promise.all(
    chore.logs.map(async (log) => {
      try {
        if (chore.task === 'delete') await logs.call(log, 'delete', {});
        else if (chore.task === 'configure') await logs.call(log, 'configure', chore.policy);
        else await releaseHold(logs, log, chore.hold, undone);
      } catch (error) {
        if (!hasCode(error, 'LOG_DELETED')) throw error;
      }
    }),
  );
  await catalog.update((edit) => catalog.get('chore', id) && edit.delete('chore', id));
}
