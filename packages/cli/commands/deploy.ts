import type { Command } from 'commander';
import type { DeployResponse } from '../../protocol/generated/deadheat/v1/grid.js';
import { withClient } from '../connect.js';
import { show } from '../output.js';

export function describeDeployment({ createdQueues, deployments, notes }: DeployResponse): string {
  const lines = [
    ...createdQueues.map((name) => `Created queue ${name}`),
    ...deployments.map(({ kind, name, changed }) =>
      changed ? `Deployed ${kind} ${name}` : `No change to ${kind} ${name}`,
    ),
    ...notes,
  ];
  return lines.join('\n') || 'No change';
}

export function addDeploy(program: Command): void {
  program
    .command('deploy')
    .description('deploy all that a module exports, and create the queues that it names')
    .argument('<module>', 'a TypeScript or JavaScript file')
    .action((module: string) =>
      withClient(async (client) => show(program.opts().json, await client.deploy(module), describeDeployment)),
    );

  program
    .command('undeploy')
    .description('stop a handler or sink; deploying it again carries on where it stopped')
    .argument('<name>')
    .option('--purge', 'also delete its state and positions')
    .action((name: string, { purge = false }: { purge?: boolean }) =>
      withClient(async (client) => {
        await client.undeploy(name, { purge });
        await show(
          program.opts().json,
          { name, purged: purge },
          () => `Undeployed ${name}. Its state and positions are ${purge ? 'deleted' : 'kept'}.`,
        );
      }),
    );
}
