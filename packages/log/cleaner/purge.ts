import type { Log } from '../log.js';

/** No range holds more blobs than offsets, so this bounds the work of one commit. */
const PURGE_OFFSETS = 20_000;

/** Frees the blobs of a deleted log. */
export async function purge(log: Log): Promise<void> {
  for (let done = false; !done; ) {
    done = await log.change({
      apply(draft) {
        const { start, end } = draft.stored!;
        if (start >= end) return true;
        const through = Math.min(end, start + PURGE_OFFSETS);
        // Frames that share this commit with the deletion must first be stored, since no commit deletes its own put.
        if (draft.frames.length > 0) return false;
        draft.replace({ after: start, through }, []);
        draft.update({ start: through, records: 0, bytes: 0 });
        return through === end;
      },
    });
  }
}
