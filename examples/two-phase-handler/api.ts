// The four gRPC calls that the protocol needs. The stubs are generated from proto/, as they can be for any language.
import { credentials, Metadata, type ServiceError } from '@grpc/grpc-js';
import {
  type GetRecordsRequest,
  type GetRecordsResponse,
  type PushAtRequest,
  type PushAtResponse,
  QueueServiceClient,
} from '../../packages/protocol/generated/deadheat/v1/queue.js';
import {
  type CompareAndSwapRequest,
  type CompareAndSwapResponse,
  type GetStateRequest,
  type GetStateResponse,
  StateServiceClient,
} from '../../packages/protocol/generated/deadheat/v1/state.js';

const CALL_TIMEOUT_MS = 5_000;

export interface Api {
  getRecords(request: GetRecordsRequest): Promise<GetRecordsResponse>;
  pushAt(request: PushAtRequest): Promise<PushAtResponse>;
  getState(request: GetStateRequest): Promise<GetStateResponse>;
  compareAndSwap(request: CompareAndSwapRequest): Promise<CompareAndSwapResponse>;
  close(): void;
}

type Method<Request, Response> = (
  request: Request,
  metadata: Metadata,
  options: { deadline: number },
  callback: (error: ServiceError | null, response: Response) => void,
) => unknown;

/** A gateway's gRPC address serves both queues and state. */
export function dial(token: string, queueAddress: string, stateAddress: string = queueAddress): Api {
  const options = { 'grpc.max_reconnect_backoff_ms': 1_000 };
  const queues = new QueueServiceClient(queueAddress, credentials.createInsecure(), options);
  const state = new StateServiceClient(stateAddress, credentials.createInsecure(), options);
  const metadata = new Metadata();
  metadata.set('authorization', `Bearer ${token}`);

  function promised<Request, Response>(method: Method<Request, Response>): (request: Request) => Promise<Response> {
    return (request) =>
      new Promise((resolve, reject) => {
        const deadline = Date.now() + CALL_TIMEOUT_MS;
        method(request, metadata, { deadline }, (error, response) => (error ? reject(error) : resolve(response)));
      });
  }

  return {
    getRecords: promised(queues.get.bind(queues)),
    pushAt: promised(queues.pushAt.bind(queues)),
    getState: promised(state.get.bind(state)),
    compareAndSwap: promised(state.compareAndSwap.bind(state)),
    close(): void {
      queues.close();
      state.close();
    },
  };
}
