import { checkedBundle } from '../../packages/client/bundle.js';
import type { Manifest } from '../../packages/grid/manifest.js';
import { formatMs } from '../../packages/protocol/duration.js';
import { DeadheatError, hasCode } from '../../packages/protocol/errors.js';
import type { InspectorMethods } from './inspector-main.js';
import type { NodeConfig } from './node.js';
import { Thread } from './thread.js';

const LOAD_MS_MAX = 30_000;

/** With a node's configuration, what the module prints goes to that node's log. */
export function startInspector(config?: NodeConfig): Thread<InspectorMethods> {
  return new Thread('inspector-main', config);
}

/** Uses the thread up, since a module's top level may leave anything behind. */
export async function inspect(thread: Thread<InspectorMethods>, bundle: Buffer): Promise<Manifest> {
  const timer = setTimeout(() => thread.terminate(`Its top level ran for over ${formatMs(LOAD_MS_MAX)}.`), LOAD_MS_MAX);
  try {
    return await thread.call('inspect', checkedBundle(bundle));
  } catch (error) {
    if (!hasCode(error, 'HANDLER_FAILED')) throw error;
    throw new DeadheatError('INVALID_MODULE', `The module failed as it loaded: ${error.message}`);
  } finally {
    clearTimeout(timer);
    void thread.terminate('It has been inspected.');
  }
}
