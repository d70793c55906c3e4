import type { Frame } from '../protocol/generated/deadheat/v1/log.js';
import { Blob } from '../protocol/generated/deadheat/v1/stored.js';
import type { CellSnapshot } from '../store/store.js';
import { unwrap } from './envelope.js';
import { decodeHead, type Head } from './head.js';

/** A head with frames from the same instant. Read apart, the two could bring a deleted key back. */
export interface Excerpt {
  readonly head: Head | undefined;
  readonly frames: readonly Frame[];
  /** No frame between the place that was asked for and this offset is left out. */
  readonly through: number;
}

export interface OpenedBlob {
  readonly number: number;
  readonly size: number;
  readonly frames: Frame[];
}

export interface Snapshot extends Excerpt {
  readonly version: number;
  readonly blobs: readonly OpenedBlob[];
}

let lastHead: { readonly bytes: Buffer; readonly head: Head } | undefined;

/** Requests that arrive together read the same head, and decoding its writers would be most of what each costs. */
function headIn(bytes: Buffer): Head {
  if (!lastHead?.bytes.equals(bytes)) lastHead = { bytes: Buffer.from(bytes), head: decodeHead(bytes) };
  return lastHead.head;
}

/** Stops short of a damaged blob, so that only the reader who needs it next is refused. */
export function openSnapshot(cell: CellSnapshot | undefined, after: number): Snapshot {
  if (!cell) return { version: 0, head: undefined, blobs: [], frames: [], through: 0 };
  const head = headIn(cell.head);
  const blobs: OpenedBlob[] = [];
  for (const { number, bytes } of cell.blobs) {
    try {
      blobs.push({ number, size: bytes.length, ...unwrap(Blob, bytes, `The batch at offset ${after}`) });
    } catch (error) {
      if (blobs.length === 0) throw error;
      break;
    }
  }
  const frames = blobs.flatMap((blob) => blob.frames).filter((frame) => frame.end > after);
  return { version: cell.version, head, blobs, frames, through: blobs.at(-1)?.number ?? head.end };
}
