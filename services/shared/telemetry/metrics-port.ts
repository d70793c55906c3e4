import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener } from 'node:http';
import { samples } from '../../../packages/api/access/views.js';
import { DeadheatError, ERROR_CODES, toDeadheatError } from '../../../packages/protocol/errors.js';
import { cannotListen, joinAddress } from '../../../packages/runtime/address.js';
import { PROMETHEUS_TYPE, prometheusText } from '../../../packages/runtime/prometheus.js';
import type { Node } from '../node.js';

/** A node's own metrics and health over HTTP, which its gRPC port doesn't speak. */
export async function openMetricsPort(node: Node, port: number): Promise<void> {
  const { host } = node.config;
  const answer = async ({ url = '', headers, socket }: IncomingMessage): Promise<string> => {
    const [path] = url.split('?');
    if (path === '/healthz' || (path === '/readyz' && node.server.healthy)) return 'ok\n';
    if (path === '/readyz') throw new DeadheatError('UNAVAILABLE', 'The service is starting or stopping.');
    const guest = await node.server.gate.identify(headers.authorization, socket);
    if (path === '/metrics') return prometheusText(samples(guest?.grant, await node.measure()));
    throw new DeadheatError('NOT_FOUND', 'This port serves /metrics, /healthz and /readyz.');
  };
  const respond: RequestListener = async (request, response) => {
    response.setHeader('content-type', PROMETHEUS_TYPE);
    try {
      response.end(await answer(request));
    } catch (thrown) {
      const { code, message } = toDeadheatError(thrown);
      if (code === 'UNAUTHENTICATED') response.setHeader('www-authenticate', 'Bearer');
      response.writeHead(ERROR_CODES[code].http).end(`${code}: ${message}\n`);
    }
  };
  const server = node.tls?.httpServer({}, respond) ?? createServer(respond);
  await once(server.listen(port, host), 'listening').catch((error) =>
    Promise.reject(cannotListen(joinAddress(host, port), error, '--metrics-port')),
  );
  node.onStop(() => server.close().closeAllConnections());
}
