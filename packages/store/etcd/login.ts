import { InterceptingCall, type Interceptor } from '@grpc/grpc-js';
import type { Etcd3 } from 'etcd3';
import { messageOf } from '../../protocol/errors.js';
import { CONNECT_TIMEOUT_MS } from '../driver.js';
import type { EtcdUser } from '../url.js';

/** etcd says these before it has done anything, so the call may be made again. */
const STALE_TOKEN = /stale auth token|revision (of|in) .* is old/;
/** The second comes of taking the name in a client certificate for the user. */
const NO_TOKEN = /user name is empty|permission denied/;

/**
 * Keeps a token for one member. etcd3's own login opens a connection each time and never closes it, and doesn't log in
 * again when a change of users or roles has outdated the token.
 */
export class Login {
  private token: string | undefined;
  private pending: Promise<void> | undefined;

  constructor(private readonly user: EtcdUser) {}

  readonly interceptor: Interceptor = (options, next) =>
    new InterceptingCall(next(options), {
      start: (metadata, _listener, start) => {
        if (this.token && !options.method_definition.path.endsWith('/Authenticate')) metadata.set('token', this.token);
        start(metadata, {
          // On etcd's own words, etcd3 would repeat the call with the same token until its deadline.
          onReceiveStatus: (status, pass) =>
            pass({ ...status, details: status.details.replace('invalid auth token', 'stale auth token') }),
        });
      },
    });

  async during<T>(member: Etcd3, call: () => Promise<T>): Promise<T> {
    if (this.token === undefined) await this.logIn(member);
    const used = this.token;
    try {
      return await call();
    } catch (error) {
      if (!(used ? STALE_TOKEN : NO_TOKEN).test(messageOf(error))) throw error;
      if (this.token === used) await this.logIn(member);
      return call();
    }
  }

  private logIn(member: Etcd3): Promise<void> {
    this.pending ??= member.auth
      .authenticate(this.user, { deadline: Date.now() + CONNECT_TIMEOUT_MS })
      .then(
        ({ token }) => token,
        // So that the services can be given their user before etcd asks for one.
        (error) => (messageOf(error).includes('authentication is not enabled') ? '' : Promise.reject(error)),
      )
      .then((token) => {
        this.token = token;
      })
      .finally(() => {
        this.pending = undefined;
      });
    return this.pending;
  }
}
