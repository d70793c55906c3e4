import type { ServerDuplexStream } from '@grpc/grpc-js';
import { Bell } from '../protocol/bell.js';
import { DeadheatError } from '../protocol/errors.js';
import type {
  ExchangeResponse_Answer as Answer,
  ExchangeRequest,
  ExchangeResponse,
  LogReply,
  LogRequest,
  LogServiceServer,
} from '../protocol/generated/deadheat/v1/log.js';
import type { Lifetime } from '../protocol/lifetime.js';
import { batchBytesOf } from '../protocol/operations.js';
import type { Cancel } from '../protocol/ports.js';
import { Coalescer } from './coalescer.js';
import { toStatus } from './grpc-common.js';

/** Always replies, and never synchronously. */
export type LogHandler = (request: LogRequest, onReply: (reply: LogReply) => void) => Cancel;

/** Past this, a stream is not read until the store has caught up, which slows its caller. */
const UNSTORED_BYTES_MAX = 32 * 1_048_576;

/** The service's end of GrpcTransport. When `serving` ends, each stream finishes its writes and closes. */
export function exchangeService(handle: LogHandler, serving: Lifetime): LogServiceServer {
  return { exchange: (stream) => void serve(stream, handle, serving) };
}

async function serve(
  stream: ServerDuplexStream<ExchangeRequest, ExchangeResponse>,
  handle: LogHandler,
  serving: Lifetime,
): Promise<void> {
  const running = new Map<number, Cancel>();
  const progress = new Bell();
  let [unstoredBytes, open, callerDone] = [0, true, false];
  const outgoing = new Coalescer<Answer>((answers) => open && stream.write({ answers }));

  const start = (id: number, request: LogRequest): void => {
    unstoredBytes += batchBytesOf(request);
    const cancel = handle(request, (reply) => {
      running.delete(id);
      unstoredBytes -= batchBytesOf(request);
      outgoing.add({ id, reply }, pageBytesOf(reply));
      if (unstoredBytes < UNSTORED_BYTES_MAX) stream.resume();
      progress.ring();
    });
    running.set(id, cancel);
  };
  stream.on('data', ({ calls, cancels }: ExchangeRequest) => {
    if (serving.ended) return;
    for (const { id, request } of calls) start(id, request ?? { log: undefined, op: undefined });
    for (const id of cancels) running.get(id)?.();
    if (unstoredBytes >= UNSTORED_BYTES_MAX) stream.pause();
  });

  await new Promise<void>((finish) => {
    const check = (): void => {
      if (!open || (serving.ended && unstoredBytes === 0) || (callerDone && running.size === 0)) finish();
    };
    stream.on('cancelled', () => {
      open = false;
      check();
    });
    stream.on('end', () => {
      callerDone = true;
      check();
    });
    stream.on('close', serving.onEnd(check));
    progress.listen(() => (callerDone || serving.ended) && check());
  });
  outgoing.flush();
  if (open && serving.ended)
    stream.emit('error', toStatus(new DeadheatError('UNAVAILABLE', 'The service is shutting down.')));
  else if (open) stream.end();
  open = false;
  for (const cancel of running.values()) cancel();
}

function pageBytesOf({ result }: LogReply): number {
  return result?.$case === 'read'
    ? result.value.frames.reduce((bytes, frame) => bytes + frame.batch.length + 80, 0)
    : 0;
}
