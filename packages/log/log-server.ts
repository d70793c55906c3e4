import { DeadheatError } from '../protocol/errors.js';
import type { LogInfo, LogReply, LogRequest } from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime } from '../protocol/lifetime.js';
import type { Operation, Result } from '../protocol/operations.js';
import type { Cancel, World } from '../protocol/ports.js';
import type { Store } from '../store/store.js';
import { append } from './append.js';
import { Cleaner } from './cleaner/cleaner.js';
import { survey } from './cleaner/survey.js';
import type { Draft } from './draft.js';
import { infoOf, liveHead } from './head.js';
import { changeHold } from './holds.js';
import { checkFitsQueue } from './incoming.js';
import { configure, create, markDeleted } from './lifecycle.js';
import type { Log } from './log.js';
import { takeMoveStep } from './move/steps.js';
import { OpenLogs } from './open-logs.js';
import { placePin } from './pins.js';
import { push } from './push.js';
import { checkHistory, read } from './read.js';
import { failureOf } from './redirect.js';
import { Turnstile } from './turnstile.js';

const LOG_ID = /^[\w./-]{1,150}$/;

/** All that the queue-service and the state-service do. It keeps nothing that is not in the store. */
export class LogServer {
  readonly cleaner: Cleaner;
  private readonly logs: OpenLogs;
  /** Each keeps a log's keys in memory. */
  private readonly surveys = new Turnstile(1);

  constructor(
    private readonly world: World,
    private readonly store: Store,
    cleaningDelayMs = 0,
  ) {
    this.logs = new OpenLogs(world, store, (log) => this.cleaner.consider(log.id, log.head!));
    this.cleaner = new Cleaner(world, store, this.logs, cleaningDelayMs);
  }

  /** Always replies. Cancelling only cuts a read's wait short. */
  handle(request: LogRequest, onReply: (reply: LogReply) => void): Cancel {
    const lifetime = new Lifetime();
    this.perform(request, lifetime).then(
      (value) => onReply({ result: { $case: request.op!.$case, value } } as LogReply),
      (error) => onReply({ result: { $case: 'failure', value: failureOf(error) } }),
    );
    return () => lifetime.end();
  }

  private async perform({ log: ref, op }: LogRequest, lifetime: Lifetime): Promise<Result<Operation>> {
    if (!op || !ref || !LOG_ID.test(ref.id))
      throw new DeadheatError('INVALID_ARGUMENT', 'Name a log and an operation.');
    if (ref.kind === 'queue' && (op.$case === 'append' || op.$case === 'push')) checkFitsQueue(op.value.batch);
    const log = this.logs.open(ref.id);
    switch (op.$case) {
      case 'append':
        return append(log, op.value);
      case 'push':
        return push(log, op.value);
      case 'read':
        return read(log, op.value, lifetime);
      case 'create':
        return changeHead(log, (draft) => create(draft, op.value));
      case 'configure':
        return changeHead(log, (draft) => configure(draft, op.value));
      case 'hold':
        // A reader of lost records must not take its hold past those that have refilled the log.
        if (op.value.change?.$case === 'move') await checkHistory(log, op.value.change.value);
        return changeHead(log, (draft) => changeHold(draft, op.value));
      case 'describe':
        return infoOf(liveHead((await log.load()).head), this.world.now());
      case 'delete':
        return log.change({ apply: markDeleted }).then(() => ({}));
      case 'clean':
        return this.cleaner.cleanNow(ref.id);
      case 'survey':
        return this.surveys.pass(() => survey(log, op.value.proposed, lifetime));
      case 'pin':
        return placePin(log, this.store, op.value);
      case 'ping':
        return this.store.read('ping').then(() => ({}));
      case 'move':
        return takeMoveStep(log, this.store, op.value);
    }
  }
}

function changeHead(log: Log, change: (draft: Draft) => void): Promise<LogInfo> {
  return log.change({
    apply(draft) {
      change(draft);
      return infoOf(draft.head, draft.now);
    },
  });
}
