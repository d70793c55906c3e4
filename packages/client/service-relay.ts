import { hasCode } from '../protocol/errors.js';
import { type CallRequest, type CallResponse, GridServiceService } from '../protocol/generated/deadheat/v1/grid.js';
import type { Cluster } from './cluster.js';
import type { Gateway } from './gateway.js';
import { ServiceCall } from './service-call.js';

/** So that the gateway's own account of a missed deadline comes first. */
const GATEWAY_SLACK_MS = 1_000;

/** Has the gateway make a call, and waits for a gateway as it would for an instance. */
export function relayCall(cluster: Cluster, gateway: Gateway, request: CallRequest): Promise<CallResponse> {
  const call = new ServiceCall(cluster, request);
  return call.answer(async () => {
    const address = await gateway.connect(call.leftMs);
    const timeoutMs = call.leftMs;
    if (!address || timeoutMs === 0) return undefined;
    try {
      return await gateway.grid(GridServiceService.call, { ...request, timeoutMs }, timeoutMs + GATEWAY_SLACK_MS);
    } catch (error) {
      if (!hasCode(error, 'UNAVAILABLE')) throw error;
      // A broken connection is reported under its address. Otherwise the gateway itself says that nothing ran.
      return error.message.startsWith(address) ? call.lost(error.message) : undefined;
    }
  });
}
