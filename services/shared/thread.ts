import { Worker } from 'node:worker_threads';
import { type Failure, fromFailure } from '../../packages/protocol/errors.js';
import { packageFile } from '../../packages/runtime/package-files.js';
import { Channel, type Methods } from './channel.js';
import { describeThrown } from './users-stack.js';

/** A worker thread. It contains the faults of users' code, but is no security boundary. */
export class Thread<Api extends Methods> extends Channel<Api> {
  /** Rejects when the thread ends, for whatever reason. */
  readonly ended: Promise<never>;
  private readonly worker: Worker;
  private end!: (cause: string) => void;

  constructor(entry: 'worker-main' | 'inspector-main', workerData?: unknown, own: Methods = {}) {
    // Users' code has no need of the node's secrets, and must not log them by accident.
    const env = Object.fromEntries(
      Object.entries(process.env).filter(([name]) => !/^DEADHEAT_(TOKEN|EXTRA_TOKEN|STORE|DATABASES)/.test(name)),
    );
    const heapMb = Number(process.env.DEADHEAT_WORKER_HEAP_MB);
    const worker = new Worker(packageFile(`dist/services/shared/${entry}.js`), {
      workerData,
      env,
      resourceLimits: heapMb > 0 ? { maxOldGenerationSizeMb: heapMb } : {},
    });
    super(worker, own);
    this.worker = worker;
    this.ended = new Promise((_, reject) => {
      this.end = (message) => {
        const failure: Failure = { code: 'HANDLER_FAILED', message };
        this.close(failure);
        reject(fromFailure(failure));
      };
    });
    this.ended.catch(() => {});
    worker.on('error', (error) => this.end(describeThrown(error)));
    worker.on('exit', (code) => this.end(`Its thread exited with code ${code}.`));
  }

  /** How long its event loop has waited for work, which is read without waking it. */
  get idleMs(): number {
    return this.worker.performance.eventLoopUtilization().idle;
  }

  async terminate(cause: string): Promise<void> {
    this.end(cause);
    await this.worker.terminate();
  }
}
