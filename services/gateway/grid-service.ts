import type { NodeEntry } from '../../packages/client/catalog-entries.js';
import type { ServiceCaller } from '../../packages/client/service-caller.js';
import { setPaused, workersGone } from '../../packages/grid/activation.js';
import { deploy } from '../../packages/grid/deploy.js';
import { undeploy } from '../../packages/grid/undeploy.js';
import { history, rename, rollback } from '../../packages/grid/versions.js';
import { DeadheatError } from '../../packages/protocol/errors.js';
import type {
  ActivationRequest,
  GridServiceServer,
  ReportResponse,
} from '../../packages/protocol/generated/deadheat/v1/grid.js';
import { unary } from '../../packages/runtime/grpc-methods.js';
import { inspect, startInspector } from '../shared/inspector.js';
import type { Node } from '../shared/node.js';
import { SpareThread } from '../shared/thread.js';

export function gridService(
  node: Node,
  services: ServiceCaller,
  ask: (node: NodeEntry) => Promise<ReportResponse>,
): GridServiceServer {
  const { cluster } = node;
  const { serving } = node.server;
  const inspectors = new SpareThread(startInspector);
  node.onStop(() => inspectors.stop());
  return {
    deploy: unary(serving, async ({ bundle, ...options }) =>
      deploy(cluster, await inspect(inspectors.take(), bundle), bundle, options),
    ),
    undeploy: unary(serving, async ({ name, purge }) => {
      const dependents = await undeploy(cluster, name, purge);
      await workersGone(cluster, [name, ...dependents], ask);
      return { dependents };
    }),
    pause: unary(serving, async (request) => {
      const changed = await setPaused(cluster, subjectOf(request), true);
      await workersGone(cluster, changed, ask);
      return { changed };
    }),
    resume: unary(serving, async (request) => ({ changed: await setPaused(cluster, subjectOf(request), false) })),
    history: unary(serving, ({ name }) => history(cluster, name)),
    rollback: unary(serving, ({ name, version }) =>
      rollback(cluster, name, version, (bundle) => inspect(inspectors.take(), bundle)),
    ),
    rename: unary(serving, ({ name, newName }) => rename(cluster, name, newName).then(() => ({}))),
    call: unary(serving, (request) => services.call(request)),
  };
}

function subjectOf({ name, all }: ActivationRequest): string | undefined {
  if ((name === '') !== all) throw new DeadheatError('INVALID_ARGUMENT', "Give either a deployment's name or `all`.");
  return all ? undefined : name;
}
