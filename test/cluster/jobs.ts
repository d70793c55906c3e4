/** A module whose handler NAME counts each key's records in NAME-in, and writes every new count to NAME-out. */
export function countingJob(name: string, { partitions = 1, before = '', options = '' } = {}) {
  return `import { defineHandler, defineQueue } from 'deadheat';
const input = defineQueue('${name}-in', { partitions: ${partitions} });
const output = defineQueue('${name}-out');
export const handler = defineHandler({
  name: '${name}', inputs: [input], outputs: [output], state: () => 0, ${options}
  handle(record, ctx) {
    ${before}
    ctx.emit(output, ++ctx.state);
  },
});`;
}
