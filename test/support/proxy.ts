import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

export interface TcpProxy {
  readonly port: number;
  /** Bytes that the server has sent, delivered or not. */
  readonly replyBytes: number;
  /** Breaks every open connection. New ones are accepted. */
  cut(): void;
  /** Holds all traffic, of new connections too, as a frozen peer or a partition would. */
  stall(): void;
  /** Lets requests through, and breaks a connection in place of delivering a reply of at least this size. */
  dropReplies(bytesMin?: number): void;
  /** Ends a stall, delivering what was held, and stops dropping replies. */
  resume(): void;
  close(): Promise<void>;
}

/** A loopback proxy to a loopback port, for breaking the network between two real programs. */
export async function startProxy(targetPort: number): Promise<TcpProxy> {
  const sockets = new Set<Socket>();
  let stalled = false;
  let droppedBytesMin = Infinity;
  let replyBytes = 0;

  function relay(from: Socket, to: Socket, passes: (chunk: Buffer) => boolean) {
    sockets.add(from.setNoDelay());
    from.on('data', (chunk: Buffer) => {
      if (!passes(chunk)) from.destroy();
      else if (!to.write(chunk)) from.pause();
    });
    to.on('drain', () => stalled || from.resume());
    from.on('error', () => {});
    from.on('close', () => {
      sockets.delete(from);
      to.destroySoon();
    });
    if (stalled) from.pause();
  }

  const server = createServer((client) => {
    const target = connect(targetPort, '127.0.0.1');
    relay(client, target, () => true);
    relay(target, client, (chunk) => {
      replyBytes += chunk.length;
      return chunk.length < droppedBytesMin;
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  function cut() {
    for (const socket of sockets) socket.destroy();
  }

  return {
    port: (server.address() as AddressInfo).port,
    get replyBytes() {
      return replyBytes;
    },
    cut,
    stall() {
      stalled = true;
      for (const socket of sockets) socket.pause();
    },
    dropReplies(bytesMin = 0) {
      droppedBytesMin = bytesMin;
    },
    resume() {
      stalled = false;
      droppedBytesMin = Infinity;
      for (const socket of sockets) socket.resume();
    },
    async close() {
      cut();
      await new Promise((closed) => server.close(closed));
    },
  };
}

/** A proxy in front of the one loopback server that `url` names, and the URL that goes through it. */
export async function proxyFor(url: string): Promise<TcpProxy & { readonly url: string }> {
  const proxied = new URL(url);
  const proxy = await startProxy(Number(proxied.port));
  proxied.port = String(proxy.port);
  return Object.assign(proxy, { url: proxied.href });
}
