import type { Cursor, Frame, LogRef } from '../protocol/generated/deadheat/v1/log.js';
import type { Logs } from './logs.js';

/** The cursor of a reader that has had all below the offset, with the checksum that shows if the store later loses it. */
export async function cursorAt(logs: Logs, log: LogRef, offset: number): Promise<Cursor> {
  const { frames, next } = await logs.read(log, { offset }, { bytesMax: 1 });
  const [frame] = frames;
  if (frame && frame.offset <= offset)
    return { offset, link: frame.offset === offset ? frame.previousLink : frame.link, appendedBy: frame.appendedAt };
  if (frame || next!.offset > offset) return { offset };
  return { offset, link: next!.link, appendedBy: (await logs.call(log, 'describe', {})).now };
}

/** The first offset in the range that was appended after a time, or the range's end. A log's clock never goes back. */
export async function firstAppendedAfter(
  logs: Logs,
  log: LogRef,
  time: number,
  [low, high]: [number, number],
): Promise<number> {
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    const frame: Frame | undefined = (await logs.read(log, { offset: middle }, { bytesMax: 1 })).frames[0];
    if (frame && frame.appendedAt <= time) low = Math.min(frame.end, high);
    else high = middle;
  }
  return low;
}
