const SAMPLE_KEYS_MAX = 4_000;

/**
 * How the bytes of many keys lie over their rows, from a sample. A key's hash decides whether it is in the sample, so one that
 * is written again or deleted counts as it should.
 */
export class KeyOutline {
  private readonly sample = new Map<string, { row: string; bytes: number }>();
  /** One key in this many is kept. A power of two. */
  private stride = 1;

  wants(key: string): boolean {
    let hash = 0;
    for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ (hash >>> 15) ^ key.charCodeAt(at), 0x5bd1e995);
    return ((hash >>> 8) & (this.stride - 1)) === 0;
  }

  set(key: string, row: string, bytes: number): void {
    this.sample.set(key, { row, bytes });
    if (this.sample.size <= SAMPLE_KEYS_MAX) return;
    this.stride *= 2;
    for (const one of this.sample.keys()) if (!this.wants(one)) this.sample.delete(one);
  }

  delete(key: string): void {
    this.sample.delete(key);
  }

  /** The row before which those from `from` on come to about this many bytes, unless they come to less. Never the first. */
  rowAfter(from: string, bytesMax: number): string | undefined {
    const ahead = [...this.sample.values()].filter(({ row }) => row >= from).sort(byRow);
    let total = 0;
    return ahead.find(({ row, bytes }) => {
      total += bytes * this.stride;
      return total > bytesMax && row !== ahead[0]!.row;
    })?.row;
  }
}

export function byRow(one: { row: string }, other: { row: string }): number {
  return one.row < other.row ? -1 : Number(one.row !== other.row);
}
