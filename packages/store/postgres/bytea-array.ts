const BYTEA_OID = 17;

/** A `bytea[]` parameter in PostgreSQL's binary form. pg would send an array of Buffers as hex text. */
export function byteaArray(elements: readonly Buffer[]): Buffer {
  const dimensions = 1;
  const hasNulls = 0;
  const firstIndex = 1;
  const header = [dimensions, hasNulls, BYTEA_OID, elements.length, firstIndex].map(int32);
  return Buffer.concat([...header, ...elements.flatMap((element) => [int32(element.length), element])]);
}

function int32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeInt32BE(value);
  return bytes;
}
