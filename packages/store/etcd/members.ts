import { noop } from 'cockatiel';
import { Etcd3 } from 'etcd3';
import { CALL_TIMEOUT_MS, CONNECT_TIMEOUT_MS } from '../driver.js';

export interface Deadline {
  readonly deadline: number;
}

/** Sends every call to one member of the cluster, and after a failure to whichever answers first. */
export class Members {
  private readonly clients: readonly Etcd3[];
  private chosen: Promise<Etcd3> | undefined;

  constructor(
    endpoints: readonly string[],
    private readonly probeKey: Buffer,
  ) {
    this.clients = endpoints.map(newClient);
  }

  /** Runs `call` once. */
  async use<T>(call: (member: Etcd3, deadline: Deadline) => Promise<T>, timeoutMs = CALL_TIMEOUT_MS): Promise<T> {
    const deadline = Date.now() + timeoutMs;
    this.chosen ??= this.choose();
    const choice = this.chosen;
    try {
      return await call(await choice, { deadline });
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
    await member.kv.range({ key: this.probeKey, count_only: true }, { deadline: Date.now() + CONNECT_TIMEOUT_MS });
    return member;
  }

  close(): void {
    for (const client of this.clients) client.close();
  }

  private choose(): Promise<Etcd3> {
    return Promise.any(this.clients.map((client) => this.probe(client))).catch(({ errors }: AggregateError) => {
      // Without its own message, it is described by each member's.
      throw new AggregateError(errors);
    });
  }
}

function newClient(endpoint: string): Etcd3 {
  return new Etcd3({
    hosts: endpoint,
    // By default etcd3 resends a write whose reply was lost, and the commit then looks as if it had lost a race.
    faultHandling: { global: noop, host: () => noop },
    grpcOptions: {
      'grpc.enable_retries': 0,
      // Reads bound themselves, and may ask for more than the default of 4 MiB.
      'grpc.max_receive_message_length': -1,
      // etcd3 makes a new channel after a failure. A shared pool would hand it the same dead connection.
      'grpc.use_local_subchannel_pool': 1,
      'grpc.enable_channelz': 0,
    },
  });
}
