import type { Client, ClientDuplexStream, ServiceError } from '@grpc/grpc-js';
import { DeadheatError, toFailure } from '../protocol/errors.js';
import type {
  ExchangeRequest_Call as Call,
  ExchangeRequest,
  ExchangeResponse,
  LogReply,
  LogRequest,
} from '../protocol/generated/deadheat/v1/log.js';
import { batchBytesOf, isLongRunning, waitMsOf } from '../protocol/operations.js';
import type { Cancel, Transport } from '../protocol/ports.js';
import { Coalescer } from './coalescer.js';
import { bearer, dial } from './grpc-client.js';
import { fromStatus, LOG_SERVICE } from './grpc-common.js';
import type { TlsSettings } from './tls-settings.js';

/** A stream that leaves a request unanswered for this long is given up. Hedging has long since gone round it. */
const SILENCE_SECONDS_MAX = 10;
/** Every thread has several links, so an idle cluster would feel a finer clock. */
const TICK_SECONDS = 5;
const REDIAL_AFTER_MS = 50;

/** One stream to each replica, shared by all of a process's requests. */
export class GrpcTransport implements Transport {
  private readonly links = new Map<string, Link>();

  constructor(
    private readonly token: string,
    private readonly tls?: TlsSettings,
  ) {}

  send(address: string, request: LogRequest, onReply: (reply: LogReply) => void): Cancel {
    let link = this.links.get(address);
    if (!link || (link.broken && performance.now() - link.broken.at > REDIAL_AFTER_MS)) {
      link = new Link(address, this.token, this.tls);
      this.links.set(address, link);
    }
    return link.send(request, onReply);
  }

  close(): void {
    for (const link of this.links.values()) link.break(new DeadheatError('CANCELLED', 'The connection was closed.'));
    this.links.clear();
  }
}

interface Unanswered {
  /** Absent once it is cancelled. It is still owed a reply, which is how a silent replica is noticed. */
  onReply: ((reply: LogReply) => void) | undefined;
  secondsLeft: number;
}

class Link {
  broken: { at: number; reply: LogReply } | undefined;
  private readonly client: Client;
  private readonly stream: ClientDuplexStream<ExchangeRequest, ExchangeResponse>;
  private readonly unanswered = new Map<number, Unanswered>();
  private readonly outgoing = new Coalescer<Call | number>((items) => this.write(items));
  private readonly clock = setInterval(() => this.tick(), 1_000 * TICK_SECONDS).unref();
  private lastId = 0;

  constructor(
    private readonly address: string,
    token: string,
    tls: TlsSettings | undefined,
  ) {
    const { path, requestSerialize, responseDeserialize } = LOG_SERVICE.exchange;
    this.client = dial(address, tls);
    this.stream = this.client.makeBidiStreamRequest(path, requestSerialize, responseDeserialize, bearer(token));
    this.stream.on('data', ({ answers }: ExchangeResponse) => {
      for (const { id, reply } of answers) this.answer(id, reply!);
    });
    this.stream.on('error', (error: ServiceError) => this.break(fromStatus(error, address)));
    this.stream.on('end', () => this.break(new DeadheatError('UNAVAILABLE', `${address} has shut down.`)));
  }

  send(request: LogRequest, onReply: (reply: LogReply) => void): Cancel {
    if (this.broken) {
      const immediate = setImmediate(onReply, this.broken.reply);
      return () => clearImmediate(immediate);
    }
    const id = ++this.lastId;
    const waitMs = isLongRunning(request) ? Infinity : waitMsOf(request);
    const call: Unanswered = { onReply, secondsLeft: waitMs / 1_000 + SILENCE_SECONDS_MAX };
    this.unanswered.set(id, call);
    this.outgoing.add({ id, request }, batchBytesOf(request));
    return () => {
      call.onReply = undefined;
      if (waitMs > 0 && this.unanswered.has(id)) this.outgoing.add(id, 0);
    };
  }

  break(error: DeadheatError): void {
    if (this.broken) return;
    this.broken = { at: performance.now(), reply: { result: { $case: 'failure', value: toFailure(error) } } };
    clearInterval(this.clock);
    this.stream.cancel();
    this.client.close();
    for (const id of this.unanswered.keys()) this.answer(id, this.broken.reply);
  }

  private write(items: (Call | number)[]): void {
    if (this.broken) return;
    const calls = items.filter((item) => typeof item !== 'number');
    this.stream.write({ calls, cancels: items.filter((item) => typeof item === 'number') });
  }

  private answer(id: number, reply: LogReply): void {
    const call = this.unanswered.get(id);
    this.unanswered.delete(id);
    call?.onReply?.(reply);
  }

  /** Counting ticks, and not time, keeps a process that was itself frozen from blaming the replica. */
  private tick(): void {
    for (const call of this.unanswered.values()) {
      call.secondsLeft -= TICK_SECONDS;
      if (call.secondsLeft > -TICK_SECONDS) continue;
      this.break(
        new DeadheatError('UNAVAILABLE', `${this.address} has not answered for ${SILENCE_SECONDS_MAX} seconds.`),
      );
      return;
    }
  }
}
