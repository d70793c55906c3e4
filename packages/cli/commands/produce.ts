import type { Command } from 'commander';
import { plural } from '../../protocol/text.js';
import { withClient } from '../connect.js';
import { show } from '../output.js';
import { wrongUsage } from '../pairs.js';
import type { LineMeaning } from '../produce/line-record.js';

export function addProduce(program: Command): void {
  program
    .command('produce')
    .description('append JSON Lines to a queue, a value a line')
    .argument('<queue>')
    .argument('[file]', 'standard input without it')
    .option('--key <field>', "the field that holds each record's key")
    .option('--timestamp <field>', "the field that holds each record's time, in epoch milliseconds")
    .option('--records', 'each line is a whole record as `consume` prints it, so a null value is a tombstone')
    .action((queue: string, file: string | undefined, meaning: LineMeaning) => {
      if (meaning.records && (meaning.key ?? meaning.timestamp))
        throw wrongUsage('with --records, each line has its own key and timestamp.');
      return withClient(async (_, { cluster }) => {
        const { produce } = await import('../produce/produce.js');
        const records = await produce(cluster, queue, file === '-' ? undefined : file, meaning);
        await show(
          program.opts().json,
          { queue, records },
          () => `Stored ${plural(records, 'record')} in queue ${queue}`,
        );
      });
    });
}
