import { hasCode } from '../../protocol/errors.js';
import { checkRole, denied, type Grant, isLimited } from '../../protocol/grant.js';
import type { Lifetime } from '../../protocol/lifetime.js';
import { type Fields, type Guest, unauthenticated } from '../../runtime/auth.js';
import type { LogHandler } from '../../runtime/exchange.js';
import type { Directory } from './directory.js';
import { guardLogs } from './log-guard.js';
import { type Rule, ruleOf } from './rules.js';
import { errorView } from './views.js';

/** Holds a token's calls to the rules. */
export class RuledGuest implements Guest {
  constructor(
    readonly grant: Grant,
    readonly hash: string,
    readonly lifetime: Lifetime,
    private readonly directory: Directory,
  ) {}

  checkCall(call: string): void {
    checkRole(this.grant, this.rule(call).role, call);
  }

  async checkRequest(call: string, fields: Fields): Promise<void> {
    const { grant, directory } = this;
    // A request may take long to arrive.
    this.lifetime.throwIfEnded();
    for (const check of this.rule(call).on ?? []) await check({ grant, call, fields, directory });
  }

  shown<Answer>(call: string, answer: Answer): Answer {
    const { shows } = this.rule(call);
    return shows && isLimited(this.grant) ? (shows(this.grant, answer as never) as Answer) : answer;
  }

  told(error: unknown): unknown {
    if (this.lifetime.ended && hasCode(error, 'CANCELLED')) return unauthenticated('revoked or expired');
    return isLimited(this.grant) ? errorView(error) : error;
  }

  guard(handle: LogHandler): LogHandler {
    return guardLogs(this, this.directory, handle);
  }

  private rule(call: string): Rule {
    const rule = ruleOf(call);
    if (rule) return rule;
    throw denied(this.grant, `can't use ${call}, which is for the cluster's own token.`);
  }
}
