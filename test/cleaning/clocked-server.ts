import { LogServer } from '../../packages/log/log-server.js';
import { fromFailure } from '../../packages/protocol/errors.js';
import type { LogRef, LogRequest } from '../../packages/protocol/generated/deadheat/v1/log.js';
import type { Argument, Operation, Result } from '../../packages/protocol/operations.js';
import { realWorld } from '../../packages/runtime/world.js';
import { openStore } from '../../packages/store/open.js';
import type { StoreKind } from '../../packages/store/url.js';
import { freshStoreUrl } from '../support/stores.js';

/** A log server on a real store, whose clock stands still until the test moves it. Its cleaner is not started. */
export async function startClockedServer(kind: StoreKind) {
  const clock = { now: Date.UTC(2027, 0, 1) };
  const world = { ...realWorld, now: () => clock.now };
  const store = await openStore(await freshStoreUrl(kind), { namespace: 'queue', onProblem() {} });
  const server = new LogServer(world, store);
  const call = <Name extends Operation>(log: LogRef, name: Name, value: Argument<Name>) =>
    new Promise<Result<Name>>((resolve, reject) =>
      server.handle({ log, op: { $case: name, value } } as LogRequest, ({ result }) =>
        result!.$case === 'failure' ? reject(fromFailure(result!.value)) : resolve(result!.value as Result<Name>),
      ),
    );
  const stop = () => {
    server.cleaner.stop();
    return store.close();
  };
  return { clock, world, server, call, stop };
}

export type ClockedServer = Awaited<ReturnType<typeof startClockedServer>>;
