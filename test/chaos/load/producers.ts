import { randomInt, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../../packages/client/public.js';
import { hasCode } from '../../../packages/protocol/errors.js';
import type { Sent } from '../checkers/ledger.js';
import { rethrowUnlessExcused, untilAnswered } from './failures.js';

const KEYS = 24;

export interface Producer {
  readonly name: string;
  readonly client: Client;
  readonly queue: string;
  /** Where it writes down each record, before sending it. */
  readonly ledger: Sent[];
  readonly everyMs: number;
}

function nextRecord({ name, ledger }: Producer): Sent {
  const record: Sent = {
    producer: name,
    key: `k${randomInt(KEYS)}`,
    value: `${name}-${ledger.length}`,
    answer: 'unknown',
  };
  ledger.push(record);
  return record;
}

/** Sends batches that span partitions, and repeats each under its idempotency key until it is acknowledged. */
export async function produceWithKeys(producer: Producer, batchSize: number, stop: AbortSignal): Promise<void> {
  for (; !stop.aborted; await sleep(producer.everyMs)) {
    const batch = Array.from({ length: batchSize }, () => nextRecord(producer));
    const records = batch.map(({ key, value }) => ({ key, value }));
    const options = { idempotencyKey: randomUUID() };
    const positions = await untilAnswered(() => producer.client.append(producer.queue, records, options));
    for (const [index, record] of batch.entries()) record.answer = positions[index]!;
  }
}

/** Sends without waiting and never repeats, so it must live with OUTCOME_UNKNOWN. */
export async function produceWithoutKeys(producer: Producer, stop: AbortSignal): Promise<void> {
  const unanswered = new Set<Promise<void>>();
  const failures: unknown[] = [];
  async function send(record: Sent) {
    try {
      record.answer = (await producer.client.append(producer.queue, { key: record.key, value: record.value }))[0]!;
    } catch (error) {
      if (!hasCode(error, 'OUTCOME_UNKNOWN')) record.answer = 'refused';
      failures.push(error);
    }
  }
  for (; !stop.aborted; await sleep(producer.everyMs)) {
    const sending: Promise<void> = send(nextRecord(producer)).finally(() => unanswered.delete(sending));
    unanswered.add(sending);
  }
  await Promise.all(unanswered);
  failures.forEach(rethrowUnlessExcused);
}
