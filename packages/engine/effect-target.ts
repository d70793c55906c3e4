import type { DeploymentEntry } from '../client/catalog-entries.js';
import type { Logs } from '../client/logs.js';
import { DeadheatError } from '../protocol/errors.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import type { World } from '../protocol/ports.js';
import type { Effect, EffectContext } from '../sdk/effect.js';
import type { QueueRecord } from '../sdk/queue.js';
import { isRecordsHttpStatus } from './failure/blame.js';
import type { Letter } from './failure/dead-letter.js';
import type { ShardObserver } from './observer.js';
import { Outbox } from './outbox.js';
import { Signals } from './signals.js';
import { StepRegister } from './step-register.js';
import { blamingRecords, type Progress, type Target, type Work } from './target.js';

export interface EffectPlan {
  readonly effect: Effect;
  readonly deployment: DeploymentEntry;
  readonly register: LogRef;
  inputs(): readonly LogRef[];
}

/** Runs an effect for records, and then commits its position to its shard's register. */
export class EffectTarget extends StepRegister implements Target {
  private readonly world: World;
  /** The offsets whose runs have succeeded here and are not yet committed, so that a neighbour's failure doesn't repeat them. */
  private readonly done = new Set<number>();
  private directive: number | undefined;

  constructor(
    logs: Logs,
    private readonly plan: EffectPlan,
    observer: ShardObserver | undefined,
  ) {
    super(logs, plan.register, observer);
    this.world = logs.world;
  }

  begin(): Work {
    const { plan, step, done } = this;
    const input = plan.inputs()[0]!.id;
    const passed = step.cursors[input]?.offset ?? 0;
    for (const offset of done) if (offset < passed || step.directive !== this.directive) done.delete(offset);
    this.directive = step.directive;
    return new EffectWork(plan, this, `${plan.deployment.id}:${input}:`, done, Math.max(this.world.now(), step.time));
  }
}

class EffectWork implements Work {
  readonly full = false;
  readonly emitted = 0;
  private readonly signals = new Signals();
  private readonly outbox: Outbox;

  constructor(
    private readonly plan: EffectPlan,
    private readonly register: StepRegister,
    private readonly keyPrefix: string,
    private readonly done: Set<number>,
    private readonly time: number,
  ) {
    this.outbox = new Outbox(time);
  }

  async handle(record: QueueRecord): Promise<void> {
    const { signals, done } = this;
    const { effect } = this.plan;
    if (done.has(record.offset)) return;
    let signal: AbortSignal | undefined;
    const context: EffectContext = {
      idempotencyKey:
        this.keyPrefix + record.offset + (this.plan.deployment.timestampInKeys ? `:${record.timestamp}` : ''),
      get signal() {
        signal ??= signals.create();
        return signal;
      },
    };
    const result = await effect.run(record, context);
    if (result instanceof Response) checkResponse(result);
    if (!signals.aborted) done.add(record.offset);
  }

  giveUp(letter: Letter): void {
    this.outbox.addLetter(letter);
  }

  commit(progress: Progress): Promise<boolean> {
    const { register, time } = this;
    const { generation } = this.plan.deployment;
    return blamingRecords(() =>
      register.commit({ ...progress, generation, time, ...this.outbox.seal(register.step.sequences) }, new Map()),
    );
  }

  abandon(): void {
    this.signals.abort();
  }
}

/** The address is left out of the message, since a webhook's often holds its secret. */
function checkResponse({ status, body }: Response): void {
  // An unread body would keep its connection.
  if (body && !body.locked) body.cancel().catch(() => {});
  if (status < 400) return;
  throw new DeadheatError(
    isRecordsHttpStatus(status) ? 'HANDLER_FAILED' : 'OUTAGE',
    `The server answered with status ${status}.`,
  );
}
