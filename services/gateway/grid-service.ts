import { checkedBundle } from '../../packages/client/bundle.js';
import type { Cluster } from '../../packages/client/cluster.js';
import { deploy, undeploy } from '../../packages/grid/deploy.js';
import type { Manifest } from '../../packages/grid/manifest.js';
import { formatMs } from '../../packages/protocol/duration.js';
import { DeadheatError, hasCode } from '../../packages/protocol/errors.js';
import type { GridServiceServer } from '../../packages/protocol/generated/deadheat/v1/grid.js';
import type { Lifetime } from '../../packages/protocol/lifetime.js';
import { unary } from '../../packages/runtime/grpc-methods.js';
import { Thread } from '../shared/thread.js';
import type { InspectorMethods } from './inspector-main.js';

const LOAD_MS_MAX = 30_000;

export function gridService(cluster: Cluster, serving: Lifetime): GridServiceServer {
  return {
    deploy: unary(serving, async ({ bundle }) => deploy(cluster, await inspect(checkedBundle(bundle)), bundle)),
    undeploy: unary(serving, ({ name, purge }) => undeploy(cluster, name, purge).then(() => ({}))),
  };
}

async function inspect(bundle: Buffer): Promise<Manifest> {
  const thread = new Thread<InspectorMethods>(new URL('./inspector-main.js', import.meta.url));
  const timer = setTimeout(() => thread.terminate(`Its top level ran for over ${formatMs(LOAD_MS_MAX)}.`), LOAD_MS_MAX);
  try {
    return await thread.call('inspect', bundle);
  } catch (error) {
    throw hasCode(error, 'HANDLER_FAILED')
      ? new DeadheatError('INVALID_MODULE', `The module failed as it loaded: ${error.message}`)
      : error;
  } finally {
    clearTimeout(timer);
    void thread.terminate('It has been inspected.');
  }
}
