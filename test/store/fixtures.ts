import { expect, onTestFinished, vi } from 'vitest';
import { openStore } from '../../packages/store/open.js';
import type { Commit, Store } from '../../packages/store/store.js';
import { proxyFor } from '../support/proxy.js';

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
