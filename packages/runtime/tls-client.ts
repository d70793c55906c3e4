import { once } from 'node:events';
import { isIP, type Socket } from 'node:net';
import { connect } from 'node:tls';
import { CallCredentials, ChannelCredentials, type experimental } from '@grpc/grpc-js';
import { messageOf } from '../protocol/errors.js';
import { hostOf } from './address.js';
import { Certificates } from './certificates.js';
import { explainTlsFailure } from './tls-failures.js';
import type { TlsSettings } from './tls-settings.js';

const HANDSHAKE_MS_MAX = 10_000;

/** grpc-js's own credentials keep the files that they were made with, through every reconnection. */
export class TlsCredentials extends ChannelCredentials {
  constructor(
    private readonly address: string,
    private readonly settings: TlsSettings,
    /** Where its user gives the CA, for an error to name. */
    private readonly caSetting?: string,
  ) {
    super();
  }

  _isSecure(): boolean {
    return true;
  }

  _equals(other: ChannelCredentials): boolean {
    return this === other;
  }

  _createSecureConnector(): experimental.SecureConnector {
    return {
      connect: async (socket) => ({ socket: await this.shakeHands(socket), secure: true }),
      waitForReady: async () => {},
      getCallCredentials: () => CallCredentials.createEmpty(),
      destroy: () => {},
    };
  }

  private async shakeHands(socket: Socket): Promise<Socket> {
    const host = hostOf(this.address);
    const secure = connect({
      socket,
      host,
      servername: isIP(host) ? undefined : host,
      secureContext: Certificates.of(this.settings).latest().context,
      rejectUnauthorized: true,
      ALPNProtocols: ['h2'],
    });
    try {
      await once(secure, 'secureConnect', { signal: AbortSignal.timeout(HANDSHAKE_MS_MAX) });
      return secure;
    } catch (error) {
      const hungUp = (error as NodeJS.ErrnoException).code === 'ECONNRESET';
      const cause = hungUp ? 'it hung up, so it is stopping or does not speak TLS' : messageOf(error);
      throw new Error(explainTlsFailure(error, this.caSetting) ?? `the TLS handshake failed: ${cause}`);
    } finally {
      // grpc-js listens only later, and for a while.
      secure.on('error', () => {});
    }
  }
}
