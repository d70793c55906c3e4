import { Client, connectivityState, credentials, Metadata, type MethodDefinition } from '@grpc/grpc-js';
import type { Lifetime } from '../protocol/lifetime.js';
import { fromStatus, GRPC_OPTIONS } from './grpc-common.js';
import { TlsCredentials } from './tls-client.js';
import type { TlsSettings } from './tls-settings.js';

export function dial(address: string, tls?: TlsSettings): Client {
  return new Client(address, tls ? new TlsCredentials(address, tls) : credentials.createInsecure(), {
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

  constructor(
    private readonly token: string,
    private readonly tls?: TlsSettings,
  ) {}

  /** A call made when this is false would fail without showing that it was never sent. */
  connected(address: string, timeoutMs: number): Promise<boolean> {
    const line = this.lineTo(address);
    const channel = line.client.getChannel();
    const deadline = Date.now() + timeoutMs;
    return new Promise((resolve) => {
      const look = (late?: Error): void => {
        const state = channel.getConnectivityState(true);
        const trying = state === connectivityState.IDLE || state === connectivityState.CONNECTING;
        if (trying && !late) channel.watchConnectivityState(state, deadline, look);
        else resolve(state === connectivityState.READY);
      };
      look();
    });
  }

  call<Request, Response>(
    address: string,
    method: MethodDefinition<Request, Response>,
    request: Request,
    timeoutMs: number,
    lifetime?: Lifetime,
  ): Promise<Response> {
    const line = this.lineTo(address);
    line.calls++;
    const { path, requestSerialize, responseDeserialize } = method;
    const options = { deadline: Date.now() + timeoutMs };
    return new Promise((resolve, reject) => {
      const call = line.client.makeUnaryRequest(
        path,
        requestSerialize,
        responseDeserialize,
        request,
        bearer(this.token),
        options,
        (error, response) => {
          line.calls--;
          stopListening?.();
          if (!error) return resolve(response!);
          const failure = fromStatus(error, address);
          if (line.calls === 0 && failure.code === 'UNAVAILABLE' && this.clients.get(address) === line)
            this.hangUp(address);
          reject(failure);
        },
      );
      const stopListening = lifetime?.onEnd(() => call.cancel());
    });
  }

  close(): void {
    for (const address of this.clients.keys()) this.hangUp(address);
  }

  private lineTo(address: string): { client: Client; calls: number } {
    if (!this.clients.has(address)) this.clients.set(address, { client: dial(address, this.tls), calls: 0 });
    return this.clients.get(address)!;
  }

  private hangUp(address: string): void {
    this.clients.get(address)?.client.close();
    this.clients.delete(address);
  }
}
