import { Channel, type ClientOptions } from '@grpc/grpc-js';
import { noop } from 'cockatiel';
import { Etcd3 } from 'etcd3';
import { Certificates } from '../../runtime/certificates.js';
import { TlsCredentials } from '../../runtime/tls-client.js';
import type { TlsOptions } from '../../runtime/tls-settings.js';
import { CALL_TIMEOUT_MS, CONNECT_TIMEOUT_MS } from '../driver.js';
import type { EtcdAddress } from '../url.js';
import { Login } from './login.js';

export interface Deadline {
  readonly deadline: number;
}

/** Sends every call to one member of the cluster, and after a failure to whichever answers first. */
export class Members {
  private readonly clients: readonly Etcd3[];
  private readonly logins = new Map<Etcd3, Login>();
  private chosen: Promise<Etcd3> | undefined;

  constructor(
    { endpoints, user, tls }: EtcdAddress,
    private readonly probeKey: Buffer,
  ) {
    if (tls) Certificates.of(tls).latest();
    this.clients = endpoints.map((endpoint) => {
      const login = user && new Login(user);
      const client = newClient(endpoint, tls, login);
      if (login) this.logins.set(client, login);
      return client;
    });
  }

  /** Runs `call` once, and again only if etcd turned away its token. */
  async use<T>(call: (member: Etcd3, deadline: Deadline) => Promise<T>, timeoutMs = CALL_TIMEOUT_MS): Promise<T> {
    const deadline = Date.now() + timeoutMs;
    this.chosen ??= this.choose();
    const choice = this.chosen;
    try {
      const member = await choice;
      return await this.loggedIn(member, () => call(member, { deadline }));
    } catch (error) {
      if (this.chosen === choice) this.chosen = undefined;
      throw error;
    }
  }

  /** After a failure that no call saw. */
  chooseAgain(): void {
    this.chosen = undefined;
  }

  /** A linearizable read, which only a member in touch with a quorum can answer. */
  async probe(member: Etcd3): Promise<Etcd3> {
    await this.loggedIn(member, () =>
      member.kv.range({ key: this.probeKey, count_only: true }, { deadline: Date.now() + CONNECT_TIMEOUT_MS }),
    );
    return member;
  }

  close(): void {
    for (const client of this.clients) client.close();
  }

  private loggedIn<T>(member: Etcd3, call: () => Promise<T>): Promise<T> {
    return this.logins.get(member)?.during(member, call) ?? call();
  }

  private choose(): Promise<Etcd3> {
    return Promise.any(this.clients.map((client) => this.probe(client))).catch(({ errors }: AggregateError) => {
      // Without its own message, it is described by each member's.
      throw new AggregateError(errors);
    });
  }
}

function newClient(endpoint: string, tls: TlsOptions | undefined, login: Login | undefined): Etcd3 {
  const security: ClientOptions = {
    interceptors: login ? [login.interceptor] : [],
    // etcd3's own TLS would keep the files as they were at the start.
    channelFactoryOverride:
      tls &&
      ((address, _, options) => new Channel(address, new TlsCredentials(address, tls, "the URL's cacert"), options)),
  };
  return new Etcd3({
    hosts: endpoint,
    // By default etcd3 resends a write whose reply was lost, and the commit then looks as if it had lost a race.
    faultHandling: { global: noop, host: () => noop },
    grpcOptions: {
      ...security,
      'grpc.enable_retries': 0,
      // Reads bound themselves, and may ask for more than the default of 4 MiB.
      'grpc.max_receive_message_length': -1,
      // etcd3 makes a new channel after a failure. A shared pool would hand it the same dead connection.
      'grpc.use_local_subchannel_pool': 1,
      'grpc.enable_channelz': 0,
    },
  });
}
