import type { Cluster } from '../client/cluster.js';
import type { Logs } from '../client/logs.js';
import { formatOf, type QueueFormat } from '../client/queue-format.js';
import { DeadheatError } from '../protocol/errors.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import type { Handler } from '../sdk/handler.js';
import { HandlerWork } from './handler-work.js';
import { StepRegister } from './step-register.js';
import type { Target, Work } from './target.js';

/** Commits a handler's steps to its shard's register. */
export class HandlerTarget extends StepRegister implements Target {
  constructor(
    private readonly cluster: Cluster,
    logs: Logs,
    log: LogRef,
    private readonly handler: Handler,
    private readonly generation: number,
  ) {
    super(logs, log);
  }

  begin(): Work {
    const { handler, generation, outputFormat } = this;
    return new HandlerWork({ handler, generation, register: this, outputFormat }, this.cluster.world.now());
  }

  private readonly outputFormat = (name: string): QueueFormat => {
    const declared = this.handler.outputs?.find((output) => output.name === name);
    if (declared) return formatOf(this.cluster.knownQueue(name), declared);
    throw new DeadheatError('HANDLER_FAILED', `It emits to ${name}, which is not among its outputs. Add it to them.`);
  };
}
