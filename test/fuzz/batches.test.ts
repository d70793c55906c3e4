import { expect, test } from 'vitest';
import { checkedBatch } from '../../packages/log/incoming.js';
import { LogServer } from '../../packages/log/log-server.js';
import { Batch } from '../../packages/protocol/batch.js';
import { hasCode } from '../../packages/protocol/errors.js';
import { LogReply, LogRequest } from '../../packages/protocol/generated/deadheat/v1/log.js';
import { StoredRecord } from '../../packages/protocol/generated/deadheat/v1/queue.js';
import { REGISTER_POLICY } from '../../packages/protocol/policy.js';
import { thinBatch } from '../../packages/protocol/thin-batch.js';
import { realWorld } from '../../packages/runtime/world.js';
import { MemoryStore } from '../../packages/testing/memory-store.js';
import { upTo } from '../cluster/callers.js';
import { registry } from './descriptors.js';
import { Inputs, ROUNDS, SEED } from './inputs.js';

function recordsIn(batch: Batch) {
  return upTo(batch.count).map((index) => ({
    key: batch.keyAt(index) ?? undefined,
    value: batch.valueAt(index) ?? undefined,
    timestamp: batch.timestampAt(index),
    headers: batch.headersAt(index),
    offset: batch.offsetAt(index),
    partition: 0,
  }));
}

test('a batch is refused with a code, or else it can be read, sent to a plain caller and compacted', () => {
  const inputs = new Inputs(SEED);
  const outcomes = new Set<string>();
  for (let count = 0; count < 10_000 * ROUNDS; count++) {
    const bytes = inputs.batch();
    let batch: Batch;
    try {
      batch = checkedBatch(bytes);
    } catch (error) {
      if (!hasCode(error, 'CORRUPT', 'NEWER_FORMAT', 'INVALID_ARGUMENT')) throw error;
      outcomes.add(error.code);
      continue;
    }
    outcomes.add('taken');
    const [records, hex] = [recordsIn(batch), bytes.toString('hex')];
    const sent = records.map((record) => StoredRecord.decode(StoredRecord.encode(record).finish()));
    const keys = batch.keys(0, batch.count).map((key) => key ?? undefined);
    expect(
      sent.map(({ key }) => key),
      hex,
    ).toEqual(keys);
    const kept = upTo(batch.count).filter(() => inputs.chance(0.7));
    const thinned = recordsIn(Batch.verified(thinBatch(batch, kept)));
    expect(JSON.stringify(thinned), hex).toBe(JSON.stringify(kept.map((index) => records[index])));
  }
  expect([...outcomes].sort()).toEqual(['CORRUPT', 'INVALID_ARGUMENT', 'NEWER_FORMAT', 'taken']);
});

test('any operation on a log has an answer that can be sent, and that is never INTERNAL', async () => {
  const inputs = new Inputs(SEED, { writer: ['a', 'b', 'c', 'd'], name: ['one', 'two'] });
  const faults = new Map<string, unknown>();
  const answered = new Set<string>();
  for (let round = 0; round < 100 * ROUNDS; round++) {
    const server = new LogServer(realWorld, new MemoryStore());
    const log = { kind: inputs.pick(['queue', 'state']), backend: 'default', id: 'log' };
    const ask = (op: LogRequest['op']) =>
      new Promise<LogReply>((resolve) => {
        const cancel = server.handle({ log, op }, resolve);
        if (op?.$case === 'read') cancel();
      });
    if (inputs.chance(0.8)) await ask({ $case: 'create', value: { ...REGISTER_POLICY, segmentRecords: 2 } });
    for (let step = 0; step < 60; step++) {
      const op = inputs.chance(0.3) ? appendOf(inputs) : operationOf(inputs);
      if (op?.$case === 'delete' && step < 50) continue;
      const reply = await ask(op);
      const { result } = reply;
      answered.add(result!.$case);
      if (result?.$case === 'failure' && result.value.code === 'INTERNAL') faults.set(result.value.message, op);
      try {
        LogReply.decode(LogReply.encode(reply).finish());
      } catch (error) {
        faults.set(String(error), op);
      }
    }
  }
  expect([...faults].map((fault) => JSON.stringify(fault).slice(0, 500))).toEqual([]);
  const operations = registry.getMessage('deadheat.v1.LogRequest')!.oneofs[0]!.fields.map(({ name }) => name);
  expect([...answered]).toEqual(expect.arrayContaining(operations));
});

function appendOf(inputs: Inputs): LogRequest['op'] {
  const token = { writer: inputs.id(), sequence: 1, pinned: inputs.chance(0.2) };
  return { $case: 'append', value: { token, batch: inputs.batch(), checksum: 0, after: 0 } };
}

/** One that can't be decoded never gets this far. */
function operationOf(inputs: Inputs) {
  try {
    return LogRequest.decode(inputs.message(registry.getMessage('deadheat.v1.LogRequest')!)).op;
  } catch {
    return undefined;
  }
}
