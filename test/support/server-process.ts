import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const START_TIMEOUT_MS = 60_000;

export interface StoreServer {
  readonly url: string;
  /** The URL of an empty store on this server. */
  freshUrl(): Promise<string>;
  /** Ends the server and removes its data. */
  stop(): Promise<void>;
  /** Crashes the server, and keeps its data. */
  kill(): Promise<void>;
  /** Crashes the server if it is running, then starts it on the same ports and data. */
  restart(): Promise<void>;
}

export interface ServerCommand {
  program: string;
  args: string[];
  options?: SpawnOptions;
  logFile: string;
  /** Ends the server at once, with no chance to save anything. */
  crashSignal: NodeJS.Signals;
  /** Rejects until the server takes calls. */
  probe(): Promise<unknown>;
}

/** A server that can be crashed and started again, and that ends with this process. */
export class ServerProcess {
  private static readonly running = new Set<ServerProcess>();
  private child: ChildProcess | undefined;

  static {
    process.prependListener('exit', () => {
      for (const server of ServerProcess.running) void server.kill();
    });
  }

  constructor(private readonly command: ServerCommand) {}

  get isRunning(): boolean {
    return ServerProcess.running.has(this);
  }

  async start(): Promise<void> {
    if (this.isRunning) return;
    const { program, args, options, logFile, probe } = this.command;
    const log = openSync(logFile, 'a');
    this.child = spawn(program, args, { ...options, stdio: ['ignore', log, log] });
    closeSync(log);
    await once(this.child, 'spawn');
    ServerProcess.running.add(this);
    this.child.once('exit', () => ServerProcess.running.delete(this)).unref();
    for (const deadline = Date.now() + START_TIMEOUT_MS; ; await sleep(50)) {
      try {
        return void (await probe());
      } catch (cause) {
        if (this.isRunning && Date.now() < deadline) continue;
        await this.kill();
        throw new Error(`${program} did not start:\n${readFileSync(logFile, 'utf8').slice(-2000)}`, { cause });
      }
    }
  }

  async kill(): Promise<void> {
    if (!this.child || !this.isRunning) return;
    this.child.ref();
    this.child.kill(this.command.crashSignal);
    await once(this.child, 'exit');
  }
}
