import type { Command } from 'commander';
import type { Client } from '../../client/client.js';
import type { From } from '../../client/start-offset.js';
import { DeadheatError } from '../../protocol/errors.js';
import { withClient } from '../connect.js';
import { place, wholeNumber } from '../flags.js';
import { show, table } from '../output.js';

const QUEUE_FLAG = ['--queue <name>', 'needed when the group is new, or reads several queues'] as const;

export function addGroup(program: Command): void {
  const group = program.command('group').description('list, seek and delete consumer groups');

  group
    .command('list')
    .description('list the groups, with their members and lag')
    .argument('[queue]')
    .action((queue: string | undefined) =>
      withClient(async (client) =>
        show(program.opts().json, await client.listGroups(queue), (groups) => {
          const rows = groups.map(({ name, queue, members, lag, partitions }) => [
            name,
            queue,
            members,
            lag,
            partitions.map(({ offset }) => offset).join(' '),
          ]);
          return rows.length > 0 ? table(['GROUP', 'QUEUE', 'MEMBERS', 'LAG', 'OFFSETS'], rows) : 'No groups.';
        }),
      ),
    );

  group
    .command('seek')
    .description("set a group's position")
    .argument('<name>')
    .argument('<place>', 'earliest, latest, an offset, or a time such as 2027-01-31T09:00:00Z', place)
    .option(...QUEUE_FLAG)
    .option('--partition <number>', 'only this one', wholeNumber(0))
    .action((name: string, to: From, flags: { queue?: string; partition?: number }) =>
      withClient(async (client) => {
        const queue = flags.queue ?? (await queueOf(client, name));
        await client.seekGroup(queue, name, to, flags);
        const moved = (await client.listGroups(queue)).find((one) => one.name === name)!;
        await show(
          program.opts().json,
          moved,
          () => `Group ${name} is at ${moved.partitions.map(({ offset }) => offset).join(' ')} in queue ${queue}`,
        );
      }),
    );

  group
    .command('delete')
    .description("forget a group's positions, so that it no longer holds cleaning back")
    .argument('<name>')
    .option(...QUEUE_FLAG)
    .action((name: string, flags: { queue?: string }) =>
      withClient(async (client) => {
        const queue = flags.queue ?? (await queueOf(client, name));
        await client.deleteGroup(queue, name);
        await show(
          program.opts().json,
          { name, queue, deleted: true },
          () => `Deleted group ${name} of queue ${queue}`,
        );
      }),
    );
}

async function queueOf(client: Client, group: string): Promise<string> {
  const queues = (await client.listGroups()).filter(({ name }) => name === group).map(({ queue }) => queue);
  if (queues.length === 1) return queues[0]!;
  if (queues.length > 1)
    throw new DeadheatError(
      'INVALID_ARGUMENT',
      `Group ${group} reads ${queues.join(' and ')}. Say which with --queue.`,
    );
  throw new DeadheatError(
    'NOT_FOUND',
    `There is no group ${JSON.stringify(group)}. See \`deadheat group list\`, or add --queue to seek a new one.`,
  );
}
