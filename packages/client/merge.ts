import { Bell } from '../protocol/bell.js';
import type { Lifetime } from '../protocol/lifetime.js';

/** Items from several sources as they come. Each source runs at most one item ahead of the consumer. */
export async function* merge<T>(sources: readonly AsyncIterator<T>[], lifetime: Lifetime): AsyncGenerator<T> {
  const settled: { source: AsyncIterator<T>; result: Promise<IteratorResult<T>> }[] = [];
  const arrivals = new Bell();
  const pull = (source: AsyncIterator<T>): void => {
    const result = source.next();
    const arrive = (): void => {
      settled.push({ source, result });
      arrivals.ring();
    };
    result.then(arrive, arrive);
  };
  sources.forEach(pull);
  for (let open = sources.length; open > 0; ) {
    if (settled.length === 0) await arrivals.wait(lifetime);
    lifetime.throwIfEnded();
    const { source, result } = settled.shift()!;
    const { done, value } = await result;
    if (done) {
      open--;
    } else {
      pull(source);
      yield value;
    }
  }
}
