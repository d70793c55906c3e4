import { BinaryWriter } from '@bufbuild/protobuf/wire';

export interface MessageType<T> {
  encode(message: T, writer: BinaryWriter): BinaryWriter;
  decode(bytes: Uint8Array): T;
}

class Writer extends BinaryWriter {
  /** The library goes through a bigint, which most of our numbers don't need. The bytes are the same. */
  override uint64(value: string | number | bigint): this {
    return typeof value === 'number' && value === value >>> 0 ? this.uint32(value) : super.uint64(value);
  }
}

// A new writer grows by doubling, which allocates several times a large message. Collecting that garbage cost the
// services more than all their work, so one writer is kept.
let writer = new Writer();

/** `reservedBytes` are left as zeros at the front, for the caller to fill. */
export function encode<T>(type: MessageType<T>, message: T, reservedBytes = 0): Buffer {
  try {
    for (let count = 0; count < reservedBytes; count++) writer.uint32(0);
    const bytes = type.encode(message, writer).finish();
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  } catch (error) {
    writer = new Writer();
    throw error;
  }
}
