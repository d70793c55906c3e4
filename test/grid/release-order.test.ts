import { expect, test } from 'vitest';
import { Lifetime } from '../../packages/protocol/lifetime.js';
import { waitForOlderStores } from '../../services/shared/release-order.js';

const runner = { id: 'runner-1', service: 'handler-runner', release: '0.10.0' };
const twin = { id: 'runner-2', service: 'handler-runner' };
const store = (release?: string, more = {}) => ({
  id: 'queue-1',
  service: 'queue-service',
  backend: 'b',
  release,
  ...more,
});

/** Gives the seconds that `own` waits, while the nodes are as `nodesAt` says. */
async function secondsWaited(own, nodesAt: (seconds: number) => object[]) {
  let ms = 0;
  const after = (delayMs: number, run: () => void) => {
    ms += delayMs;
    queueMicrotask(run);
    return () => {};
  };
  const cluster = {
    catalog: { all: () => nodesAt(ms / 1_000) },
    world: { elapsed: () => ms, after },
    lifetime: new Lifetime(),
  };
  await waitForOlderStores(
    cluster as never,
    own,
    async (node) => !('gone' in node),
    () => {},
  );
  return ms / 1_000;
}

test.for([
  ['until an older store is upgraded', 7, runner, (at) => [twin, store(at < 7 ? '0.9.0' : '0.10.0')]],
  ['for one from before releases were listed', 2, runner, (at) => [twin, store(at < 2 ? undefined : '0.10.0')]],
  ['only so long', 181, runner, () => [twin, store('0.9.0')]],
  ['until its twin goes', 3, runner, (at) => [runner, at < 3 ? twin : { ...twin, gone: true }, store('0.9.0')]],
  ['not for a newer store', 0, runner, () => [twin, store('0.11.0')]],
  ['not for a store that has gone', 0, runner, () => [twin, store('0.9.0', { gone: true })]],
  ['not if it is a store itself', 0, store('0.10.0', { id: 'queue-2' }), () => [store('0.9.0')]],
] as const)('a new node waits %s', async ([, seconds, own, nodesAt]) => {
  expect(await secondsWaited(own, nodesAt)).toBe(seconds);
});
