import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../packages/client/public.js';
import { type Input, KEYS, type Mode, type Output, queuesOf } from './job-queues.js';

export const now = () => performance.timeOrigin + performance.now();

export function inputRecord(id: number, sentAt: number) {
  const key = KEYS[id % KEYS.length]!;
  return { key, value: { id, key, value: id % 97, sentAt } satisfies Input };
}

export function inputRecords(firstId: number, count: number) {
  const sentAt = Math.round(now());
  return Array.from({ length: count }, (_, index) => inputRecord(firstId + index, sentAt));
}

/** Keys take turns, so an id fixes its count, and a key's outputs must come in exactly that order. */
export class OutputCheck {
  seen = 0;
  private readonly counts = new Int32Array(KEYS.length);

  add({ id, key, count }: Output) {
    const index = id % KEYS.length;
    if (key !== KEYS[index] || count !== ++this.counts[index]! || count !== Math.floor(id / KEYS.length) + 1) {
      throw new Error(`Not exactly once: output ${id} has the count ${count}, after ${this.counts[index]! - 1}.`);
    }
    this.seen++;
  }

  finish(sent: number) {
    if (this.seen !== sent) throw new Error(`Not exactly once: ${sent} inputs gave ${this.seen} outputs.`);
  }
}

/** Sends on schedule whatever the cluster does, so that a stall counts against every record that it delays. */
export function sendAtRate(client: Client, rate: number, queue = 'inputs') {
  let [sent, stopped] = [0, false];
  const running = (async () => {
    let last: Promise<unknown> = Promise.resolve();
    for (const start = now(); !stopped; await sleep(1)) {
      for (let due = start + (sent * 1_000) / rate; due <= now(); due += 1_000 / rate)
        last = client.append(queue, inputRecord(sent++, due));
    }
    await last;
    return sent;
  })();
  return () => {
    stopped = true;
    return running;
  };
}

/** Follows and checks the output. `finish` waits until all that was sent has come out. */
export function followOutput(
  client: Client,
  onBatch: (outputs: { value: Output }[], seenAt: number) => void = () => {},
  mode: Mode = {},
) {
  const check = new OutputCheck();
  const done = new AbortController();
  const following = (async () => {
    for await (const records of client.consumeBatches(queuesOf(mode).outputs, { follow: true, signal: done.signal })) {
      onBatch(records, now());
      for (const { value } of records) check.add(value);
    }
  })();
  const finish = async (sent: number) => {
    for (const deadline = now() + 60_000; check.seen < sent && now() < deadline; ) await sleep(20);
    done.abort();
    await following;
    check.finish(sent);
  };
  return { check, finish };
}
