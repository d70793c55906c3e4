// Only ever compiled, by calls.test.ts.
import { connect, defineService } from '../../../packages/client/public.js';

const greeter = defineService({
  name: 'greeter',
  start: async ({ client }) => ({ hello: (name: string) => name, queues: () => client.listQueues(), limit: 3 }),
});
const proxy = (await connect()).service(greeter, { timeout: '2s' });

proxy.hello('Ada') satisfies Promise<string>;
proxy.queues() satisfies Promise<string[]>;
// @ts-expect-error The result has its own type.
proxy.hello('Ada') satisfies Promise<number>;
// @ts-expect-error So do the parameters.
proxy.hello(1);
// @ts-expect-error Only functions are methods.
proxy.limit;
