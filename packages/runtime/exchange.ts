import type { ServerDuplexStream } from '@grpc/grpc-js';
import { DeadheatError, toFailure } from '../protocol/errors.js';
import type {
  ExchangeResponse_Answer as Answer,
  ExchangeRequest_Call as Call,
  ExchangeRequest,
  ExchangeResponse,
  LogReply,
  LogRequest,
  LogServiceServer,
} from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime } from '../protocol/lifetime.js';
import { LIMITS } from '../protocol/limits.js';
import { batchBytesOf, bytesOfFrames } from '../protocol/operations.js';
import type { Cancel } from '../protocol/ports.js';
import { Allowance } from './allowance.js';
import { capacity } from './capacity.js';
import { Coalescer } from './coalescer.js';
import { toStatus } from './grpc-common.js';

/** Always replies, and never synchronously. */
export type LogHandler = (request: LogRequest, onReply: (reply: LogReply) => void) => Cancel;

type Stream = ServerDuplexStream<ExchangeRequest, ExchangeResponse>;

const ANSWER_OVERHEAD_BYTES = 256;
const NO_REQUEST: LogRequest = { log: undefined, op: undefined };

/** The service's end of GrpcTransport. When `serving` ends, each stream finishes its writes and closes. */
export function exchangeService(handle: LogHandler, serving: Lifetime): LogServiceServer {
  return { exchange: (stream) => new Exchange(stream, handle, serving).serve() };
}

class Exchange {
  private readonly open = new Lifetime();
  /** An object for each call, since a caller may use an id twice. */
  private readonly running = new Set<{ cancel?: Cancel }>();
  private readonly byId = new Map<number, { cancel?: Cancel }>();
  private readonly outgoing = new Coalescer<Answer>((answers) => this.write(answers));
  /** This stream's part of the process's unread answers. */
  private readonly unread = new Allowance(LIMITS.unreadBytesOfExchange);
  private unreadBytes = 0;
  private coalescedBytes = 0;
  private unstoredBytes = 0;
  private callerDone = false;

  constructor(
    private readonly stream: Stream,
    private readonly handle: LogHandler,
    private readonly serving: Lifetime,
  ) {}

  serve(): void {
    const { stream, open } = this;
    stream.on('data', (message: ExchangeRequest | DeadheatError) => this.take(message));
    stream.on('cancelled', () => open.end());
    stream.on('end', () => {
      this.callerDone = true;
      this.closeIfDone();
    });
    open.onEnd(() => {
      for (const { cancel } of this.running) cancel?.();
      capacity.answers.refund(this.unreadBytes);
    });
    open.onEnd(this.serving.onEnd(() => this.closeIfDone()));
  }

  private take(message: ExchangeRequest | DeadheatError): void {
    if (this.serving.ended || this.open.ended) return;
    if (message instanceof DeadheatError) {
      this.close(message);
      return;
    }
    startInOrder(message.calls, (call, onAnswered) => this.start(call, onAnswered));
    for (const id of message.cancels) this.byId.get(id)?.cancel?.();
  }

  private start({ id, request = NO_REQUEST }: Call, onAnswered?: () => void): void {
    const { operations, packedRequests } = capacity;
    if (this.open.ended) return;
    const refusal = operations.take();
    if (refusal) {
      this.answer(id, { result: { $case: 'failure', value: toFailure(refusal) } });
      if (onAnswered) queueMicrotask(onAnswered);
      return;
    }
    const call: { cancel?: Cancel } = {};
    const batchBytes = batchBytesOf(request);
    const finish = (reply?: LogReply): void => {
      this.running.delete(call);
      this.byId.delete(id);
      this.unstoredBytes -= batchBytes;
      operations.leave();
      packedRequests.refund(batchBytes);
      if (reply) this.answer(id, reply);
      onAnswered?.();
      this.closeIfDone();
    };
    this.running.add(call);
    this.byId.set(id, call);
    this.unstoredBytes += batchBytes;
    packedRequests.charge(batchBytes);
    call.cancel = this.handle(request, (reply) => {
      const bytes = pageBytesOf(reply);
      if (bytes === 0 || this.hasRoomFor(bytes)) finish(reply);
      else this.repeatWithRoom(request, bytes, call).then(finish, () => finish());
    });
  }

  /** Its own limit counts only once the process's answers add up, since a worker's shards may all read at once. */
  private hasRoomFor(bytes: number): boolean {
    const { answers } = capacity;
    return answers.fits(bytes) && (answers.used < answers.max / 3 || this.unread.fits(bytes));
  }

  /** A page that the caller has no room for is dropped, and read again when it has. */
  private async repeatWithRoom(request: LogRequest, bytes: number, call: { cancel?: Cancel }): Promise<LogReply> {
    const { answers } = capacity;
    await this.unread.reserve(bytes, this.open);
    await answers.reserve(bytes, this.open);
    const reply = await new Promise<LogReply>((resolve) => {
      call.cancel = this.handle(request, resolve);
    });
    // Not before the answer is charged, or its room would go to another.
    setImmediate(() => {
      this.unread.refund(bytes);
      answers.refund(bytes);
    });
    return reply;
  }

  private answer(id: number, reply: LogReply): void {
    if (this.open.ended) return;
    const pageBytes = pageBytesOf(reply);
    const bytes = pageBytes + ANSWER_OVERHEAD_BYTES;
    this.coalescedBytes += bytes;
    this.unreadBytes += bytes;
    this.unread.charge(bytes);
    capacity.answers.charge(bytes);
    this.outgoing.add({ id, reply }, pageBytes);
  }

  private write(answers: Answer[]): void {
    if (this.open.ended) return;
    const bytes = this.coalescedBytes;
    this.coalescedBytes = 0;
    this.stream.write({ answers }, () => {
      if (this.open.ended) return;
      this.unreadBytes -= bytes;
      this.unread.refund(bytes);
      capacity.answers.refund(bytes);
    });
  }

  private closeIfDone(): void {
    if (this.serving.ended && this.unstoredBytes === 0)
      this.close(new DeadheatError('UNAVAILABLE', 'The service is shutting down.'));
    else if (this.callerDone && this.running.size === 0) this.close();
  }

  private close(error?: DeadheatError): void {
    if (this.open.ended) return;
    this.outgoing.flush();
    if (error) this.stream.emit('error', toStatus(error));
    else this.stream.end();
    this.open.end();
  }
}

/** Starts one message's calls at once, except for reads that ask to go behind its writes. */
function startInOrder(calls: readonly Call[], start: (call: Call, onAnswered?: () => void) => void): void {
  const behind: Call[] = [];
  let writes = 0;
  const startReadsIfDue = (): void => {
    if (writes === 0) for (const call of behind) start(call);
  };
  for (const call of calls) {
    const { op } = call.request ?? NO_REQUEST;
    if (op?.$case === 'read' && op.value.behindWrites) {
      behind.push(call);
    } else if (op?.$case === 'append' || op?.$case === 'push') {
      writes++;
      start(call, () => {
        writes--;
        startReadsIfDue();
      });
    } else {
      start(call);
    }
  }
  startReadsIfDue();
}

function pageBytesOf({ result }: LogReply): number {
  if (result?.$case === 'read') return bytesOfFrames(result.value.frames);
  return result?.$case === 'move' ? bytesOfFrames(result.value.parcel?.frames ?? []) : 0;
}
