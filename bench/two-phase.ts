import { dial } from '../examples/two-phase-handler/api.js';
import { race } from '../examples/two-phase-handler/handler.js';
import type { Client } from '../packages/client/public.js';
import type { StoreKind } from '../packages/store/url.js';
import { writeModule } from '../test/support/cluster.js';
import { latencies, report } from './figures.js';
import { withCluster } from './rig.js';
import { now } from './workload.js';

const RECORDS = 600;

const COUNTER = `
  import { defineHandler, defineQueue } from 'deadheat';
  const output = defineQueue('engine-out');
  export const count = defineHandler({
    name: 'count',
    inputs: [defineQueue('engine-in')],
    outputs: [output],
    state: () => 0,
    handle: (_, ctx) => ctx.emit(output, ++ctx.state),
  });`;

/** One record at a time, so that each is one step. The first half warms up. */
async function timeSteps(client: Client, name: string) {
  const outputs = client.consume(`${name}-out`, { follow: true });
  const tookMs: number[] = [];
  for (let count = 1; count <= RECORDS; count++) {
    const startedAt = now();
    const [, { value: record }] = await Promise.all([client.append(`${name}-in`, { value: 0 }), outputs.next()]);
    if (record.value !== count) throw new Error(`Not exactly once: output ${count} is ${record.value}.`);
    tookMs.push(now() - startedAt);
  }
  await outputs.return(undefined);
  return latencies(tookMs.slice(RECORDS / 2));
}

/** The engine's one swap a step against the three of the two-phase example, with two copies of each racing. */
export async function twoPhase(store: StoreKind) {
  if (store !== 'embedded') return;
  await withCluster(store, {}, async ({ client, local }) => {
    await client.deploy(writeModule(COUNTER));
    report("a counter's step in the engine", await timeSteps(client, 'engine'));

    for (const queue of ['plain-in', 'plain-out']) await client.createQueue(queue);
    const { nodes } = await client.status();
    const addressOf = (service: string) => nodes.find((node) => node.service === service)!.address;
    const api = dial(local.token, addressOf('queue-service'), addressOf('state-service'));
    const handle = (count: number) => ({ state: count + 1, outbox: [{ queue: 'plain-out', values: [count + 1] }] });
    const stop = new AbortController();
    const copies = [1, 2].map(() =>
      race(api, { name: 'plain', input: 'plain-in', batch: 1, firstState: 0, handle }, stop.signal),
    );
    report('the same in the two-phase example', await timeSteps(client, 'plain'));
    stop.abort();
    await Promise.all(copies);
    api.close();
  });
}
