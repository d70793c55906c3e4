import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, vi } from 'vitest';
import { openStore } from '../../packages/store/open.js';
import type { Commit, Store } from '../../packages/store/store.js';
import { proxyFor } from '../support/proxy.js';

export const UNAVAILABLE = { code: 'STORE_UNAVAILABLE' };
export const EVERYTHING = { after: 0, bytesMax: Number.MAX_SAFE_INTEGER };

/** Opens a store until the test ends, and keeps the problems that it reports. */
export async function open(url: string, namespace: 'queue' | 'state' = 'queue') {
  const problems: string[] = [];
  const store = await openStore(url, { namespace, onProblem: (message) => problems.push(message) });
  onTestFinished(() => store.close());
  return Object.assign(store, { problems });
}

export async function proxied(url: string) {
  const proxy = await proxyFor(url);
  onTestFinished(() => proxy.close());
  return proxy;
}

export async function untilTestEnds<Server extends { stop(): Promise<void> }>(starting: Promise<Server>) {
  const server = await starting;
  onTestFinished(() => server.stop());
  return server;
}

/** Resolves once hints flow. */
export async function watch(store: Store) {
  const listener = { changed: vi.fn(), resumed: vi.fn() };
  store.watch(listener);
  await expect.poll(() => listener.resumed).toHaveBeenCalled();
  listener.resumed.mockClear();
  return listener;
}

export function blob(number: number, content: string | Buffer = `blob ${number}`) {
  return { number, bytes: Buffer.from(content) };
}

export function commitOf(version: number, parts: Partial<Commit> = {}): Commit {
  return { version, head: Buffer.from(`head ${version}`), puts: [], deletes: [], ...parts };
}

export async function versionOf(store: Store, cell: string) {
  return (await store.read(cell))?.version;
}

/** Runs one role of child.ts, and resolves at its first message. `shellPrelude` can set its limits. */
export async function startChild(role: string, target: string, shellPrelude = '') {
  const command = [process.execPath, '--import', 'tsx', fileURLToPath(new URL('child.ts', import.meta.url))];
  const child = spawn('bash', ['-c', `${shellPrelude}\nexec "$@"`, 'child', ...command, role, target], {
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  const messages: unknown[] = [];
  let errorOutput = '';
  child.on('message', (message) => messages.push(message));
  child.stderr!.on('data', (chunk) => {
    errorOutput += chunk;
  });
  const exitCode = once(child, 'close').then(([code]) => code);
  const crash = async () => {
    child.kill('SIGKILL');
    await exitCode;
  };
  onTestFinished(crash);
  await Promise.race([once(child, 'message'), exitCode]);
  expect(messages, errorOutput).not.toEqual([]);
  return Object.assign(child, { messages, ended: exitCode, crash });
}

export function upTo(count: number) {
  return Array.from({ length: count }, (_, index) => index + 1);
}
