// Single unbatched appends from many callers at once.
import assert from 'node:assert/strict';
import { connect } from 'node:http2';
import { QueueServiceService } from '../packages/protocol/generated/deadheat/v1/queue.js';
import type { StoreKind } from '../packages/store/url.js';
import { upTo } from '../test/cluster/callers.js';
import { DOORS, type Door, plainRecords } from './doors.js';
import { cpuMs, percentile, printTable, type Row, timed } from './figures.js';
import { pidsOf } from './jobs.js';
import { type Rig, withCluster } from './rig.js';
import { inputRecords } from './workload.js';

const CALLERS = 256;
const WARM_MS = 2_000;
const MEASURE_MS = 2_000;
const GRPC_PREFIX_BYTES = 5;

type Appender = Pick<Door, 'append' | 'appendOnce' | 'close'>;

/** gRPC straight on node:http2, which leaves the cluster more of the machine than grpc-js does. */
function leanGrpc({ local }: Rig): Appender {
  const session = connect(`http://${local.grpc}`);
  const { path, requestSerialize } = QueueServiceService.append;
  const headers = {
    ':method': 'POST',
    ':path': path,
    'content-type': 'application/grpc',
    te: 'trailers',
    authorization: `Bearer ${local.token}`,
  };
  return {
    append: (queue, records) =>
      new Promise<void>((resolve, reject) => {
        const message = requestSerialize({ queue, records: plainRecords(records), idempotencyKey: '' });
        const framed = Buffer.concat([Buffer.alloc(GRPC_PREFIX_BYTES), message]);
        framed.writeUInt32BE(message.length, 1);
        const settle = ({ 'grpc-status': status }) => {
          if (status === '0') resolve();
          else if (status) reject(new Error(`The append failed with status ${status}.`));
        };
        session.request(headers).on('response', settle).on('trailers', settle).on('error', reject).resume().end(framed);
      }),
    close: () => session.close(),
  };
}

const WAYS: [name: string, open: (rig: Rig) => Appender, method?: 'appendOnce'][] = [
  ['Client', DOORS.Client],
  ['HTTP', DOORS.HTTP],
  ['gRPC, on node:http2', leanGrpc],
  ['gRPC, on grpc-js', DOORS.gRPC],
  ['HTTP, each with an idempotency key', DOORS.HTTP, 'appendOnce'],
];

export function callers(store: StoreKind) {
  return withCluster(store, {}, async (rig) => {
    const rows: Row[] = [];
    for (const [index, [name, open, method = 'append']] of WAYS.entries()) {
      const [queue, door] = [`queue-${index}`, open(rig)];
      await rig.client.createQueue(queue);
      let sent = 0;
      const callFor = async (forMs: number) => {
        const [tookMs, end] = [[] as number[], performance.now() + forMs];
        const caller = async () => {
          while (performance.now() < end)
            tookMs.push((await timed(() => door[method]!(queue, inputRecords(sent++, 1), `${sent}`))).ms);
        };
        await Promise.all(upTo(CALLERS).map(caller));
        return tookMs;
      };
      await callFor(WARM_MS);
      const [clusterMs, ownMs] = [cpuMs(pidsOf(rig)), cpuMs([process.pid])];
      const { result: tookMs, ms } = await timed(() => callFor(MEASURE_MS));
      rows.push({
        '': name,
        'Requests/s': (1_000 * tookMs.length) / ms,
        'p50, ms': percentile(tookMs, 0.5),
        'p99, ms': percentile(tookMs, 0.99),
        "The cluster's CPU, µs each": (1_000 * (cpuMs(pidsOf(rig)) - clusterMs)) / tookMs.length,
        "The callers' CPU, µs each": (1_000 * (cpuMs([process.pid]) - ownMs)) / tookMs.length,
      });
      door.close?.();
      const ids = new Uint8Array(sent);
      for await (const batch of rig.client.consumeBatches<{ id: number }>(queue))
        for (const { value } of batch) ids[value.id]!++;
      assert.ok(
        ids.every((times) => times === 1),
        'Not exactly once.',
      );
    }
    printTable(`One record a request from ${CALLERS} callers, ${store}`, rows);
  });
}
