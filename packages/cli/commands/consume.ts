import type { Command } from 'commander';
import type { ConsumeOptions } from '../../client/consume.js';
import { recordToJson, valueToJson } from '../../client/json-form.js';
import { writeJson } from '../../protocol/json-write.js';
import { plural } from '../../protocol/text.js';
import { withClient } from '../connect.js';
import { place, wholeNumber } from '../flags.js';
import { write, writeObject } from '../output.js';
import { stopSignal } from '../signals.js';

export function addConsume(program: Command): void {
  program
    .command('consume')
    .description("print a queue's records, a JSON line each")
    .argument('<queue>')
    .option('--follow', 'wait for new records until Ctrl-C')
    .option('--group <name>', 'share the partitions with this group, and go on from its position')
    .option('--partition <number>', 'only this one', wholeNumber(0))
    .option(
      '--from <place>',
      'earliest (the default), latest, an offset, or a time such as 2027-01-31T09:00:00Z',
      place,
    )
    .action((queue: string, options: ConsumeOptions) =>
      withClient(async (client) => {
        for await (const records of client.consumeBatches(queue, { ...options, signal: stopSignal() })) {
          await write(records.map((record) => `${writeJson(recordToJson(record), 'record', -1)}\n`).join(''));
        }
      }),
    );

  program
    .command('table')
    .description("print the last value of each of a queue's keys, as one JSON object")
    .argument('<queue>')
    .action((queue: string) =>
      withClient(async (client) => {
        const table = await client.table(queue);
        if (table.keyless > 0) console.error(`Left out: ${plural(table.keyless, 'record')} without a key.`);
        await writeObject([...table].map(([key, value]) => [key, valueToJson(value)]));
      }),
    );
}
