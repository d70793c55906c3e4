// The records of a rolling restart. They have a process of their own, which forking services and making requests would stall.
import { once } from 'node:events';
import { connect } from 'deadheat';
import { followOutput, now, sendAtRate } from './workload.js';

export interface LoadResult {
  sent: number;
  seenAt: number[];
  /** When this process had its turns. A gap here is one that the cluster did not cause. */
  ranAt: number[];
}

const client = await connect({});
const [seenAt, ranAt]: [number[], number[]] = [[], []];
const output = followOutput(client, (_, at) => seenAt.push(at));
const stopSending = sendAtRate(client, Number(process.argv[2]));
setInterval(() => ranAt.push(now()), 5).unref();
process.once('disconnect', () => process.exit());
process.send!('sending');

await once(process, 'message');
const sent = await stopSending();
await output.finish(sent);
process.send!({ sent, seenAt, ranAt } satisfies LoadResult);
