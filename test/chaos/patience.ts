import { setTimeout as sleep } from 'node:timers/promises';

/** Far longer than anything needs on a healed cluster: it tells stuck from slow. */
const PATIENCE_MS = 90_000;

export async function unlessStuck<T>(what: string, work: Promise<T>): Promise<T> {
  const done = new AbortController();
  const stuck = sleep(PATIENCE_MS, undefined, done).then(() => Promise.reject(new Error(`Stuck waiting for ${what}.`)));
  return Promise.race([work, stuck]).finally(() => done.abort());
}

/** Repeats an attempt until it gives something other than false or a failure. */
export async function eventually<T>(what: string, attempt: () => Promise<T | false>, everyMs = 250): Promise<T> {
  let last = 'it has not happened';
  for (const deadline = performance.now() + PATIENCE_MS; performance.now() < deadline; await sleep(everyMs)) {
    try {
      const result = await attempt();
      if (result !== false) return result;
    } catch (error) {
      last = String(error);
    }
  }
  throw new Error(`Stuck waiting for ${what}: ${last}`);
}
