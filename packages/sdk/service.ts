import { checkName } from '../protocol/names.js';
import { aFunction, aString, aWholeNumber, checkOptions, type Rule } from './options.js';

const INSTANCES_MAX = 1_000;

/** Where a service's instances run. They all run on handler-runners. */
export interface Placement {
  /** This many in the cluster, spread evenly. */
  readonly total?: number;
  /** This many on each runner, or with `total` at most this many. */
  readonly perNode?: number;
  /** Only on runners with all these labels. By itself it means one on each. */
  readonly where?: Readonly<Record<string, string>>;
  /** One instance, on a runner that has the handler's shard for this key. It takes no other setting. */
  readonly affinity?: { readonly handler: { readonly name: string } | string; readonly key: string };
}

/** The client's package adds `client`. */
export interface ServiceContext {
  /** The runner's id. */
  readonly node: string;
  /**
   * Above that of every instance that started before this one. A singleton that is cut off can briefly run beside its
   * successor, so have whatever it writes to refuse a lower epoch than it has seen.
   */
  readonly epoch: number;
  /** Aborts when the instance must stop. */
  readonly signal: AbortSignal;
  /** With affinity: a key's committed state, from this node's replica of the shard. It may be a step behind. */
  state<State = unknown>(key?: string): Promise<State | undefined>;
}

export interface ServiceOptions<Methods> {
  name: string;
  /** `{ total: 1 }` by default. */
  placement?: Placement;
  /**
   * Gives the methods that can be called. In an upgrade it runs while the old version is still the current one, and if
   * it throws on any node, the old version stays.
   */
  start(ctx: ServiceContext): Methods | Promise<Methods>;
  /** Background work, begun once the instance is current. If it throws, the instance is started again. */
  run?(ctx: ServiceContext): unknown;
  /** Runs after the last call has been answered. Not after a crash. */
  stop?(ctx: ServiceContext): unknown;
}

export interface Service<Methods = unknown> extends ServiceOptions<Methods> {
  readonly kind: 'service';
}

const anObject: Rule = ['an object', (value) => typeof value === 'object' && value !== null && !Array.isArray(value)];

const RULES: Record<keyof ServiceOptions<never>, Rule> = {
  name: aString,
  placement: anObject,
  start: aFunction,
  run: aFunction,
  stop: aFunction,
};

const COUNT_RULES: Record<Exclude<keyof Placement, 'affinity'>, Rule> = {
  total: aWholeNumber(1, INSTANCES_MAX),
  perNode: aWholeNumber(1, INSTANCES_MAX),
  where: ['an object of strings', (value) => anObject[1](value) && Object.values(value as object).every(aString[1])],
};

const AFFINITY_RULES: Record<string, Rule> = {
  handler: ['a handler or its name', (value) => aString[1](value) || (value as { kind: string }).kind === 'handler'],
  key: aString,
};

export function defineService<Methods>(options: ServiceOptions<Methods>): Service<Methods> {
  const { name, placement } = options;
  checkName(name, 'service');
  checkOptions(`Service ${name}`, options, RULES, ['start']);
  if (placement?.affinity) {
    checkOptions(`The placement of ${name}, which has an affinity`, placement, { affinity: anObject });
    checkOptions(`The affinity of ${name}`, placement.affinity, AFFINITY_RULES, ['handler', 'key']);
  } else if (placement) {
    checkOptions(`The placement of ${name}`, placement, { ...COUNT_RULES, affinity: anObject });
  }
  return { ...options, kind: 'service' };
}
