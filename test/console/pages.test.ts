import { setTimeout as sleep } from 'node:timers/promises';
import type { Browser, Locator, Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { consoleLink, makePass } from '../../packages/runtime/console-pass.js';
import { startCluster, type TestCluster, writeModule } from '../support/cluster.js';
import { findProgram } from '../support/programs.js';
import { launchBrowser } from './browser.js';

const JOB = `import { defineEffect, defineHandler, defineQueue } from 'deadheat';

const clicks = defineQueue('clicks', { partitions: 2 });
const counts = defineQueue('counts');
const orders = defineQueue('orders');

export const count = defineHandler({
  name: 'count', inputs: [clicks], outputs: [counts], state: () => ({ seen: 0 }),
  handle(record, ctx) {
    ctx.state.seen++;
    ctx.emit(counts, ctx.state.seen);
  },
});
export const notify = defineEffect({ name: 'notify', input: counts, run() {} });
export const picky = defineHandler({
  name: 'picky', inputs: [orders],
  handle: function refuseOrder(record) { throw new Error('No such product: ' + record.value.product); },
});
`;
const greeter = (start: string) => `import { defineService } from 'deadheat';
export const greeter = defineService({ name: 'greeter', placement: { total: 1 }, start: () => ${start} });`;
const MARKUP = '<img src=x onerror=alert(1)>';

const chromium = await findProgram('chromium');

describe.runIf(chromium)('the console, in Chromium', () => {
  let cluster: TestCluster;
  let browser: Browser;
  let page: Page;
  let traffic: Promise<void> | undefined;
  let flowing = true;
  /** Script errors, and all that the content security policy refused. */
  const faults: string[] = [];
  const requested: string[] = [];

  const card = (name: string) => page.getByRole('region', { name, exact: true });
  const shows = (locator: Locator, text: string | RegExp) => expect.poll(() => locator.innerText()).toMatch(text);
  const cells = (within: Locator, column: number) => within.locator(`td:nth-child(${column})`).allInnerTexts();
  const press = (name: string) => page.getByRole('button', { name, exact: true }).press('Enter');
  const open = (place: string) => page.goto(`${cluster.local.url}/#/${place}`);
  const http = (method: string, path: string, bearer: string, body?: string) =>
    fetch(cluster.local.url + path, { method, body, headers: { authorization: `Bearer ${bearer}` } });

  beforeAll(async () => {
    [cluster, browser] = await Promise.all([startCluster({ restartAfterMs: 600_000 }), launchBrowser(chromium!)]);
    page = await browser.newPage({ colorScheme: 'dark', reducedMotion: 'reduce' });
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => /Policy|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on('request', (request) => requested.push(request.url()));
  });
  afterEach(() => expect(faults).toEqual([]));
  afterAll(async () => {
    flowing = false;
    await traffic;
    await Promise.all([browser?.close(), cluster?.stop()]);
  });

  test('a pass reads until it expires, and can neither write nor renew itself', async () => {
    const { token } = cluster.local;
    const pass = makePass(token, Date.now() + 60_000);
    const attempts = [
      http('GET', '/v1/status', pass),
      http('GET', '/v1/status', makePass(token, Date.now() - 1)),
      http('GET', '/v1/status', makePass('another token', Date.now() + 60_000)),
      http('GET', '/v1/status', pass.replace(/^\w+/, (Date.now() + 1e9).toString(36))),
      http('POST', '/v1/queues/clicks/records', pass, '{"records":[{"value":1}]}'),
      http('POST', '/console/pass', pass),
    ];
    expect((await Promise.all(attempts)).map(({ status }) => status)).toEqual([200, 401, 401, 401, 401, 401]);
  });

  test('the gateway serves only its own files, under a strict policy', async () => {
    const { headers } = await fetch(cluster.local.url);
    expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(headers.get('referrer-policy')).toBe('no-referrer');
    expect((await fetch(`${cluster.local.url}/console/..%2F..%2Fpackage.json`)).status).toBe(404);
  });

  test('an expired link asks for the token, which signs in and is not kept', async () => {
    await page.goto(`${cluster.local.url}/#pass=${makePass(cluster.local.token, 1)}`);
    await shows(page.getByRole('alert'), 'has expired');
    await page.getByLabel('a token').fill('wrong');
    await press('Sign in');
    await shows(page.getByRole('alert'), 'not a token of this cluster');
    await page.getByLabel('a token').fill(cluster.local.token);
    await press('Sign in');
    await shows(page.getByRole('main'), 'Nothing is deployed');
    expect(JSON.stringify(await page.context().storageState())).not.toContain(cluster.local.token);
    await press('Sign out');
    await shows(page.getByRole('heading'), 'Sign in');
  });

  test('a link signs in and leaves the address bar, and an empty cluster says what to do', async () => {
    await page.goto(`${consoleLink(cluster.local.url, cluster.local.token)}&to=/race`);
    await shows(page.getByRole('main'), 'Nothing is racing');
    expect(page.url()).toBe(`${cluster.local.url}/#/race`);
    for (const [name, text] of Object.entries({ Queues: 'There are no queues', State: 'No handler is deployed' })) {
      await page.getByRole('link', { name }).press('Enter');
      await shows(page.getByRole('main'), text);
    }
    await open('queues/absent');
    await shows(page.getByRole('alert'), 'absent');
    await open('queues/a;b/../absent');
    await shows(page.getByRole('main'), 'There is no such page');
  });

  test('the theme follows the system until one is chosen', async () => {
    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
    expect(await background()).toBe('rgb(12, 13, 16)');
    await press('Light');
    await page.reload();
    expect(await background()).toBe('rgb(246, 246, 247)');
  });

  test('the pipeline draws what is deployed, from left to right, with rates', async () => {
    await cluster.deploy(JOB);
    traffic = (async () => {
      for (let sent = 0; flowing; sent++, await sleep(20))
        await cluster.client.append('clicks', { key: `user-${sent % 30}`, value: sent });
    })();
    await open('');
    const boxes = ['clicks', 'count', 'counts', 'notify'].map((name) => card('Flow').getByTitle(name, { exact: true }));
    for (const box of boxes) await shows(box.locator('.rate'), /^[1-9]/);
    const lefts = await Promise.all(boxes.map(async (box) => (await box.boundingBox())!.x));
    expect(lefts).toEqual([...new Set(lefts)].sort((a, b) => a - b));
    await shows(boxes[1]!, /2 shards\s+lag \d/);
  });

  test('a queue is followed, and paused', async () => {
    await card('Flow').getByTitle('counts').press('Enter');
    await shows(card('Records'), 'Offset');
    const newest = async () => Number((await cells(card('Records'), 1))[0]!.replaceAll(',', ''));
    const first = await newest();
    await expect.poll(newest).toBeGreaterThan(first);
    await press('Pause');
    await shows(card('Records'), 'from offset');
  });

  test('keys and values are shown as they were written', async () => {
    await cluster.client.createQueue('odd');
    const records = [
      `{"key":${JSON.stringify(MARKUP)},"value":{"__proto__":"<b>bold</b>","id":1152921504606847000,"zero":-0}}`,
      `{"key":"","value":"${'long '.repeat(150_000)}end"}`,
    ];
    const appended = await http('POST', '/v1/queues/odd/records', cluster.local.token, `{"records":[${records}]}`);
    expect(appended.status).toBe(200);
    await open('queues/odd?from=0');
    await shows(card('Records'), '{"__proto__":"<b>bold</b>","id":1152921504606847000,"zero":-0}');
    expect((await cells(card('Records'), 3))[0]).toBe(MARKUP);

    await open('queues/odd?from=1');
    await expect.poll(() => cells(card('Records'), 3)).toEqual(['""']);
    await press('1');
    await press('Show all 750,005 characters');
    await expect.poll(async () => (await page.locator('dialog pre').textContent())!.slice(-9)).toBe('long end"');
    await page.keyboard.press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
  });

  test('a compacted queue shows its segments, holes and tombstones', async () => {
    await cluster.client.createQueue('prices', { cleanup: 'compact', segmentRecords: 4 });
    for (const [index, key] of [...'abbbbcde'].entries()) await cluster.client.append('prices', { key, value: index });
    await cluster.client.append('prices', { key: 'a', value: null });
    await cluster.client.append('prices', { key: 'f', value: 9 });
    await cluster.client.cleanQueue('prices');
    await open('queues/prices?from=0');
    await shows(card('Records'), /1–3\s+Hole: 3 offsets without a record.*Tombstone/s);
    await press('Segments');
    await expect.poll(() => cells(card('Tombstones'), 2)).toEqual(['a']);
    const holes = (await cells(card('Segments'), 5)).map(Number);
    expect(holes.reduce((sum, count) => sum + count)).toBe(3);
  });

  test('256 partitions are paged, and sorted by size', async () => {
    await cluster.client.createQueue('wide', { partitions: 256 });
    await cluster.client.pushAt('wide', { partition: 200, offset: 0 }, { value: 1 });
    await open('queues/wide?tab=partitions');
    await shows(card('Partitions'), '1–25 of 256');
    await press('Next page');
    await expect.poll(async () => (await cells(card('Partitions'), 1))[0]).toBe('25');
    await press('Size');
    await expect.poll(async () => (await cells(card('Partitions'), 1))[0]).toBe('200');
    // So many partitions make the console ask less often, which would slow the other tests.
    await cluster.client.deleteQueue('wide', { confirm: true });
    await page.reload();
  });

  test('state is paged, and found by key', async () => {
    await cluster.client.append('clicks', { key: MARKUP, value: 1 });
    await expect.poll(() => cluster.client.states('count')).toHaveLength(31);
    await open('state/count');
    const keys: string[] = [];
    for (const number of [1, 2, 3]) {
      await shows(card('Keys'), `Page ${number}`);
      keys.push(...(await cells(card('Keys'), 1)));
      await press('Next page');
    }
    expect([keys.length, new Set(keys).size]).toEqual([31, 31]);
    await card('Keys').getByRole('searchbox').fill(MARKUP);
    await page.keyboard.press('Enter');
    await press(MARKUP);
    await shows(page.getByRole('dialog'), '"seen": 1');
    await page.keyboard.press('Escape');
  });

  test('a register is found by key, and no digit that the gateway sends is lost', async () => {
    const find = async (key: string) => {
      await card('Registers').getByRole('searchbox').fill(key);
      await page.keyboard.press('Enter');
    };
    await cluster.client.compareAndSwap('a/b?c', 0, { leader: 'east' });
    await find('a/b?c');
    await shows(card('Registers'), '"leader": "east"');
    // Deadheat refuses such a number as JSON, but a register takes any bytes over gRPC.
    const body = '[9007199254740993,1.10]';
    await page.route('**/v1/state/large', (route) => route.fulfill({ contentType: 'application/json', body }));
    await find('large');
    await shows(card('Registers'), /9007199254740993,\s+1\.10/);
  });

  test('a blocked shard leads from the pipeline to its record and stack, and shows on its nodes', async () => {
    await cluster.client.append('orders', { key: 'order-7', value: { product: MARKUP } });
    await open('');
    await page.getByRole('link', { name: 'picky is blocked in 1 shard' }).press('Enter');
    const why = card('Why it is blocked');
    await shows(why, `No such product: ${MARKUP}`);
    await shows(why, /orders, partition 0, offset 0.*order-7.*at .*refuseOrder/s);
    await open('nodes');
    await shows(card('Errors on runner-1'), 'picky is blocked');
    await shows(card('All nodes'), /runner-2.*count v1/s);
  });

  test('deployments show their versions, and a failed one shows its error', async () => {
    const deploy = (start: string) => cluster.client.deploy(writeModule(greeter(start), 'greeter.ts'));
    await deploy('({ hello: () => 1 })');
    await deploy('({ hello: () => 2 })');
    await expect(deploy("JSON.parse('nonsense')")).rejects.toThrow();
    await open('deployments');
    await shows(card('Failed deployments'), /runner-\d.*nonsense/s);
    await page.getByTitle('greeter').press('Enter');
    await shows(card('Versions'), /v2\s+Current.*v1/s);
    await shows(card('Instances'), /runner-\d\s+Ready/);
  });

  test('a token with a prefix sees only its own on every page, until it is revoked', async () => {
    const wish = JSON.stringify({ name: 'counter', role: 'read', prefixes: ['count'] });
    const issued = await http('POST', '/v1/tokens', cluster.local.token, wish);
    await press('Sign out');
    await page.getByLabel('a token').fill(((await issued.json()) as { token: string }).token);
    await press('Sign in');
    const places = { '': 'counts', queues: 'counts', deployments: 'count', nodes: 'count v1', 'race/count': 'Racing' };
    for (const [place, text] of Object.entries(places)) {
      await open(place);
      await shows(page.getByRole('main'), text);
      expect(await page.locator('body').innerText(), place).not.toMatch(/clicks|orders|picky|notify|greeter/);
    }
    await http('DELETE', '/v1/tokens/counter', cluster.local.token);
    await shows(page.getByRole('alert'), 'revoked');
    await page.getByLabel('a token').fill(cluster.local.token);
    await press('Sign in');
    await shows(page.getByRole('main'), 'Racing');
  });

  test('the race pauses, and a step opens to both attempts and one winner', async () => {
    await open('race/count');
    await shows(card('Latest step'), 'runner-');
    await press('Pause');
    const outcomes = async () => {
      await press('Earlier step');
      return (await card('Step details').locator('.badge').allInnerTexts()).sort();
    };
    await expect.poll(outcomes).toEqual(['Lost', 'Won']);
    await shows(card('Step details'), /compute [\d.]+ ms\s+swap [\d.]+ ms/);

    const drawing = () => page.locator('.strip svg').innerHTML();
    const polls = (path: string) => requested.filter((url) => url.includes(path)).length;
    const [before, racePolls, statusPolls] = [await drawing(), polls('/race'), polls('/status')];
    await expect.poll(() => polls('/status')).toBeGreaterThan(statusPolls + 1);
    expect([await drawing(), polls('/race')]).toEqual([before, racePolls]);
    await press('Resume');
  });

  test("when a runner is killed its lane stops, and the other's wins and the output go on", async () => {
    const label = (name: string) => page.getByRole('listitem', { name, exact: true });
    await shows(label('runner-1'), 'Racing');
    cluster.signal('runner-1', 'SIGKILL');
    await shows(label('runner-1'), 'Stopped');
    await shows(label('runner-2'), 'Racing');

    /** How far to the right of the moment of death each part is drawn. */
    const reach = () =>
      page.evaluate(() => {
        const box = (selector: string) =>
          [...document.querySelectorAll<SVGGraphicsElement>(selector)].at(-1)?.getBBox();
        const death = box('[data-lane=runner-1] .outage')?.x ?? Infinity;
        const past = (selector: string) => box(selector)!.x + box(selector)!.width - death;
        return {
          dead: Math.max(past('[data-lane=runner-1] .won'), past('[data-lane=runner-1] .lost')),
          alive: Math.min(past('[data-lane=runner-2] .won'), past('.output')),
        };
      });
    await expect.poll(async () => (await reach()).alive).toBeGreaterThan(60);
    expect((await reach()).dead).toBeLessThan(10);
  });

  test('without its gateway it says so, and keeps what it last knew', async () => {
    await open('nodes');
    await shows(card('All nodes'), 'runner-2');
    cluster.signal((await cluster.client.status()).nodes.find(({ service }) => service === 'gateway')!.id, 'SIGKILL');
    await shows(page.getByRole('alert'), 'The gateway is not answering');
    await shows(card('All nodes'), 'runner-2');
  });

  test('it asked nobody but the gateway, and no address held a secret', () => {
    expect([...new Set(requested.map((url) => new URL(url).origin))]).toEqual([cluster.local.url]);
    expect(requested.filter((url) => url.includes(cluster.local.token) || url.includes('pass='))).toEqual([]);
  });
});
