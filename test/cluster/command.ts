import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished } from 'vitest';
import { CLI } from '../support/cluster.js';
import { tempFolder } from '../support/servers.js';

/** Starts a command that runs until it is stopped, or the test ends. */
export function launch(args: string[], { env = {}, cwd = tempFolder() } = {}) {
  const unset = { DEADHEAT_URL: '', DEADHEAT_TOKEN: '', DEADHEAT_DATA: '' };
  const child = spawn(process.execPath, [CLI, ...args], { cwd, env: { ...process.env, ...unset, ...env } });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      output += text;
    });
  }
  // Its children share its pipes, so these close only when they have all gone too.
  const closed = once(child, 'close').then(([code, signal]) => code ?? signal);
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal);
    return closed;
  };
  onTestFinished(() => stop());
  return {
    stdin: child.stdin.on('error', () => {}),
    closed,
    output: () => output,
    stop,
    says: (text: string | RegExp) => expect.poll(() => output, { timeout: 60_000 }).toMatch(text),
  };
}
