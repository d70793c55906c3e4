import { Command } from 'commander';
import { catchBySimulator, catchByStories } from './catch-mutation.js';
import { MUTATIONS } from './mutations.js';

const command = new Command('npm run sim:traps --')
  .description('Takes rules out of the shipped code, one at a time, and shows that the tests notice.')
  .argument('[pattern]', 'only the traps whose name matches', '')
  .option('--stories', 'try the stories in test/traps, not the simulator')
  .parse();
const { stories } = command.opts();
const pattern = new RegExp(command.processedArgs[0], 'i');

const chosen = MUTATIONS.filter(
  (one) => pattern.test(one.name) && (stories ? one.stories.length > 0 : !one.storiesOnly),
);
if (chosen.length === 0) command.error('No trap has such a name.');
for (const mutation of chosen) {
  const { caught, detail } = await (stories ? catchByStories : catchBySimulator)(mutation);
  console.log(`${caught ? 'caught' : 'MISSED'}  ${mutation.name}\n        ${detail}`);
  if (!caught) process.exitCode = 1;
}
