import { CATALOG_LOG } from '../../client/catalog.js';
import { registerLog } from '../../client/named-registers.js';
import { DeadheatError, toFailure } from '../../protocol/errors.js';
import type { LogRef, LogReply, LogRequest } from '../../protocol/generated/deadheat/v1/log.js';
import { checkRole, covers, denied, type Grant, outside } from '../../protocol/grant.js';
import { cancelled } from '../../protocol/lifetime.js';
import { DEFAULT_BACKEND } from '../../protocol/operations.js';
import type { Cancel } from '../../protocol/ports.js';
import type { Guest } from '../../runtime/auth.js';
import type { LogHandler } from '../../runtime/exchange.js';
import type { Directory } from './directory.js';
import { LOG_RULES, type LogRule, type LogSort } from './log-rules.js';
import { checkCoversRegister } from './scopes.js';

const SHARD_ID = /^([\w-]+)\.(0|[1-9]\d{0,3})$/;
const ROSTER_ID = /^groups\/([\w-]+)$/;
const PING: LogRule = { role: 'read' };

interface Subject {
  readonly sort: LogSort;
  readonly owner: string;
}

/** Passes on only what the rules allow the guest, and gives back only what they show it. */
export function guardLogs(guest: Guest, directory: Directory, handle: LogHandler): LogHandler {
  const { grant } = guest;
  return (request, onReply) => {
    const fail = (error: unknown): void =>
      onReply({ result: { $case: 'failure', value: toFailure(guest.told(error)) } });
    const answer = ({ shows }: LogRule, reply: LogReply): void => {
      const { result } = reply;
      try {
        // A write that got in before its token ended still gets its true answer.
        if (request.op!.$case === 'read') guest.lifetime.throwIfEnded();
        if (shows && result && result.$case !== 'failure')
          reply = { result: { $case: result.$case, value: shows(grant, result.value) } } as LogReply;
      } catch (error) {
        fail(error);
        return;
      }
      onReply(reply);
    };
    let cancel: Cancel | undefined;
    let wanted = true;
    const start = (rule: LogRule): void => {
      cancel = handle(request, (reply) => answer(rule, reply));
    };
    // The log's queue or deployment may be newer than this process's catalog.
    const startOnceKnown = async (): Promise<void> => {
      await directory.catchUp();
      const rule = ruleFor(guest, directory, request);
      if (!rule) throw new DeadheatError('LOG_DELETED', 'It has been deleted.');
      if (!wanted) throw cancelled();
      start(rule);
    };
    try {
      const rule = ruleFor(guest, directory, request);
      if (rule) start(rule);
      else startOnceKnown().catch(fail);
    } catch (error) {
      queueMicrotask(() => fail(error));
    }
    return () => {
      wanted = false;
      cancel?.();
    };
  };
}

/** Throws if no rule allows the request. Gives nothing for a log whose owner the catalog lacks. */
function ruleFor({ grant, lifetime }: Guest, directory: Directory, { log, op }: LogRequest): LogRule | undefined {
  lifetime.throwIfEnded();
  if (!log || !op) throw new DeadheatError('INVALID_ARGUMENT', 'Name a log and an operation.');
  if (op.$case === 'ping') return PING;
  const subject = subjectOf(grant, directory, log);
  if (!subject) return undefined;
  const rule = LOG_RULES[subject.sort][op.$case] as LogRule | undefined;
  if (!rule) throw denied(grant, `can't ${op.$case} on a ${subject.sort}'s log, as only the cluster's own token may.`);
  checkRole(grant, rule.role, `a ${subject.sort}'s ${op.$case}`);
  rule.only?.(grant, op.value, subject.owner);
  return rule;
}

/** Throws for a log outside the prefixes, without naming its owner. */
function subjectOf(grant: Grant, { index }: Directory, { kind, backend, id, key }: LogRef): Subject | undefined {
  const ofOwner = (sort: LogSort, owner: { id: string; name: string } | undefined): Subject | undefined => {
    if (owner && !covers(grant, owner.name)) throw outside(grant, `this ${sort}`);
    return owner && { sort, owner: owner.id };
  };
  const [, owner] = SHARD_ID.exec(id) ?? [];
  if (owner && kind === 'queue') return ofOwner('partition', index.queues.get(owner));
  if (owner && kind === 'state') return ofOwner('handler state', index.deployments.get(owner));
  if (kind === 'state' && backend === DEFAULT_BACKEND) {
    if (id === CATALOG_LOG.id) return { sort: 'catalog', owner: '' };
    const [, queue] = ROSTER_ID.exec(id) ?? [];
    if (queue) return ofOwner('roster', index.queues.get(queue));
    if (key !== undefined && registerLog(key).id === id) {
      checkCoversRegister(grant, key);
      return { sort: 'register', owner: '' };
    }
  }
  throw denied(grant, "can't reach this log, as only the cluster's own token may.");
}
