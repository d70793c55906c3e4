import { parentPort, Worker } from 'node:worker_threads';
import { DeadheatError, type Failure, fromFailure, messageOf, toFailure } from '../../packages/protocol/errors.js';
import { usersStack } from './users-stack.js';

// Calls into a worker thread. That contains the faults of users' code, but is no security boundary.

type Methods = Record<string, (...parameters: never[]) => unknown>;

interface Answer {
  readonly id: number;
  readonly result?: unknown;
  readonly failure?: Failure;
}

export class Thread<Api extends Methods> {
  /** Rejects when the thread ends, for whatever reason. */
  readonly ended: Promise<never>;
  private readonly worker: Worker;
  private readonly waiting = new Map<number, (answer: Answer) => void>();
  private failure: Failure | undefined;
  private lastId = 0;
  private end!: (cause: string) => void;

  constructor(entry: URL, workerData?: unknown) {
    // Users' code has no need of the node's secrets, and must not log them by accident.
    const env = Object.fromEntries(
      Object.entries(process.env).filter(([name]) => !/^DEADHEAT_(TOKEN|STORE|DATABASES)$/.test(name)),
    );
    this.worker = new Worker(entry, { workerData, env });
    this.worker.on('message', (answer: Answer) => this.waiting.get(answer.id)?.(answer));
    this.ended = new Promise((_, reject) => {
      this.end = (cause) => {
        this.failure ??= toFailure(new DeadheatError('HANDLER_FAILED', cause));
        for (const [id, answer] of this.waiting) answer({ id, failure: this.failure });
        reject(fromFailure(this.failure));
      };
    });
    this.ended.catch(() => {});
    this.worker.on('error', (error: Error) => this.end(usersStack(error?.stack ?? messageOf(error))));
    this.worker.on('exit', (code) => this.end(`Its thread exited with code ${code}.`));
  }

  call<Name extends keyof Api>(
    method: Name,
    ...parameters: Parameters<Api[Name]>
  ): Promise<Awaited<ReturnType<Api[Name]>>> {
    if (this.failure) return Promise.reject(fromFailure(this.failure));
    const id = ++this.lastId;
    this.worker.postMessage({ id, method, parameters });
    return new Promise((resolve, reject) => {
      this.waiting.set(id, ({ result, failure }) => {
        this.waiting.delete(id);
        if (failure) reject(fromFailure(failure));
        else resolve(result as Awaited<ReturnType<Api[Name]>>);
      });
    });
  }

  async terminate(cause: string): Promise<void> {
    this.end(cause);
    await this.worker.terminate();
  }
}

/** The thread's own side. */
export function answerCalls(methods: Methods): void {
  parentPort!.on('message', async ({ id, method, parameters }: { id: number; method: string; parameters: never[] }) => {
    try {
      parentPort!.postMessage({ id, result: await methods[method]!(...parameters) });
    } catch (error) {
      parentPort!.postMessage({ id, failure: toFailure(error) });
    }
  });
}
