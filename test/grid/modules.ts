// Pieces of modules, as source text. Their code may use the helpers that `Grid.module` supplies.
import type { Placement } from '../../packages/sdk/service.js';

export interface Who {
  node: string;
  epoch: number;
  release: number;
}

/** A service whose `who` says which instance answered. */
export function service(
  name: string,
  placement: Placement,
  { release = 1, start = '', methods = '', hooks = '' } = {},
) {
  return `export const ${name} = defineService({
  name: '${name}', placement: ${JSON.stringify(placement)}, ${hooks}
  async start(ctx) {
    const { node, epoch } = ctx;
    ${start}
    return { who: () => ({ node, epoch, release: ${release} }), ${methods} };
  },
});`;
}

/** For a service's `start`: it notes that it has begun, and waits until the test opens the gate `start`. */
export const GATED_START = "note('starting on ' + node); await until('start');";

/** A method that notes each time it runs, and answers when the test opens the gate `answer`. */
export const GATED_METHOD = "async wait() { note('waiting on ' + node); await until('answer'); return node; },";

/** A handler that counts each key's records in the queue `in`, and writes every new count to `out`. */
export function counter(name = 'count', { release = 1, partitions = 1, replicas = 2 } = {}) {
  return `export const ${name} = defineHandler({
  name: '${name}', replicas: ${replicas}, state: () => 0,
  inputs: [defineQueue('in', { partitions: ${partitions} })], outputs: [defineQueue('out')],
  handle: (_, ctx) => ctx.emit(defineQueue('out'), { count: ++ctx.state, release: ${release} }),
});`;
}

/** A sink that adds a row to the table `saved` for each record in the queue `in`. */
export function saver(name = 'save', { release = 1 } = {}) {
  return `export const ${name} = defineSink({
  name: '${name}', input: defineQueue('in', { partitions: 1 }),
  setup: [sql\`create table if not exists saved (release integer, n integer)\`],
  write: ({ offset }) => sql\`insert into saved values (${release}, \${offset})\`,
});`;
}
