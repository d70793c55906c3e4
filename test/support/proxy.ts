import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

type Direction = 'requests' | 'replies';

export interface TcpProxy {
  readonly port: number;
  /** Bytes taken from the server so far. */
  readonly replyBytes: number;
  /** Breaks every open connection. New ones are accepted. */
  cut(): void;
  /** Holds all traffic, of new connections too, as a frozen peer or a partition would. */
  stall(): void;
  /** Lets requests through, and holds their replies. */
  stallReplies(): void;
  /** Lets requests through, and breaks a connection in place of delivering its reply. */
  dropReplies(): void;
  /** Ends a stall, delivering what was held, and stops dropping replies. */
  resume(): void;
  close(): Promise<void>;
}

/** A loopback proxy to a loopback port, for breaking or slowing the network between two real programs. The delay is each way. */
export async function startProxy(
  targetPort: number,
  { host = '127.0.0.1', port = 0, delayMs = 0 } = {},
): Promise<TcpProxy> {
  const sockets = new Map<Socket, Direction>();
  const stalled = new Set<Direction>();
  let dropsReplies = false;
  let replyBytes = 0;

  const later = (run: () => unknown) => (delayMs > 0 ? setTimeout(run, delayMs) : run());

  function relay(direction: Direction, from: Socket, to: Socket) {
    sockets.set(from.setNoDelay(), direction);
    from.on('data', (chunk: Buffer) => {
      if (direction === 'replies') replyBytes += chunk.length;
      if (direction === 'replies' && dropsReplies) from.destroy();
      else later(() => to.write(chunk) || from.pause());
    });
    to.on('drain', () => stalled.has(direction) || from.resume());
    from.on('error', () => {});
    from.on('close', () => {
      sockets.delete(from);
      later(() => to.destroySoon());
    });
    if (stalled.has(direction)) from.pause();
  }

  function stall(...directions: Direction[]) {
    for (const direction of directions) stalled.add(direction);
    for (const [socket, direction] of sockets) if (stalled.has(direction)) socket.pause();
  }

  function cut() {
    for (const socket of sockets.keys()) socket.destroy();
  }

  const server = createServer((client) => {
    const target = connect(targetPort, '127.0.0.1');
    relay('requests', client, target);
    relay('replies', target, client);
  });
  await once(server.listen(port, host), 'listening');

  return {
    port: (server.address() as AddressInfo).port,
    get replyBytes() {
      return replyBytes;
    },
    cut,
    stall: () => stall('requests', 'replies'),
    stallReplies: () => stall('replies'),
    dropReplies() {
      dropsReplies = true;
    },
    resume() {
      stalled.clear();
      dropsReplies = false;
      for (const socket of sockets.keys()) socket.resume();
    },
    async close() {
      cut();
      await new Promise((closed) => server.close(closed));
    },
  };
}

/** A proxy in front of the one loopback server that `url` names, and the URL that goes through it. */
export async function proxyFor(url: string, delayMs = 0): Promise<TcpProxy & { readonly url: string }> {
  const proxied = new URL(url);
  const proxy = await startProxy(Number(proxied.port), { delayMs });
  proxied.port = String(proxy.port);
  return Object.assign(proxy, { url: proxied.href });
}
