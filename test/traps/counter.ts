import type { Definition } from '../../packages/grid/manifest.js';
import { defineHandler, type HandlerOptions } from '../../packages/sdk/handler.js';
import type { AnyQueue, QueueOptions } from '../../packages/sdk/queue.js';
import { install } from '../sim/world/deployment.js';
import type { Stage } from './stage.js';

type Options = Partial<HandlerOptions<AnyQueue, AnyQueue, { count: number }>>;

/** Two queues, and between them a handler that numbers each key's values: 'a' and 'b' become 'a1' and 'b2'. */
export async function counterModule(stage: Stage, queueOptions?: QueueOptions) {
  const [input, output] = [await stage.queue('input', queueOptions), await stage.queue('output')];
  const handler = (options: Options = {}, first?: () => unknown) =>
    defineHandler({
      name: 'counter',
      inputs: [input.definition],
      outputs: [output.definition],
      backend: 'other',
      state: () => ({ count: 0 }),
      async handle({ value }, ctx) {
        await first?.();
        ctx.emit(output.definition, `${value}${++ctx.state.count}`);
      },
      ...options,
    }) as Definition;
  return { input, output, handler };
}

/** The same, ready to run without the grid. */
export async function counter(stage: Stage, queueOptions?: QueueOptions) {
  const module = await counterModule(stage, queueOptions);
  const deployment = await install(stage, module.handler());
  const start = (name: string, definition = module.handler(), generation = 1) =>
    stage.replica(name, definition, { ...deployment, generation });
  return { ...module, start, register: { kind: 'state', backend: 'other', id: 'counter.0' } };
}
