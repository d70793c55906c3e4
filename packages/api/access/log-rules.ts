import type { Grant, Role } from '../../protocol/grant.js';
import type { Argument, Operation, Result } from '../../protocol/operations.js';
import * as check from './log-checks.js';
import * as view from './log-views.js';

export interface LogRule<Name extends Operation = Operation> {
  /** The least role that may do it. */
  readonly role: Role;
  /** `owner` is the id of the log's queue or deployment. */
  only?(grant: Grant, argument: Argument<Name>, owner: string): void;
  shows?(grant: Grant, result: Result<Name>): Result<Name>;
}

export type LogSort = 'catalog' | 'partition' | 'roster' | 'register' | 'handler state';

/**
 * All that an issued token may do in an Exchange, beside a ping, to the logs that its prefixes cover. The rest is for the
 * cluster's own token, so even an admin changes queues and deployments only by asking a gateway.
 */
export const LOG_RULES: Record<LogSort, { readonly [Name in Operation]?: LogRule<Name> }> = {
  catalog: {
    describe: { role: 'read' },
    read: { role: 'read', shows: view.catalogPage },
  },
  partition: {
    describe: { role: 'read', shows: view.logInfo },
    read: { role: 'read' },
    survey: { role: 'read' },
    hold: { role: 'read', only: check.groupsHold, shows: view.logInfo },
    append: { role: 'write', only: check.producersAppend },
    push: { role: 'write', only: check.producersPush },
    pin: { role: 'write', only: check.queuesOwnPin },
    move: { role: 'write', only: check.pinSearch },
  },
  roster: {
    describe: { role: 'read' },
    read: { role: 'read', shows: view.rosterPage },
    create: { role: 'read', only: check.registersPolicy },
    push: { role: 'read', only: check.rosterSwap },
  },
  register: {
    describe: { role: 'read' },
    read: { role: 'read' },
    create: { role: 'write', only: check.registersPolicy },
    push: { role: 'write' },
  },
  'handler state': {
    describe: { role: 'read' },
    read: { role: 'read', shows: view.statePage },
  },
};
