import { packageFile } from '../../runtime/package-files.js';
import { storeKind } from '../../store/url.js';

/** The names and numbers of examples/window-average.ts, stated again so that the check owes nothing to the job. */
export const JOB = {
  module: packageFile('examples/window-average.ts'),
  inputs: ['demo-left', 'demo-right'],
  output: 'demo-averages',
  handler: 'demo-average',
  sink: 'demo-crowded',
  counterQuery: "select count from demo_counter where name = 'crowded windows'",
  windowMs: 200,
  threshold: 150,
} as const;

export interface Average {
  readonly source: string;
  readonly offset: number;
  readonly time: number;
  readonly count: number;
  readonly average: number;
}

export type Placement = Record<'left' | 'right' | 'state', string>;

/** A store named after a part takes that part. Otherwise the inputs are kept apart, and the state goes on etcd if it can. */
export function placeJob(stores: Readonly<Record<string, string>>): Placement {
  const names = [...new Set(['default', ...Object.keys(stores)])];
  const named = (part: string): string | undefined => names.find((name) => name === part);
  const onEtcd = names.find(
    (name) => stores[name] && stores[name] !== 'embedded' && storeKind(stores[name]) === 'etcd',
  );
  const state = named('state') ?? onEtcd ?? names.at(-1)!;
  const left = named('left') ?? 'default';
  const others = names.filter((name) => name !== left);
  return { left, right: named('right') ?? others.find((name) => name !== state) ?? others[0] ?? left, state };
}
