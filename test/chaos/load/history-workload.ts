import type { Client } from '../../../packages/client/public.js';
import { checkLinearizable } from '../checkers/linearizability.js';
import { type History, QueueHistory, RegisterHistory } from './histories.js';
import type { PlainApi } from './plain-api.js';
import type { Workload } from './workload.js';

/** Plain gRPC callers that race on a queue in each store, and on a register. */
export async function historyWorkload(client: Client, doors: readonly PlainApi[]): Promise<Workload> {
  const histories: History[] = [new RegisterHistory('history-register')];
  for (const backend of ['default', 'etcd', 'disk']) {
    await client.createQueue(`history-${backend}`, { backend });
    histories.push(new QueueHistory(`history-${backend}`));
  }

  return {
    run: (stop) => Promise.all(histories.map((history) => history.record(doors, stop))),

    async judge(api) {
      for (const history of histories) await history.readBack(api);
      return {
        facts: histories.map(({ name, operations }) => {
          const answers = operations.flatMap((operation) => (operation.kind === 'write' ? [operation.answer] : []));
          const unknown = answers.filter((answer) => answer === 'unknown').length;
          const stored = answers.filter((answer) => answer !== 'unknown' && 'slot' in answer).length;
          const writes = `${stored} writes stored, ${answers.length - stored - unknown} beaten, ${unknown} in doubt`;
          return `${name}: ${operations.length - answers.length} reads, ${writes}`;
        }),
        violations: histories.flatMap(({ name, operations }) => checkLinearizable(name, operations)),
      };
    },
  };
}
