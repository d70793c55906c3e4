import { join, resolve } from 'node:path';
import type { Service } from '../../client/catalog-entries.js';
import { toDeadheatError } from '../../protocol/errors.js';
import { DEFAULT_BACKEND } from '../../protocol/operations.js';
import type { TlsSettings } from '../../runtime/tls-settings.js';
import { storeKind } from '../../store/url.js';

export interface ClusterWish {
  readonly data: string;
  /** The gateway's HTTP port, or 0 for a free one. */
  readonly port: number;
  readonly runners: number;
  readonly stores: Readonly<Record<string, string>>;
  readonly databases: Readonly<Record<string, string>>;
  /** By default DEADHEAT_TOKEN, the data folder's earlier token, or a new one. */
  readonly token?: string;
  readonly tls?: TlsSettings;
  /** How long a process that has died stays down. */
  readonly restartAfterMs?: number;
  /** A file descriptor for the services' logs, in place of standard error. */
  readonly logFd?: number;
  /** Takes each line of their logs, in place of a file descriptor. */
  readonly onLog?: (line: string) => void;
  /** More for the services' environment. */
  readonly env?: Readonly<Record<string, string>>;
}

export interface PlannedNode {
  readonly id: string;
  readonly service: Service;
  readonly isRoot: boolean;
  /** URLs travel here and not in arguments, which any user of the machine can see. */
  readonly env: Readonly<Record<string, string>>;
}

/** The processes of a local cluster. An embedded store belongs to one process, and any other gets twins. */
export function layoutOf({ data, stores, databases, runners }: ClusterWish): PlannedNode[] {
  const several = (count: number, service: Service, name: string, env = {}, isRoot = false): PlannedNode[] =>
    Array.from({ length: count }, (_, index) => ({ id: `${name}-${index + 1}`, service, env, isRoot }));

  const storeNodes = Object.entries({ [DEFAULT_BACKEND]: 'embedded', ...stores }).flatMap(([backend, given]) => {
    const url = given === 'embedded' ? `embedded:${join(resolve(data), 'stores', backend)}` : given;
    const count = kindOf(backend, url) === 'embedded' ? 1 : 2;
    const env = { DEADHEAT_STORE: `${backend}=${url}` };
    return [
      ...several(count, 'state-service', `state-${backend}`, env, backend === DEFAULT_BACKEND),
      ...several(count, 'queue-service', `queue-${backend}`, env),
    ];
  });
  const lines = Object.entries(databases).map(([name, url]) => `${name}=${url}`);
  return [
    ...storeNodes,
    ...several(1, 'gateway', 'gateway'),
    ...several(runners, 'handler-runner', 'runner'),
    ...several(lines.length > 0 ? 2 : 1, 'db-sink', 'sink', { DEADHEAT_DATABASES: lines.join('\n') }),
  ];
}

function kindOf(backend: string, url: string): ReturnType<typeof storeKind> {
  try {
    return storeKind(url);
  } catch (error) {
    throw toDeadheatError(error).at(`--store ${backend}`);
  }
}
