import type { NodeEntry } from '../../packages/client/catalog-entries.js';
import type { ServiceCaller } from '../../packages/client/service-caller.js';
import { setPaused, workersGone } from '../../packages/grid/activation.js';
import { deploy } from '../../packages/grid/deploy.js';
import type { Manifest } from '../../packages/grid/manifest.js';
import { recover } from '../../packages/grid/orders/recover.js';
import { redrive } from '../../packages/grid/orders/redrive.js';
import { reset } from '../../packages/grid/orders/reset.js';
import { skip } from '../../packages/grid/orders/skip.js';
import { undeploy } from '../../packages/grid/undeploy.js';
import { history, rename, rollback } from '../../packages/grid/versions.js';
import { DeadheatError } from '../../packages/protocol/errors.js';
import type {
  ActivationRequest,
  GridServiceService as Grid,
  GridServiceServer,
  ReportResponse,
} from '../../packages/protocol/generated/deadheat/v1/grid.js';
import type { Lifetime } from '../../packages/protocol/lifetime.js';
import { unary } from '../../packages/runtime/grpc-methods.js';
import { inspect, startInspector } from '../shared/inspector.js';
import type { Node } from '../shared/node.js';
import { SpareThreads } from '../shared/spare-threads.js';

/** GridService's methods, which HTTP offers too. */
export type GridOperations = {
  [Name in keyof typeof Grid]: (
    request: ReturnType<(typeof Grid)[Name]['requestDeserialize']>,
  ) => Promise<ReturnType<(typeof Grid)[Name]['responseDeserialize']>>;
};

export function gridOperations(
  node: Node,
  services: ServiceCaller,
  ask: (node: NodeEntry) => Promise<ReportResponse>,
): GridOperations {
  const { cluster } = node;
  const inspectors = new SpareThreads(node, () => startInspector(node.config));
  const manifestIn = (bundle: Buffer): Promise<Manifest> => inspect(inspectors.take(), bundle);
  node.onStop(() => inspectors.stop());
  return {
    deploy: async ({ bundle, ...options }) => deploy(cluster, await manifestIn(bundle), bundle, options),
    async undeploy({ name, purge }) {
      const dependents = await undeploy(cluster, name, purge);
      await workersGone(cluster, [name, ...dependents], ask);
      return { dependents };
    },
    async pause(request) {
      const changed = await setPaused(cluster, subjectOf(request), true);
      await workersGone(cluster, changed, ask);
      return { changed };
    },
    resume: async (request) => ({ changed: await setPaused(cluster, subjectOf(request), false) }),
    history: ({ name }) => history(cluster, name),
    rollback: ({ name, version }) => rollback(cluster, name, version, manifestIn),
    rename: ({ name, newName }) => rename(cluster, name, newName).then(() => ({})),
    skip: (request) => skip(cluster, request, ask),
    reset: (request) => reset(cluster, request, ask),
    redrive: (request) => redrive(cluster, request, ask),
    recover: (request) => recover(cluster, request, ask),
    call: (request) => services.call(request),
  };
}

export function gridService(operations: GridOperations, serving: Lifetime): GridServiceServer {
  const methods = Object.entries<(request: never) => Promise<unknown>>(operations);
  return Object.fromEntries(methods.map(([name, method]) => [name, unary(serving, method)])) as GridServiceServer;
}

function subjectOf({ name, all }: ActivationRequest): string | undefined {
  if ((name === '') !== all) throw new DeadheatError('INVALID_ARGUMENT', "Give either a deployment's name or `all`.");
  return all ? undefined : name;
}
