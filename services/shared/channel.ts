import { type Failure, fromFailure, toFailure } from '../../packages/protocol/errors.js';

export type Methods = Record<string, (...parameters: never[]) => unknown>;

interface Call {
  readonly id: number;
  readonly method: string;
  readonly parameters: never[];
}

interface Answer {
  readonly id: number;
  readonly result?: unknown;
  readonly failure?: Failure;
}

interface Port {
  on(event: 'message', listener: (message: Call | Answer) => void): unknown;
  postMessage(message: Call | Answer): void;
}

/** One end of calls between two threads, in both directions. */
export class Channel<Api extends Methods> {
  private readonly waiting = new Map<number, (answer: Answer) => void>();
  private failure: Failure | undefined;
  private lastId = 0;

  constructor(
    private readonly port: Port,
    private readonly own: Methods,
  ) {
    port.on('message', (message) =>
      'method' in message ? this.answer(message) : this.waiting.get(message.id)?.(message),
    );
  }

  call<Name extends keyof Api & string>(
    method: Name,
    ...parameters: Parameters<Api[Name]>
  ): Promise<Awaited<ReturnType<Api[Name]>>> {
    if (this.failure) return Promise.reject(fromFailure(this.failure));
    const id = ++this.lastId;
    this.port.postMessage({ id, method, parameters });
    return new Promise((resolve, reject) => {
      this.waiting.set(id, ({ result, failure }) => {
        this.waiting.delete(id);
        if (failure) reject(fromFailure(failure));
        else resolve(result as Awaited<ReturnType<Api[Name]>>);
      });
    });
  }

  /** Fails every call, now and later. */
  protected close(failure: Failure): void {
    this.failure ??= failure;
    for (const [id, answer] of this.waiting) answer({ id, failure: this.failure });
  }

  private async answer({ id, method, parameters }: Call): Promise<void> {
    try {
      this.port.postMessage({ id, result: await this.own[method]!(...parameters) });
    } catch (error) {
      this.port.postMessage({ id, failure: toFailure(error) });
    }
  }
}
