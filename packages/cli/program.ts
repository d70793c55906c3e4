import { Command } from 'commander';
import { VERSION } from '../runtime/package-files.js';
import { addCall } from './commands/call.js';
import { addConsole } from './commands/console.js';
import { addConsume } from './commands/consume.js';
import { addDeploy } from './commands/deploy.js';
import { addGroup } from './commands/group.js';
import { addInit } from './commands/init.js';
import { addBackend, addMove } from './commands/move.js';
import { addProduce } from './commands/produce.js';
import { addQueue } from './commands/queue.js';
import { addRepair } from './commands/repair.js';
import { addServe } from './commands/serve.js';
import { addState } from './commands/state.js';
import { addStatus } from './commands/status.js';
import { addToken } from './commands/token.js';
import { addUp } from './commands/up.js';
import { addVersions } from './commands/versions.js';
import { addExamples } from './examples.js';
import { addHelmHooks } from './helm/command.js';
import { reportUsage, wantsJson } from './pairs.js';

const COMMANDS = {
  'Running a cluster:': [addInit, addUp, addServe, addStatus, addConsole, addMove, addBackend, addToken],
  'Deployments:': [addDeploy, addVersions, addRepair, addState, addCall],
  'Records:': [addProduce, addConsume, addQueue, addGroup],
};

/** Each command loads the client or a service only when it runs, which keeps every start quick. */
export function buildProgram(): Command {
  const program = new Command('deadheat')
    .description('Exactly-once stream processing that never pauses to fail over.')
    .version(VERSION)
    .option('--json', 'machine-readable output')
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name() })
    .configureOutput({ outputError: (text) => reportUsage(text.replace(/^error: /, '').trimEnd()) })
    .showHelpAfterError(!wantsJson() && '(add --help for usage)')
    .addHelpText(
      'after',
      "\nCommands find the cluster through DEADHEAT_URL and DEADHEAT_TOKEN, or beside the data folder of 'up'.",
    )
    .exitOverride();
  for (const [heading, adders] of Object.entries(COMMANDS)) {
    program.commandsGroup(heading);
    for (const add of adders) add(program);
  }
  addExamples(program);
  addHelmHooks(program);
  return program;
}
