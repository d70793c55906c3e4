import type { InstanceEntry } from '../client/catalog-entries.js';
import { DeadheatError } from '../protocol/errors.js';
import { readJson } from '../protocol/json-read.js';
import { writeJson } from '../protocol/json-write.js';
import { Lifetime, sleep } from '../protocol/lifetime.js';
import { LIMITS, tooLarge } from '../protocol/limits.js';
import { knownNames } from '../protocol/names.js';
import type { World } from '../protocol/ports.js';
import type { Service, ServiceContext } from '../sdk/service.js';

const DRAIN_MS_MAX = 5_000;
const STOP_MS_MAX = 2_000;
export const INSTANCE_STOP_MS_MAX = DRAIN_MS_MAX + STOP_MS_MAX;

export interface InstancePlan {
  readonly world: World;
  readonly definition: Service;
  /** What the context has beside its own fields. */
  readonly facilities: Omit<ServiceContext, 'node' | 'epoch' | 'signal'>;
  /** A thrown value as its user should read it. */
  describe(error: unknown): string;
}

/** One copy of a service, from `start` to `stop`. */
export class ServiceInstance {
  private methods: Record<string, (...parameters: unknown[]) => unknown> | undefined;
  private methodNames: string[] = [];
  private readonly calls = new Set<Promise<unknown>>();
  private running: Promise<unknown> | undefined;
  /** `run` is told at once, since a successor is beginning its own. Calls get to finish first. */
  private readonly runEnd = new AbortController();
  private readonly end = new AbortController();

  constructor(
    private readonly plan: InstancePlan,
    readonly entry: InstanceEntry,
  ) {}

  get callable(): boolean {
    return this.methods !== undefined && !this.runEnd.signal.aborted;
  }

  async start(): Promise<void> {
    await this.guarded('start', async () => {
      const methods = Object(await this.plan.definition.start(this.context(this.end)));
      [this.methods, this.methodNames] = [methods, methodNamesOf(methods)];
    });
  }

  /** Rejects if `run` throws before it is told to end. */
  async run(): Promise<void> {
    if (this.running || !this.callable) return;
    this.running = this.guarded('run', () => this.plan.definition.run?.(this.context(this.runEnd)));
    await this.running.catch((error) => this.runEnd.signal.aborted || Promise.reject(error));
  }

  async invoke(method: string, argumentsJson: string): Promise<string | undefined> {
    if (!this.methodNames.includes(method)) {
      const missing = `Service ${this.plan.definition.name} has no method ${JSON.stringify(method.slice(0, 100))}.`;
      throw new DeadheatError('METHOD_NOT_FOUND', `${missing} ${knownNames(this.methodNames, 'methods')}`);
    }
    const parameters = readJson(argumentsJson || '[]', LIMITS.jsonDepth + 1);
    if (!Array.isArray(parameters)) throw new DeadheatError('INVALID_ARGUMENT', 'The arguments must be a JSON array.');
    const call = this.guarded(method, async () => encodeResult(await this.methods![method]!(...parameters)));
    this.calls.add(call);
    return call.finally(() => this.calls.delete(call));
  }

  /** Nobody is left to tell of a failure here, and one that hangs is not waited for. */
  async stop(): Promise<void> {
    this.runEnd.abort();
    await this.within(DRAIN_MS_MAX, Promise.allSettled(this.calls));
    this.end.abort();
    if (!this.methods) return;
    const stop = (): unknown => this.plan.definition.stop?.(this.context(this.end));
    await this.within(
      STOP_MS_MAX,
      Promise.allSettled([Promise.allSettled([this.within(STOP_MS_MAX / 2, this.running)]).then(stop)]),
    );
  }

  private async within(limitMs: number, work: Promise<unknown> | undefined): Promise<void> {
    const waiting = new Lifetime();
    await Promise.race([work, sleep(this.plan.world, limitMs, waiting)]).finally(() => waiting.end());
  }

  private context({ signal }: AbortController): ServiceContext {
    // The facilities are made on first use, which spreading them would force.
    return Object.assign(Object.create(this.plan.facilities), {
      node: this.entry.node,
      epoch: this.entry.epoch,
      signal,
    });
  }

  private async guarded<T>(what: string, call: () => T): Promise<Awaited<T>> {
    try {
      return await call();
    } catch (error) {
      throw new DeadheatError(
        'SERVICE_FAILED',
        `${this.plan.definition.name}.${what} threw ${this.plan.describe(error)}`,
      );
    }
  }
}

/** Of a plain object, an instance of a class, or a module's namespace, whose functions are behind enumerable getters. */
function methodNamesOf(methods: Record<string, unknown>): string[] {
  const names = new Set<string>();
  const builtIn: unknown[] = [null, Object.prototype, Function.prototype];
  for (let holder = methods; !builtIn.includes(holder); holder = Object.getPrototypeOf(holder)) {
    for (const [name, { value, enumerable }] of Object.entries(Object.getOwnPropertyDescriptors(holder)))
      if (name !== 'constructor' && typeof (enumerable ? methods[name] : value) === 'function') names.add(name);
  }
  return [...names];
}

function encodeResult(result: unknown): string | undefined {
  const text = result === undefined ? undefined : writeJson(result, 'The result');
  const bytes = Buffer.byteLength(text ?? '');
  if (bytes > LIMITS.resultBytes) throw tooLarge('The result', bytes, LIMITS.resultBytes, 'Give it in parts.');
  return text;
}
