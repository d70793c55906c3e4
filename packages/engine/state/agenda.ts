import { TimeHeap } from './time-heap.js';

const itself = (entryKey: string): string => entryKey;

/**
 * Committed entries in the order of their times. It holds hints: an entry that has changed or gone stays until it comes
 * up, and is then checked against the state. So a change costs one push, and what is not due costs nothing.
 */
export class Agenda extends TimeHeap<string> {
  /** What the open step has taken out, which may have to come back unless that step commits. */
  private takenKeys: string[] = [];
  private takenTimes: number[] = [];
  /** What goes in if that step commits. */
  private proposedKeys: string[] = [];
  private proposedTimes: number[] = [];

  constructor(private readonly isCommitted: (entryKey: string, time: number) => boolean) {
    super(itself);
  }

  propose(time: number, entryKey: string): void {
    this.proposedKeys.push(entryKey);
    this.proposedTimes.push(time);
  }

  keepChanges(): void {
    for (const [index, entryKey] of this.proposedKeys.entries()) this.add(this.proposedTimes[index]!, entryKey);
    this.forgetChanges();
  }

  /** A replica that keeps losing would otherwise meet the same stale hints in every step. */
  undoChanges(): void {
    this.takenKeys.forEach((entryKey, index) => {
      const time = this.takenTimes[index]!;
      if (this.isCommitted(entryKey, time)) this.add(time, entryKey);
    });
    this.forgetChanges();
  }

  protected override passedOver(entryKey: string, time: number): void {
    this.takenKeys.push(entryKey);
    this.takenTimes.push(time);
  }

  private forgetChanges(): void {
    if (this.takenKeys.length > 0) [this.takenKeys, this.takenTimes] = [[], []];
    if (this.proposedKeys.length > 0) [this.proposedKeys, this.proposedTimes] = [[], []];
  }
}
