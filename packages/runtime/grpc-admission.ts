import { constants, type ServerHttp2Stream } from 'node:http2';
import type { Server as Listener } from 'node:net';
import {
  type Server,
  ServerInterceptingCall,
  type ServerInterceptingCallInterface,
  type ServerInterceptor,
} from '@grpc/grpc-js';
import type { DeadheatError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { SMALL_BYTES } from './allowance.js';
import { capacity, type Seats } from './capacity.js';
import { LOG_SERVICE, toStatus } from './grpc-common.js';
import { Traffic } from './traffic.js';

/** A process that is full must not pass for dead. */
const VITAL_METHOD = /^\/grpc\.health\.v1\.Health\/Check$|\.NodeService\/(Ping|Report)$|\.TelemetryService\/Measure$/;
/** A message starts with a byte that says if it is compressed, and then its length. */
const PREFIX_BYTES = 5;
const DEFLATE_RATIO_MAX = 1_032;
/** By default it is no more than one call's, so calls that wait would starve one that is being read. */
const CONNECTION_WINDOW_BYTES = 4 * 1_048_576;
const widened = new WeakSet<object>();

/** Keeps a gRPC port's calls within the process's capacity. It must be the first interceptor. */
export const admitCalls: ServerInterceptor = ({ path, responseStream }, call) => {
  if (VITAL_METHOD.test(path)) return new ServerInterceptingCall(call);
  const { exchanges, subscribers, calls } = capacity;
  return new AdmittedCall(call, path === LOG_SERVICE.exchange.path ? exchanges : responseStream ? subscribers : calls);
};

/** For a server that is bound. grpc-js has no option for it. */
export function limitConnections(server: Server): void {
  const { http2Servers } = server as unknown as { http2Servers: Map<Listener, unknown> };
  for (const listener of http2Servers.keys()) listener.maxConnections = LIMITS.connections;
}

function widenWindow({ session }: ServerHttp2Stream): void {
  if (!session || session.destroyed || widened.has(session)) return;
  widened.add(session);
  session.setLocalWindowSize(CONNECTION_WINDOW_BYTES);
}

class AdmittedCall extends ServerInterceptingCall {
  /** grpc-js can neither tell a message's size before it is read, nor end a call whose caller doesn't read. */
  private readonly stream: ServerHttp2Stream;
  private readonly traffic: Traffic;
  private readonly isExchange: boolean;
  private readonly prefix = Buffer.allocUnsafe(PREFIX_BYTES);
  private prefixBytes = 0;
  private bytesToCome = 0;

  constructor(
    private readonly call: ServerInterceptingCallInterface,
    private readonly seats: Seats,
  ) {
    super(call);
    const { stream } = call as unknown as { stream: ServerHttp2Stream };
    this.stream = stream;
    this.isExchange = seats === capacity.exchanges;
    const line = {
      pause: () => stream.pause(),
      resume: () => call.startRead(),
      refuse: this.isExchange ? undefined : (error: DeadheatError) => call.sendStatus(toStatus(error)),
      hangUp: () => {
        // Callers see UNAVAILABLE.
        stream.close(constants.NGHTTP2_REFUSED_STREAM);
        stream.destroy();
      },
    };
    this.traffic = new Traffic(line, this.isExchange ? capacity.packedRequests : capacity.plainRequests);
  }

  override start(listener: Parameters<ServerInterceptingCall['start']>[0]): void {
    const refusal = this.seats.take();
    if (refusal) {
      this.call.sendStatus(toStatus(refusal));
      return;
    }
    widenWindow(this.stream);
    this.stream.on('data', (chunk: Buffer) => this.take(chunk));
    this.stream.once('close', () => {
      this.seats.leave();
      this.traffic.close();
    });
    this.call.start(listener);
  }

  override startRead(): void {
    if (!this.traffic.paused) this.call.startRead();
  }

  override sendMessage(message: unknown, callback: () => void): void {
    this.call.sendMessage(message, () => {
      this.traffic.unread(0);
      callback();
    });
    this.traffic.unread(this.stream.writableLength);
  }

  override sendStatus(...status: Parameters<ServerInterceptingCall['sendStatus']>): void {
    this.traffic.dropRequest();
    this.call.sendStatus(...status);
  }

  private take(chunk: Buffer): void {
    const { traffic } = this;
    // What follows a refusal is read only to be dropped.
    if (traffic.paused) return;
    const announced = this.walk(chunk);
    if (announced > SMALL_BYTES) traffic.expect(announced);
    // An exchange charges each of a message's writes until it is stored.
    if (this.bytesToCome === 0) traffic.arrived(this.isExchange ? 0 : Infinity);
    else traffic.received(chunk.length);
  }

  /** Gives the size of the messages that begin in the chunk. */
  private walk(chunk: Buffer): number {
    const { prefix } = this;
    let announced = 0;
    for (let at = 0; at < chunk.length; ) {
      const skipped = Math.min(this.bytesToCome, chunk.length - at);
      this.bytesToCome -= skipped;
      at += skipped;
      if (at < chunk.length) prefix[this.prefixBytes++] = chunk[at++]!;
      if (this.prefixBytes < PREFIX_BYTES) continue;
      this.prefixBytes = 0;
      this.bytesToCome = prefix.readUInt32BE(1);
      announced += this.bytesToCome * (prefix[0] === 1 ? DEFLATE_RATIO_MAX : 1);
    }
    return announced;
  }
}
