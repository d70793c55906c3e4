import type { Directive } from '../client/directives.js';
import type { Progress, Work } from './target.js';

export interface Addressee {
  readonly shard: number;
  /** The log ids of its inputs. */
  readonly inputs: readonly string[];
}

/** Carries out a directive. Every shard records the number, whether or not it is concerned. */
export function obey(directive: Directive, before: Progress, { shard, inputs }: Addressee, work: Work): Progress {
  const cursors = { ...before.cursors };
  const progress = { ...before, cursors, directive: directive.number };
  switch (directive.kind) {
    case 'skip': {
      const { log, offset } = directive;
      const { offset: at = 0, compactedSeen } = cursors[log] ?? {};
      if (directive.shard === shard && at <= offset)
        cursors[log] = { ...directive.next, offset: offset + 1, compactedSeen };
      return progress;
    }
    case 'skip-timer':
      if (directive.shard === shard) work.obey?.(directive, false);
      return progress;
    case 'reset': {
      const named = inputs.filter((log) => log in directive.offsets);
      if (named.length === 0) return progress;
      const isPassed = (log: string): boolean => directive.offsets[log]! < cursors[log]!.offset;
      const moved = named.filter((log) => !(directive.forwardOnly?.includes(log) && isPassed(log)));
      work.obey?.(directive, moved.some(isPassed));
      for (const log of moved) cursors[log] = directive.cursors?.[log] ?? { offset: directive.offsets[log]! };
      return { ...progress, deadLettersInARow: undefined };
    }
    case 'redrive': {
      const until: Record<string, number> = {};
      for (const [log, range] of Object.entries(directive.ranges)) {
        if ((cursors[log]?.offset ?? -1) < range.from) cursors[log] = { offset: range.from };
        until[log] = range.until;
      }
      return { ...progress, redrive: { until }, deadLettersInARow: undefined };
    }
  }
}
