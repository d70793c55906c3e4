import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { dice, type Score } from '../../../examples/two-phase-handler/dice.js';
import type { Progress } from '../../../examples/two-phase-handler/handler.js';
import type { Client } from '../../../packages/client/public.js';
import { checkDice } from '../checkers/dice.js';
import type { Sent } from '../checkers/ledger.js';
import { untilAnswered } from './failures.js';
import type { PlainApi } from './plain-api.js';
import { produceWithKeys } from './producers.js';
import type { Workload } from './workload.js';

/** Input for the racing copies of the two-phase example, and a second writer whose records equal theirs. */
export async function diceWorkload(client: Client): Promise<Workload> {
  await client.createQueue(dice.input, { backend: 'default' });
  await client.createQueue('dice-scores', { backend: 'disk' });
  await client.createQueue('dice-bell', { backend: 'etcd' });
  const sent: Sent[] = [];
  let rivalRings = 0;

  async function ringTheSameBell(stop: AbortSignal) {
    for (; !stop.aborted; await sleep(200)) {
      const options = { idempotencyKey: randomUUID() };
      await untilAnswered(() => client.append('dice-bell', { value: 'ding' }, options));
      rivalRings++;
    }
  }
  const progressOf = async (api: PlainApi): Promise<Progress<number>> => (await api.getState(dice.name)).value;

  return {
    run: (stop) =>
      Promise.all([
        produceWithKeys({ name: 'player', client, queue: dice.input, ledger: sent, everyMs: 500 }, 1, stop),
        ringTheSameBell(stop),
      ]),

    async isDrained(api) {
      const { phase, inputOffset } = await progressOf(api);
      return phase === 'HANDLING' && inputOffset >= sent.length;
    },

    async judge(api) {
      const scores = (await api.readAll<Score>('dice-scores')).map(({ value }) => value);
      const violations = checkDice({
        sent,
        players: await api.readAll(dice.input),
        scores,
        total: (await progressOf(api)).state,
        rings: (await api.readAll('dice-bell')).length,
        rivalRings,
      });
      return {
        facts: [
          `${scores.length} inputs of the two-phase example, beside ${rivalRings} equal records of a second writer`,
        ],
        violations,
      };
    },
  };
}
