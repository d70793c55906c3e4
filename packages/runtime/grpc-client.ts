import { Client, credentials, Metadata, type MethodDefinition } from '@grpc/grpc-js';
import { fromStatus, GRPC_OPTIONS } from './grpc-common.js';

export function dial(address: string): Client {
  return new Client(address, credentials.createInsecure(), {
    ...GRPC_OPTIONS,
    // Retries are ours. A shared connection would also pass its back-off on to the next client.
    'grpc.enable_retries': 0,
    'grpc.use_local_subchannel_pool': 1,
    'grpc.max_reconnect_backoff_ms': 500,
    'grpc.initial_reconnect_backoff_ms': 100,
    'grpc.enable_http_proxy': 0,
    'grpc.service_config_disable_resolution': 1,
  });
}

export function bearer(token: string): Metadata {
  const metadata = new Metadata();
  metadata.set('authorization', `Bearer ${token}`);
  return metadata;
}

/** Single calls to any process, over a connection that is kept for as long as it works. */
export class UnaryCaller {
  private readonly clients = new Map<string, { client: Client; calls: number }>();

  constructor(private readonly token: string) {}

  call<Request, Response>(
    address: string,
    method: MethodDefinition<Request, Response>,
    request: Request,
    timeoutMs: number,
  ): Promise<Response> {
    const line = this.clients.get(address) ?? { client: dial(address), calls: 0 };
    this.clients.set(address, line);
    line.calls++;
    const { path, requestSerialize, responseDeserialize } = method;
    const options = { deadline: Date.now() + timeoutMs };
    return new Promise((resolve, reject) => {
      line.client.makeUnaryRequest(
        path,
        requestSerialize,
        responseDeserialize,
        request,
        bearer(this.token),
        options,
        (error, response) => {
          line.calls--;
          if (!error) return resolve(response!);
          if (line.calls === 0) this.hangUp(address);
          reject(fromStatus(error, address));
        },
      );
    });
  }

  close(): void {
    for (const address of this.clients.keys()) this.hangUp(address);
  }

  private hangUp(address: string): void {
    this.clients.get(address)?.client.close();
    this.clients.delete(address);
  }
}
