import { type Command, Option } from 'commander';
import { confirmationNeeded, describeFinding } from '../../client/order-text.js';
import type { From } from '../../client/start-offset.js';
import { plural } from '../../protocol/text.js';
import { withClient } from '../connect.js';
import { place, wholeNumber } from '../flags.js';
import { show, table } from '../output.js';
import { waitFor } from '../progress.js';
import { describeCulprit, describeTimer } from './blocked-description.js';

const NAME = ['<name>', 'a handler, sink or effect'] as const;
const SHARD = ['--shard <number>', 'only this one', wholeNumber(0)] as const;
const YES = ['--yes', 'go ahead; without it, this only says what would happen'] as const;

interface ResetFlags {
  to: From;
  shard?: number;
  queue?: string;
  keepState?: boolean;
  clearState?: boolean;
  yes?: boolean;
}

export function addRepair(program: Command): void {
  const json = (): boolean => program.opts().json;
  const report = (name: string, result: { applied: boolean }, done: string): Promise<void> =>
    show(json(), result, ({ applied }) =>
      applied
        ? done
        : `${done}\n\nNot every shard of ${name} is running. Each does this before it handles another record.`,
    );

  program
    .command('skip')
    .description('pass over the record that blocks a shard')
    .argument(...NAME)
    .option(...SHARD)
    // It repeats and reorders nothing, so it doesn't ask. Scripts may still treat these commands alike.
    .addOption(new Option('--yes').hideHelp())
    .action((name: string, { shard }: { shard?: number }) =>
      withClient(async (client) => {
        const result = await waitFor(`Skipping in ${name}`, client.skip(name, { shard }));
        const lines = [...result.skipped.map(describeCulprit), ...result.timers.map(describeTimer)];
        await report(name, result, lines.map((line) => `Skipped ${line}`).join('\n'));
      }),
    );

  program
    .command('redrive')
    .description('give a deployment its dead letters again')
    .argument(...NAME)
    .option(...YES)
    .action((name: string, { yes }: { yes?: boolean }) =>
      withClient(async (client) => {
        const result = await waitFor(`Redriving ${name}`, client.redrive(name, { confirm: yes }));
        if (result.records === 0) return show(json(), result, () => `${name} has no dead letters to redrive`);
        await report(name, result, `Gave ${plural(result.records, 'dead letter')} back to ${name}`);
      }),
    );

  program
    .command('recover')
    .description('say what a restored store has lost, and have a halted deployment go on')
    .argument(...NAME)
    .option(...YES)
    .action((name: string, { yes = false }: { yes?: boolean }) =>
      withClient(async (client) => {
        const result = await waitFor(`Checking ${name}`, client.recover(name, { confirm: yes, preview: !yes }));
        const found = result.findings.map(describeFinding).join('\n');
        if (found === '')
          return show(json(), result, () => `The stores of ${name} fit together, so there is nothing to recover`);
        if (yes) return report(name, result, `${found}\n\nRecovered ${name}`);
        await show(json(), result, () => `${found}\n`);
        throw confirmationNeeded(['Nothing has been changed.']);
      }),
    );

  program
    .command('reset')
    .description('move a deployment back or forward in its inputs')
    .argument(...NAME)
    .requiredOption('--to <place>', 'earliest, latest, an offset, or a time such as 2027-01-31T09:00:00Z', place)
    .option(...SHARD)
    .option('--queue <name>', 'only this input')
    .option('--keep-state', 'records that come again meet the present state')
    .addOption(new Option('--clear-state', 'start again from no state').conflicts('keepState'))
    .option(...YES)
    .action((name: string, { keepState, clearState, yes, ...where }: ResetFlags) =>
      withClient(async (client) => {
        const state = clearState ? 'clear' : keepState ? 'keep' : undefined;
        const result = await waitFor(`Resetting ${name}`, client.reset(name, { ...where, state, confirm: yes }));
        const rows = result.moves.map(({ queue, partition, from, to }) => [queue, partition, from, to]);
        const moves = rows.length > 0 ? `\n\n${table(['QUEUE', 'PARTITION', 'FROM', 'TO'], rows)}` : '';
        await report(name, result, `Reset ${name}${result.stateCleared ? ', and cleared its state' : ''}${moves}`);
      }),
    );
}
