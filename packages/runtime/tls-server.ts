import type { RequestListener, ServerOptions } from 'node:http';
import { createServer, type Server } from 'node:https';
import { Socket } from 'node:net';
import type { TLSSocket, TlsOptions } from 'node:tls';
import { ServerCredentials, type ServerInterceptingCallInterface } from '@grpc/grpc-js';
import { Bell } from '../protocol/bell.js';
import { DeadheatError } from '../protocol/errors.js';
import { Certificates, type Loaded } from './certificates.js';
import type { TlsSettings } from './tls-settings.js';

const REREAD_EVERY_MS = 1_000;
const FIRST_BYTE_MS_MAX = 10_000;
const HANDSHAKE_RECORD = 0x16;
/** cert-manager renews with a third of the lifetime left, so by a tenth it has failed to. */
const LIFETIME_LEFT_MIN = 0.1;

/** TLS for all of a service's ports. New connections get the files as they are renewed, and open ones carry on. */
export class ServerTls {
  private readonly certificates: Certificates;
  private readonly renewals = new Bell();
  private readonly timer: NodeJS.Timeout;
  /** A caller without a certificate is let in, and `refusalOf` keeps the cluster's token from it. */
  private readonly handshake: TlsOptions;
  private loaded: Loaded;

  constructor(
    private readonly settings: TlsSettings,
    private readonly logger: { info(message: string): void; warn(message: string): void },
  ) {
    this.certificates = Certificates.of(settings);
    this.loaded = this.certificates.latest();
    this.handshake = { requestCert: settings.mutual ?? false, rejectUnauthorized: false };
    let known: string[] = [];
    this.timer = setInterval(() => {
      this.reread();
      for (const problem of this.problems) if (!known.includes(problem)) logger.warn(problem);
      known = this.problems;
    }, REREAD_EVERY_MS).unref();
  }

  get expiresAt(): number {
    return Date.parse(this.loaded.own!.validTo);
  }

  get problems(): string[] {
    const { refusal } = this.certificates;
    const problems = refusal ? [`${refusal} The files from before stay in use.`] : [];
    const leftMs = this.expiresAt - Date.now();
    if (leftMs < LIFETIME_LEFT_MIN * (this.expiresAt - Date.parse(this.loaded.own!.validFrom))) {
      const end = new Date(this.expiresAt).toISOString();
      problems.push(
        `The TLS certificate ${leftMs < 0 ? 'expired' : 'expires'} at ${end}. Renew ${this.settings.cert}.`,
      );
    }
    return problems;
  }

  /** For a caller that has shown the cluster's own token. Under mutual TLS, that alone is not enough. */
  refusalOf(caller: Socket | ServerInterceptingCallInterface): DeadheatError | undefined {
    if (!this.settings.mutual || isCertified(caller)) return undefined;
    return new DeadheatError(
      'UNAUTHENTICATED',
      "With mutual TLS, the cluster's own token needs a valid client certificate from the cluster's CA. " +
        'Set DEADHEAT_TLS_CERT and DEADHEAT_TLS_KEY, or use a token with a role.',
    );
  }

  grpcCredentials(): ServerCredentials {
    const credentials = new RenewableCredentials(this.handshake, this.loaded.pems);
    this.renewals.listen(() => credentials.renew(this.loaded.pems));
    return credentials;
  }

  httpServer(options: ServerOptions, handle: RequestListener): Server {
    const server = createServer({ ...options, ...this.handshake, ...this.loaded.pems }, handle);
    this.renewals.listen(() => server.setSecureContext(this.loaded.pems));
    return answeringPlainHttp(server);
  }

  close(): void {
    clearInterval(this.timer);
  }

  private reread(): void {
    const latest = this.certificates.latest();
    if (latest === this.loaded) return;
    this.loaded = latest;
    this.renewals.ring();
    this.logger.info(
      `The TLS files have changed. The certificate lasts until ${new Date(this.expiresAt).toISOString()}.`,
    );
  }
}

class RenewableCredentials extends ServerCredentials {
  renew(pems: Loaded['pems']): void {
    this.updateSecureContextOptions(pems);
  }

  _equals(other: ServerCredentials): boolean {
    return this === other;
  }
}

/** Node calls a resumed TLS 1.3 session authorized even if it began without a certificate, so one must be there too. */
function isCertified(caller: Socket | ServerInterceptingCallInterface): boolean {
  if (!(caller instanceof Socket)) return caller.getAuthContext().sslPeerCertificate !== undefined;
  const socket = caller as TLSSocket;
  return socket.authorized && socket.getPeerX509Certificate() !== undefined;
}

/** OpenSSL would hang up without a word on a caller that has left the s out of https. */
function answeringPlainHttp(server: Server): Server {
  const [shakeHands] = server.listeners('connection');
  const body = JSON.stringify({ code: 'TLS_FAILED', message: 'This port speaks TLS. Use https:// in its URL.' });
  const head = `HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\ncontent-length: ${body.length}\r\nconnection: close`;
  const silent = new Set<Socket>();
  const { close } = server;
  // The HTTP server doesn't know of a connection before its handshake, and would wait for it.
  server.close = (done) => {
    for (const socket of silent) socket.destroy();
    return close.call(server, done);
  };
  return server.removeAllListeners('connection').on('connection', (socket: Socket) => {
    const drop = (): unknown => socket.destroy();
    const timer = setTimeout(drop, FIRST_BYTE_MS_MAX).unref();
    silent.add(socket);
    socket.on('error', drop).once('close', () => silent.delete(socket));
    socket.once('readable', () => {
      const start: Buffer | null = socket.read();
      if (!start) return drop();
      if (start[0] !== HANDSHAKE_RECORD) return socket.resume().end(`${head}\r\n\r\n${body}`);
      clearTimeout(timer);
      silent.delete(socket);
      socket.unshift(start);
      return shakeHands!.call(server, socket);
    });
  });
}
