import { type Duration, toMs } from '../protocol/duration.js';
import type { CallRequest, CallResponse } from '../protocol/generated/deadheat/v1/grid.js';
import { writeJson } from '../protocol/json-write.js';

export interface CallOptions {
  /** For each call, the wait for an instance included. 30 seconds by default. */
  timeout?: Duration;
  /** Calls take turns between instances, unless they stick to one: this proxy's own with true, or a key's with a string. */
  sticky?: boolean | string;
  /** Lets a call be sent again when its instance dies or freezes before answering. Otherwise that is OUTCOME_UNKNOWN. */
  idempotent?: boolean;
}

/** A service's methods as its callers see them. Arguments and results travel as JSON. */
export type ServiceProxy<Methods> = {
  [Name in keyof Methods as Methods[Name] extends (...parameters: never[]) => unknown
    ? Name
    : never]: Methods[Name] extends (...parameters: infer Parameters) => infer Result
    ? (...parameters: Parameters) => Promise<Awaited<Result>>
    : never;
};

type MethodCaller = (method: string, parameters: readonly unknown[]) => Promise<unknown>;

export function methodCaller(
  send: (request: CallRequest) => Promise<CallResponse>,
  service: string,
  { timeout = 0, sticky, idempotent = false }: CallOptions & { sticky?: string },
): MethodCaller {
  const settings = { service, timeoutMs: toMs(timeout, 'timeout'), stickyKey: sticky ?? '', idempotent };
  return async (method, parameters) => {
    // An optional parameter that was passed as undefined is simply left out.
    const given = parameters.slice(0, parameters.findLastIndex((parameter) => parameter !== undefined) + 1);
    const { result } = await send({ ...settings, method, arguments: writeJson(given, 'arguments', -1) });
    return result === undefined ? undefined : JSON.parse(result);
  };
}

export function serviceProxy<Methods>(call: MethodCaller): ServiceProxy<Methods> {
  // With a `then`, awaiting the proxy itself would make a call.
  const get = (_: object, method: string | symbol): unknown =>
    typeof method === 'string' && method !== 'then' && method !== 'toJSON'
      ? (...parameters: unknown[]) => call(method, parameters)
      : undefined;
  return new Proxy({}, { get }) as ServiceProxy<Methods>;
}
