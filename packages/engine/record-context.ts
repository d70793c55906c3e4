import { START_OF_1974 } from '../client/encode-record.js';
import { DeadheatError } from '../protocol/errors.js';
import type { Context, EmitOptions, MapKey, StateMap, TableView, Timers } from '../sdk/context.js';
import { checkFields } from '../sdk/known-fields.js';
import type { AnyQueue } from '../sdk/queue.js';
import type { HandlerWork } from './handler-work.js';
import type { Origin } from './outbox.js';
import type { OpenKey } from './state/keyed-state.js';
import { checkKeyPart, MapView } from './state/map-view.js';

const EMIT_OPTIONS: readonly (keyof EmitOptions)[] = ['key', 'timestamp', 'headers'];
const TIMER_OPTIONS = ['time'];

/** Good only while its record or timer is being handled. Later use would land in whichever step happened to be open. */
export class RecordContext implements Context {
  readonly key: string | null;
  readonly #work: HandlerWork;
  readonly #origin: Origin;
  readonly #eventTime: number;
  #opened: OpenKey | undefined;
  #signal: AbortSignal | undefined;
  #timers: Timers | undefined;
  #closed = false;

  /** `eventTime` is for `Outbox.add`. */
  constructor(
    work: HandlerWork,
    origin: Origin,
    readonly watermark: number,
    readonly recordWatermark: number,
    eventTime: number,
  ) {
    this.key = origin.key;
    this.#work = work;
    this.#origin = origin;
    this.#eventTime = eventTime;
  }

  get state(): unknown {
    return this.#key().state;
  }

  set state(state: unknown) {
    this.#key().state = state;
  }

  get now(): number {
    return this.#work.time;
  }

  get signal(): AbortSignal {
    this.#signal ??= this.#work.signals.create();
    return this.#signal;
  }

  // These are closures so that a handler can destructure them. Most are made only for a handler that uses them.
  readonly emit = (queue: AnyQueue, value: unknown, options?: EmitOptions): void => {
    if (options !== undefined && options !== null)
      checkFields(options, EMIT_OPTIONS, 'The options of ctx.emit(queue, value, options)');
    this.#open().outbox.add(nameOf(queue, 'ctx.emit'), value, options, this.#origin, this.#eventTime);
  };

  get clear(): Context['clear'] {
    return () => {
      this.#live();
      this.#key().clear();
    };
  }

  get map(): Context['map'] {
    return <Value, Key extends MapKey>(name: string) => {
      this.#live();
      checkKeyPart(name, "A map's name");
      const map = this.#key().map(name);
      return new MapView(map, () => this.#live()) as StateMap<Value, Key>;
    };
  }

  get table(): Context['table'] {
    return <Value>(queue: AnyQueue) => {
      const view = this.#open().tables?.view(nameOf(queue, 'ctx.table'));
      if (view) return view as TableView<Value>;
      throw new DeadheatError(
        'HANDLER_FAILED',
        `It looks in ${queue.name}, which is not among its tables. Add it to them.`,
      );
    };
  }

  get timers(): Timers {
    this.#timers ??= {
      set: (name, at, options) => {
        const { timers, timed } = this.#live();
        if (options !== undefined) checkFields(options, TIMER_OPTIONS, "A timer's options");
        const time = options?.time ?? 'processing';
        checkKeyPart(name, "A timer's name");
        if (!timed) throw new DeadheatError('HANDLER_FAILED', 'It sets a timer, and has no onTimer. Add one.');
        if (!Number.isSafeInteger(at))
          throw invalid(`Timer ${name} is set to ${String(at)}. Give whole epoch milliseconds.`);
        if (time !== 'processing' && time !== 'event') throw invalid(`A timer's time must be 'processing' or 'event'.`);
        if (time === 'processing' && at < START_OF_1974 && this.now >= START_OF_1974)
          throw invalid(
            `Timer ${name} is set to ${at}, before 1974. Give epoch milliseconds: for a delay, ctx.now + ${at}.`,
          );
        timers.set(this.key, name, at, time);
      },
      clear: (name) => this.#live().timers.clear(this.key, name),
      get: (name) => this.#open().timers.get(this.key, name),
    };
    return this.#timers;
  }

  close(): void {
    this.#closed = true;
  }

  #key(): OpenKey {
    const { state } = this.#open();
    this.#opened ??= state.open(this.key);
    return this.#opened;
  }

  #open(): HandlerWork {
    if (!this.#closed) return this.#work;
    throw new DeadheatError(
      'HANDLER_FAILED',
      'ctx was used after its handler had returned. Await everything that uses it.',
    );
  }

  /** Maps and timers share their index with the next step, so a handler that runs on after losing must not reach them. */
  #live(): HandlerWork {
    if (!this.#open().signals.aborted) return this.#work;
    throw new DeadheatError('CANCELLED', 'The step can no longer commit.');
  }
}

function nameOf(queue: AnyQueue, call: string): string {
  const name = queue?.name;
  if (name !== undefined) return name;
  const given = typeof queue === 'string' ? `the name ${JSON.stringify(queue)}` : typeof queue;
  throw new DeadheatError(
    'HANDLER_FAILED',
    `${call} takes a queue first, and got ${given}. Give what defineQueue returned.`,
  );
}

function invalid(message: string): DeadheatError {
  return new DeadheatError('INVALID_VALUE', message);
}
