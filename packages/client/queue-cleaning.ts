import { isDeepStrictEqual } from 'node:util';
import { DeadheatError } from '../protocol/errors.js';
import type { Policy, Survey } from '../protocol/generated/deadheat/v1/log.js';
import type { CleanQueueResponse } from '../protocol/generated/deadheat/v1/queue.js';
import { plural } from '../protocol/text.js';
import { checkOptions } from '../sdk/options.js';
import { CLEANING_RULES, type CleaningOptions } from '../sdk/queue.js';
import type { Catalog } from './catalog.js';
import { partitionLogs, type QueueEntry } from './catalog-entries.js';
import { finishChore } from './chores.js';
import type { Cluster } from './cluster.js';
import { holderName } from './describe-queue.js';
import { usersOf } from './queue-admin.js';
import { changeSettings, policyOf, settingsOf } from './queue-settings.js';

const KEYS_NAMED_MAX = 20;

export async function cleanQueue(cluster: Cluster, name: string): Promise<CleanQueueResponse> {
  const passes = await Promise.all(
    partitionLogs(await cluster.queue(name)).map((log) => cluster.logs.call(log, 'clean', {})),
  );
  return {
    removedRecords: passes.reduce((sum, { records }) => sum + records, 0),
    removedBytes: passes.reduce((sum, { bytes }) => sum + bytes, 0),
    heldBy: [...new Set(passes.flatMap(({ heldBy }) => (heldBy === undefined ? [] : holderName(heldBy))))],
  };
}

export async function alterQueue(
  cluster: Cluster,
  name: string,
  options: CleaningOptions,
  confirmed: boolean,
): Promise<void> {
  const { catalog, world } = cluster;
  const chore = world.randomId();
  await catalog.catchUp();
  for (;;) {
    const queue = cluster.knownQueue(name);
    const settings = changeSettings(name, queue.settings, settingsOf(cleaningIn(queue, options)));
    if (isDeepStrictEqual(settings, queue.settings)) break;
    const altered = { ...queue, settings, revision: queue.revision + 1 };
    checkKeepsDeadLetters(catalog, altered);
    if (!confirmed) await refuseIfDestructive(cluster, queue, policyOf(altered));
    // If the queue changed meanwhile, the warning was about something else, so the loop starts over.
    await catalog.update((edit) => {
      if (!isDeepStrictEqual(catalog.get('queue', name), queue)) return;
      checkKeepsDeadLetters(catalog, altered);
      edit.set('queue', name, altered);
      edit.set('chore', chore, { task: 'configure', logs: partitionLogs(queue), policy: policyOf(altered) });
    });
  }
  await finishChore(cluster, chore);
}

/** A queue's whole definition may be given, as long as its partitions stay. */
export function cleaningIn(queue: QueueEntry, options: CleaningOptions & { partitions?: number }): CleaningOptions {
  const { partitions, ...cleaning } = options;
  checkOptions(`Queue ${queue.name}`, cleaning, CLEANING_RULES);
  if (partitions !== undefined && partitions !== queue.backends.length) throw partitionsAreFixed(queue);
  return cleaning;
}

function checkKeepsDeadLetters(catalog: Catalog, { name, settings }: QueueEntry): void {
  const owner = usersOf(catalog, name).find(({ deadLetter }) => deadLetter === name);
  if (!owner || !settings.cleanup.includes('compact')) return;
  throw new DeadheatError(
    'QUEUE_IN_USE',
    `Queue ${name} holds the dead letters of ${owner.kind} ${owner.name}, and compaction would drop some. Give it a retention instead.`,
  );
}

function partitionsAreFixed({ name, backends }: QueueEntry): DeadheatError {
  const reason = "Keys would move to other partitions, away from their earlier records and their handlers' state.";
  const remedy = 'Make a new queue, and copy the records with `deadheat consume OLD | deadheat produce NEW --records`.';
  return new DeadheatError(
    'INVALID_ARGUMENT',
    `Queue ${name} keeps its ${plural(backends.length, 'partition')}. ${reason} ${remedy}`,
  );
}

async function refuseIfDestructive({ logs }: Cluster, queue: QueueEntry, proposed: Policy): Promise<void> {
  const current = policyOf(queue);
  const tightens = (limit: 'retentionMs' | 'retentionBytes'): boolean =>
    (proposed[limit] ?? Infinity) < (current[limit] ?? Infinity);
  const compactsSooner = proposed.compact && (!current.compact || proposed.minLagMs < current.minLagMs);
  if (!tightens('retentionMs') && !tightens('retentionBytes') && !compactsSooner) return;

  const surveys: Survey[] = [];
  for (const log of partitionLogs(queue)) surveys.push(await logs.call(log, 'survey', { proposed }));
  const total = (count: 'doomedRecords' | 'vanishingKeyCount'): number =>
    surveys.reduce((sum, survey) => sum + survey[count], 0);
  const counted = surveys.every(({ keys }) => keys !== undefined);
  if (total('doomedRecords') === 0 && counted) return;

  const lines = [
    `This would remove ${counted ? '' : 'at least '}${plural(total('doomedRecords'), 'record')} from queue ${queue.name}.`,
  ];
  const named = surveys
    .flatMap(({ vanishingKeys }) => vanishingKeys)
    .sort()
    .slice(0, KEYS_NAMED_MAX);
  if (named.length > 0) {
    const more = total('vanishingKeyCount') > named.length ? ', …' : '';
    lines.push(
      `${plural(total('vanishingKeyCount'), 'key')} would vanish altogether: ${named.map((key) => JSON.stringify(key)).join(', ')}${more}.`,
    );
    lines.push('To keep the last record of every key, use compaction without a retention (--cleanup compact).');
  } else if (!counted) {
    lines.push('The keys are too many to tell which would vanish.');
  } else if (surveys.some(({ keys }) => keys! > 0)) {
    lines.push('No key would vanish.');
  }
  throw new DeadheatError(
    'CONFIRMATION_NEEDED',
    [...lines, 'To go ahead, confirm it (--yes on the command line).'].join('\n'),
  );
}
