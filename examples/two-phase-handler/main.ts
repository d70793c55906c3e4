// One racing copy of the dice job. Create its queues, start as many copies as you like, and kill any of them:
//
//   for queue in dice-players dice-scores dice-bell; do deadheat queue create $queue; done
//   DEADHEAT_TOKEN=… node dist/examples/two-phase-handler/main.js GRPC_ADDRESS   # the gateway's, from `deadheat status`
//   echo '"ada"' | deadheat produce dice-players
//   deadheat consume dice-scores
import { dial } from './api.js';
import { dice } from './dice.js';
import { race } from './handler.js';

const [queueAddress, stateAddress] = process.argv.slice(2);
const token = process.env.DEADHEAT_TOKEN;
if (!queueAddress || !token) {
  console.error('Usage: DEADHEAT_TOKEN=… main.js GRPC_ADDRESS [STATE_SERVICE_ADDRESS]');
  process.exit(2);
}

const stop = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());

const api = dial(token, queueAddress, stateAddress);
console.log('This copy is ready.');
await race(api, dice, stop.signal, (error) => console.error(String(error)));
api.close();
