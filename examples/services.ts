// A service for each kind of placement. Run it with `deadheat up --runners 3 THIS_FILE`, and see docs/services.md.
import { setInterval } from 'node:timers/promises';
import { defineHandler, defineQueue, defineService } from 'deadheat';

const RELEASE = 1;

const sales = defineQueue<number>('sales', { partitions: 4 });

export const revenue = defineHandler({
  name: 'revenue',
  inputs: [sales],
  state: () => ({ cents: 0 }),
  handle({ value }, ctx) {
    ctx.state.cents += value;
  },
});

/** A singleton: one in the cluster. It makes a sale each second. */
export const till = defineService({
  name: 'till',
  placement: { total: 1 },
  start: ({ node, epoch }) => ({ where: () => ({ node, epoch }) }),
  async run({ client, signal }) {
    for await (const _ of setInterval(1_000, undefined, { signal })) {
      // The key makes one sale of it, even if a cut-off predecessor is still running.
      const idempotencyKey = `sale ${Math.floor(Date.now() / 1_000)}`;
      await client.append(sales, { key: 'shop', value: 250 }, { idempotencyKey });
    }
  },
});

/** One on every runner. */
export const probe = defineService({
  name: 'probe',
  placement: { perNode: 1 },
  start: ({ node }) => ({ memory: () => ({ node, bytes: process.memoryUsage.rss() }) }),
});

/** Four, spread evenly, and never more than two on a runner. Change RELEASE and deploy again to upgrade it. */
export const greeter = defineService({
  name: 'greeter',
  placement: { total: 4, perNode: 2 },
  start: ({ node }) => ({ hello: (name: string) => `hello ${name}, from release ${RELEASE} on ${node}` }),
});

/** Beside the shard that has the key 'shop', whose state it reads without leaving the node. */
export const dashboard = defineService({
  name: 'dashboard',
  placement: { affinity: { handler: revenue, key: 'shop' } },
  start: (ctx) => ({ cents: async () => (await ctx.state<{ cents: number }>())?.cents ?? 0 }),
});
