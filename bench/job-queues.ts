import { type Codec, defineQueue } from 'deadheat';

export interface Input {
  id: number;
  key: string;
  value: number;
  sentAt: number;
}

export interface Output {
  id: number;
  key: string;
  count: number;
  avg: number;
  sentAt: number;
}

/** How the job runs. By default it has one shard, JSON values, and two replicas that race every step. */
export interface Mode {
  hedge?: 'auto';
  shards?: number;
  binary?: boolean;
}

export const KEYS = Array.from({ length: 1_000 }, (_, index) => `k${index}`);

// The same values as packed numbers. The id fixes the key, so that is left out.
const packedInput: Codec<Input> = {
  name: 'packed-input',
  encode({ id, value, sentAt }) {
    const bytes = Buffer.allocUnsafe(16);
    bytes.writeUInt32LE(id, 0);
    bytes.writeUInt32LE(value, 4);
    bytes.writeDoubleLE(sentAt, 8);
    return bytes;
  },
  decode(bytes: Buffer) {
    const id = bytes.readUInt32LE(0);
    return { id, key: KEYS[id % KEYS.length]!, value: bytes.readUInt32LE(4), sentAt: bytes.readDoubleLE(8) };
  },
};

const packedOutput: Codec<Output> = {
  name: 'packed-output',
  encode({ id, count, avg, sentAt }) {
    const bytes = Buffer.allocUnsafe(24);
    bytes.writeUInt32LE(id, 0);
    bytes.writeUInt32LE(count, 4);
    bytes.writeDoubleLE(avg, 8);
    bytes.writeDoubleLE(sentAt, 16);
    return bytes;
  },
  decode(bytes: Buffer) {
    const id = bytes.readUInt32LE(0);
    const key = KEYS[id % KEYS.length]!;
    return { id, key, count: bytes.readUInt32LE(4), avg: bytes.readDoubleLE(8), sentAt: bytes.readDoubleLE(16) };
  },
};

export function queuesOf({ shards: partitions, binary }: Mode) {
  return {
    inputs: defineQueue<Input>('inputs', { partitions, codec: binary ? packedInput : undefined }),
    outputs: defineQueue<Output>('outputs', { partitions, codec: binary ? packedOutput : undefined }),
  };
}

/** The job reads its mode from the cluster's environment. */
export const environmentOf = (mode: Mode) => ({ BENCH_MODE: JSON.stringify(mode) });
