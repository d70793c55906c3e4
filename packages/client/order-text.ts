import { DeadheatError } from '../protocol/errors.js';
import type { RecoverResponse_Finding as Finding } from '../protocol/generated/deadheat/v1/grid.js';

// What the gateway and the command line both say of an order.

export function confirmationNeeded(lines: readonly string[]): DeadheatError {
  const remedy = 'To go ahead, confirm it (--yes on the command line).';
  return new DeadheatError('CONFIRMATION_NEEDED', [...lines, remedy].join('\n'));
}

export function describeFinding({ shard, message }: Finding): string {
  return `Shard ${shard}: ${message}`;
}
