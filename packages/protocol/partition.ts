const SEED = 0x9747b28c;
const MIX = 0x5bd1e995;

let scratch = Buffer.allocUnsafe(256);

/** Kafka's choice of partition, so that a key lands on the same number in both systems. */
export function partitionOf(key: string, partitions: number): number {
  return partitions === 1 ? 0 : (murmur2(key) & 0x7fffffff) % partitions;
}

/** Of the text's UTF-8 bytes, as a signed 32-bit number. */
export function murmur2(text: string): number {
  if (scratch.length < text.length * 3) scratch = Buffer.allocUnsafe(text.length * 3);
  const length = scratch.write(text);
  const whole = length & ~3;
  let hash = SEED ^ length;
  for (let at = 0; at < whole; at += 4) {
    const word = Math.imul(scratch.readInt32LE(at), MIX);
    hash = Math.imul(hash, MIX) ^ Math.imul(word ^ (word >>> 24), MIX);
  }
  if (whole < length) hash = Math.imul(hash ^ scratch.readUIntLE(whole, length - whole), MIX);
  hash = Math.imul(hash ^ (hash >>> 13), MIX);
  return hash ^ (hash >>> 15);
}

/** The candidates in an order that is fixed for a subject, and changes little when one comes or goes. */
export function rendezvous<T>(subject: string, candidates: readonly T[], nameOf: (candidate: T) => string): T[] {
  return candidates
    .map((candidate) => ({ candidate, score: murmur2(`${subject} ${nameOf(candidate)}`) }))
    .sort((a, b) => a.score - b.score)
    .map(({ candidate }) => candidate);
}
