import type { LogServer } from '../../../packages/log/log-server.js';
import { LogReply, LogRequest } from '../../../packages/protocol/generated/deadheat/v1/log.js';
import { waitMsOf } from '../../../packages/protocol/operations.js';
import type { Cancel, Transport } from '../../../packages/protocol/ports.js';
import type { Process } from './process.js';
import type { Simulation } from './simulation.js';

const SILENCE_MS = 10_000;
const UNAVAILABLE: LogReply = { result: { $case: 'failure', value: { code: 'UNAVAILABLE', message: 'No answer.' } } };

export interface Message {
  readonly client: Process;
  readonly address: string;
  readonly request: LogRequest;
  /** Absent on the way to the service. */
  readonly reply?: LogReply;
}

/** Like the real transport, it fails a request to a dead process at once, and an unanswered one after a silence. */
export class Network {
  /** Lets a story take a message out of the network. It may deliver it later, any number of times. */
  intercept: ((message: Message, deliver: () => void) => boolean) | undefined;
  /** Sees each request as it is sent, and gives what checks the replies to it. */
  audit: ((request: LogRequest) => (reply: LogReply) => void) | undefined;
  /** Passes messages through their wire format, which is too slow for every run. */
  encodes = false;
  private readonly listeners = new Map<string, { process: Process; server: LogServer }>();

  constructor(private readonly sim: Simulation) {}

  listen(process: Process, server: LogServer): void {
    this.listeners.set(process.name, { process, server });
  }

  transportOf(client: Process): Transport {
    return { send: (address, request, onReply) => this.send({ client, address, request }, onReply) };
  }

  private send(message: Message, onReply: (reply: LogReply) => void): Cancel {
    const { sim } = this;
    const { client, request } = message;
    const commits = request.op?.$case === 'push' || request.op?.$case === 'append';
    const audit = this.audit?.(request);
    const waits: Cancel[] = [];
    let open = true;
    const close = () => {
      open = false;
      cancelSilence();
      for (const cancel of waits) sim.carry(cancel);
    };
    const receive = (reply: LogReply) => {
      if (commits && open) sim.atCommit(client);
      client.run(() => {
        if (!open) return;
        waits.length = 0;
        close();
        onReply(reply);
      });
    };
    const cancelSilence = client.after(waitMsOf(request) + SILENCE_MS, () => receive(UNAVAILABLE));
    const answer = (reply: LogReply) => {
      if (this.audit) audit?.(reply);
      if (!open) return;
      const received = this.encodes ? LogReply.decode(Buffer.from(LogReply.encode(reply).finish())) : reply;
      this.transmit({ ...message, reply }, () => receive(received));
    };
    if (commits) sim.atCommit(client);
    client.run(() => this.transmit(message, () => this.serve(message, answer, waits)));
    return close;
  }

  private serve({ address, request }: Message, answer: (reply: LogReply) => void, waits: Cancel[]): void {
    const { process, server } = this.listeners.get(address)!;
    const stopWatching = process.life.onEnd(() => answer(UNAVAILABLE));
    const received = this.encodes ? LogRequest.decode(Buffer.from(LogRequest.encode(request).finish())) : request;
    process.run(() => {
      const cancel = server.handle(received, (reply) =>
        process.run(() => {
          stopWatching();
          answer(reply);
        }),
      );
      if (waitMsOf(request) > 0) waits.push(() => process.run(cancel));
    });
  }

  private transmit(message: Message, arrive: () => void): void {
    const { sim } = this;
    const deliver = () =>
      sim.carry(() => {
        sim.trace?.(describe(message));
        arrive();
      });
    if (this.intercept?.(message, deliver)) return;
    const cut = message.client.cutOff || this.listeners.get(message.address)!.process.cutOff;
    if (cut || sim.random.chance(sim.faults.drop)) {
      sim.trace?.(`lost: ${describe(message)}`);
      return;
    }
    deliver();
    if (sim.random.chance(sim.faults.duplicate)) sim.holdBack(deliver);
  }
}

function describe({ client, address, request, reply }: Message): string {
  const body = JSON.stringify((reply?.result ?? request.op)!.value, (key, value) => {
    if (value?.type === 'Buffer') return value.data.length;
    if (key === 'frames') return value.map(({ offset, end }: { offset: number; end: number }) => `${offset}-${end}`);
    return key === 'policy' ? undefined : value;
  });
  return `${client.name} ${reply ? '<-' : '->'} ${address} ${request.op!.$case} ${request.log!.id} ${body}`;
}
