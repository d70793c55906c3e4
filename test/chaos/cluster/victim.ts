import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { Journal } from '../journal.js';
import { unlessStuck } from '../patience.js';

const RESTART_MS = 1_000;
/** Left alone, V8 enlarges its heap and puts off collecting for minutes, which looks just like a leak. */
const NODE_FLAGS = [
  '--max-semi-space-size=4',
  '--expose-gc',
  `--require=${fileURLToPath(new URL('collect-garbage.cjs', import.meta.url))}`,
];

export interface Program {
  readonly id: string;
  readonly file: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

/** A real process that faults are aimed at. Once it is ready, ending by itself is a violation. */
export class Victim {
  private child: ChildProcess | undefined;
  private endIsExpected = false;
  private isAbandoned = false;

  constructor(
    private readonly program: Program,
    private readonly journal: Journal,
  ) {}

  get id(): string {
    return this.program.id;
  }

  get pid(): number | undefined {
    return this.child?.pid;
  }

  /** A service gives up if its store is away when it starts, so this tries again as a supervisor would. */
  async start(): Promise<void> {
    while (!this.child && !this.isAbandoned && !(await this.spawn())) await sleep(RESTART_MS);
  }

  signal(name: 'SIGSTOP' | 'SIGCONT'): void {
    this.child?.kill(name);
  }

  async kill(): Promise<void> {
    await this.end('SIGKILL');
  }

  async terminate(): Promise<void> {
    const ending = await unlessStuck('its exit', this.end('SIGTERM')).catch(() => this.kill().then(() => 'a hang'));
    if (ending) this.journal.violation(`${this.id} answered SIGTERM with ${ending}.`);
  }

  /** Kills it for good, without waiting. */
  abandon(): void {
    this.isAbandoned = true;
    void this.kill();
  }

  /** Says how it ended, unless that was with exit code 0. */
  private async end(signal: NodeJS.Signals): Promise<string | undefined> {
    if (!this.child) return undefined;
    this.endIsExpected = true;
    this.child.kill(signal);
    const [code, fatalSignal] = await once(this.child, 'exit');
    return code === 0 ? undefined : (fatalSignal ?? `exit code ${code}`);
  }

  /** Whether it became ready. */
  private spawn(): Promise<boolean> {
    const { id, file, args, env } = this.program;
    const child = fork(file, args, { env: { PATH: process.env.PATH, ...env }, execArgv: NODE_FLAGS, silent: true });
    this.child = child;
    this.endIsExpected = false;
    let isReady = false;
    return new Promise((resolve) => {
      for (const input of [child.stdout!, child.stderr!]) {
        createInterface({ input }).on('line', (line) => {
          this.journal.note(id, line);
          isReady ||= line.includes('is ready');
          if (isReady) resolve(true);
        });
      }
      child.on('message', ({ failure }: { failure?: Error }) => failure && this.journal.note(id, failure.message));
      child.once('exit', (code, signal) => {
        this.child = undefined;
        resolve(false);
        if (!isReady || this.endIsExpected) return;
        this.journal.violation(`${id} ended by itself (${signal ?? `exit code ${code}`}).`);
        void this.start();
      });
    });
  }
}
