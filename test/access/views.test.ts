import fc from 'fast-check';
import { expect, test } from 'vitest';
import { catalogPage } from '../../packages/api/access/log-views.js';
import type { Logs } from '../../packages/client/logs.js';
import { asText, encodeSwap, loadRegister } from '../../packages/client/register.js';
import { LogRef, Page } from '../../packages/protocol/generated/deadheat/v1/log.js';

const name = fc.string({ unit: fc.constantFrom('a', 'b', '.', '/'), minLength: 1, maxLength: 3 });
const key = fc.tuple(fc.constantFrom('queue', 'token', 'rollout', 'constructor'), name).map((parts) => parts.join('/'));
const swaps = fc.array(fc.array(fc.tuple(key, fc.option(fc.json())), { maxLength: 5 }), { minLength: 1 });

test("a token's catalog, after any swaps, is the whole one's version with just its own queues", async () => {
  const load = (page: Page) => loadRegister({ read: async () => page } as unknown as Logs, LogRef.create(), asText);
  const property = fc.asyncProperty(swaps, fc.array(name, { maxLength: 2 }), async (history, prefixes) => {
    const grant = { name: 'app', role: 'admin', prefixes } as const;
    const frames = history.map((changes, offset) => ({ offset, batch: encodeSwap(Buffer.of(offset), changes) }));
    const page = Page.create({ frames, end: frames.length, next: { offset: frames.length } });
    const whole = await load(page);
    const starts = prefixes.length > 0 ? prefixes : [''];
    const own = [...whole.changes].filter(([key]) => starts.some((prefix) => key.startsWith(`queue/${prefix}`)));
    const changes = new Map([...own, ['viewer/grant', JSON.stringify(grant)]]);
    expect(await load(catalogPage(grant, page))).toEqual({ ...whole, changes });
  });
  await fc.assert(property, { seed: 8, numRuns: 300 });
});
