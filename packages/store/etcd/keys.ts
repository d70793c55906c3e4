import { prefixEnd } from '../driver.js';
import type { BlobRange } from '../store.js';

export interface KeyRange {
  readonly key: Buffer;
  readonly range_end: Buffer;
}

/** `version` is all that compares and watches touch, so neither carries a head. */
type CellPart = 'version' | 'head';
/** etcd bounds a range by count alone. `size` lets a read work out how many blobs fit before it fetches them. */
type BlobPart = 'blob' | 'size';

/** Enough for any safe integer. Padded numbers sort as text. */
const NUMBER_DIGITS = 16;

/** `/<prefix>/<namespace>:<part>:<cell>[:<blob number>]`. Neither a prefix nor a cell id can contain a colon. */
export class Keys {
  private readonly root: string;

  constructor(prefix: string, namespace: string) {
    this.root = `/${prefix}/${namespace}`;
  }

  ofCell(part: CellPart, cell: string): Buffer {
    return Buffer.from(`${this.root}:${part}:${cell}`);
  }

  ofCells(part: CellPart, prefix: string, after: string): KeyRange {
    const first = after < prefix ? prefix : `${after}\0`;
    return { key: this.ofCell(part, first), range_end: this.ofCell(part, prefixEnd(prefix)) };
  }

  ofBlob(part: BlobPart, cell: string, number: number): Buffer {
    return Buffer.from(`${this.root}:${part}:${cell}:${String(number).padStart(NUMBER_DIGITS, '0')}`);
  }

  ofBlobs(part: BlobPart, cell: string, { after, through }: BlobRange): KeyRange {
    return { key: this.ofBlob(part, cell, after + 1), range_end: this.ofBlob(part, cell, through + 1) };
  }
}

export function cellOf(cellKey: Buffer): string {
  return cellKey.toString('latin1', cellKey.lastIndexOf(':') + 1);
}

export function numberOf(blobKey: Buffer): number {
  return Number(blobKey.toString('latin1', blobKey.length - NUMBER_DIGITS));
}
