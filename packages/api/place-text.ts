import { crc32 } from 'node:zlib';

const sumOf = (text: string): string => crc32(text).toString(36);

/** For a place that a caller keeps. One that was garbled on the way could skip records, or look like a store's rollback. */
export function writePlace(owner: string, place: Uint8Array): string {
  const text = `${owner}~${Buffer.from(place).toString('base64url')}`;
  return `${text}~${sumOf(text)}`;
}

/** Gives nothing for a text that is garbled. Places from release 0.2 have no sum. */
export function readPlace(text: string): { owner: string; place: Buffer } | undefined {
  const [owner, encoded, sum] = text.split('~');
  if (!encoded || (sum !== undefined && sum !== sumOf(`${owner}~${encoded}`))) return undefined;
  const place = Buffer.from(encoded, 'base64url');
  return place.toString('base64url') === encoded ? { owner: owner!, place } : undefined;
}
