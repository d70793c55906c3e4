/** What a caller should do about a failure, as a gRPC status and an HTTP status. */
const KINDS = {
  invalid: { grpc: 3, http: 400 },
  tooLarge: { grpc: 3, http: 413 },
  mismatch: { grpc: 3, http: 422 },
  unauthenticated: { grpc: 16, http: 401 },
  forbidden: { grpc: 7, http: 403 },
  missing: { grpc: 5, http: 404 },
  exists: { grpc: 6, http: 409 },
  refused: { grpc: 9, http: 409 },
  stale: { grpc: 10, http: 412 },
  unconditional: { grpc: 9, http: 428 },
  outOfRange: { grpc: 11, http: 416 },
  gone: { grpc: 11, http: 410 },
  late: { grpc: 4, http: 504 },
  cancelled: { grpc: 1, http: 499 },
  retry: { grpc: 14, http: 503 },
  unknown: { grpc: 2, http: 503 },
  dataLoss: { grpc: 15, http: 500 },
  internal: { grpc: 13, http: 500 },
} as const;

export const ERROR_CODES = {
  INVALID_ARGUMENT: KINDS.invalid,
  INVALID_VALUE: KINDS.invalid,
  INVALID_MODULE: KINDS.invalid,
  TOO_LARGE: KINDS.tooLarge,
  IDEMPOTENCY_MISMATCH: KINDS.mismatch,
  UNAUTHENTICATED: KINDS.unauthenticated,
  PERMISSION_DENIED: KINDS.forbidden,
  NOT_FOUND: KINDS.missing,
  QUEUE_NOT_FOUND: KINDS.missing,
  DEPLOYMENT_NOT_FOUND: KINDS.missing,
  METHOD_NOT_FOUND: KINDS.missing,
  BACKEND_NOT_FOUND: KINDS.missing,
  LOG_NOT_FOUND: KINDS.missing,
  LOG_DELETED: KINDS.missing,
  QUEUE_EXISTS: KINDS.exists,
  TOKEN_EXISTS: KINDS.exists,
  QUEUE_IN_USE: KINDS.refused,
  GROUP_IN_USE: KINDS.refused,
  BACKEND_IN_USE: KINDS.refused,
  MOVE_CONFLICT: KINDS.refused,
  CONFIRMATION_NEEDED: KINDS.refused,
  OFFSET_TAKEN: KINDS.refused,
  DEPLOY_FAILED: KINDS.refused,
  HANDLER_FAILED: KINDS.refused,
  STATE_VERSION: KINDS.refused,
  STATE_TOO_LARGE: KINDS.refused,
  TOO_MANY_DEAD_LETTERS: KINDS.refused,
  NOT_BLOCKED: KINDS.refused,
  NOT_RUNNING: KINDS.refused,
  NO_NODE: KINDS.refused,
  DEMO_FAILED: KINDS.refused,
  PORT_IN_USE: KINDS.refused,
  TLS_FAILED: KINDS.refused,
  DATA_IN_USE: KINDS.refused,
  WRONG_STORE: KINDS.refused,
  NEWER_FORMAT: KINDS.refused,
  STALE_VERSION: KINDS.stale,
  VERSION_NEEDED: KINDS.unconditional,
  OFFSET_OUT_OF_RANGE: KINDS.outOfRange,
  RECORDS_EXPIRED: KINDS.gone,
  RESYNC: KINDS.gone,
  DEADLINE_EXCEEDED: KINDS.late,
  CANCELLED: KINDS.cancelled,
  UNAVAILABLE: KINDS.retry,
  OVERLOADED: KINDS.retry,
  STORE_UNAVAILABLE: KINDS.retry,
  STORE_FULL: KINDS.retry,
  OUTAGE: KINDS.retry,
  PARTLY_STORED: KINDS.retry,
  OUTCOME_UNKNOWN: KINDS.unknown,
  CORRUPT: KINDS.dataLoss,
  STORE_ROLLED_BACK: KINDS.dataLoss,
  SERVICE_FAILED: KINDS.internal,
  INTERNAL: KINDS.internal,
} as const;

export type ErrorCode = keyof typeof ERROR_CODES;

/** Every failure that Deadheat reports. The code is stable; the message gives the cause and then the remedy. */
export class DeadheatError extends Error {
  override readonly name = 'DeadheatError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  /** Whether the same request may succeed later. */
  get retryable(): boolean {
    return ERROR_CODES[this.code] === KINDS.retry;
  }

  /** The same failure, saying where it happened. */
  at(place: string): DeadheatError {
    return new DeadheatError(this.code, `${place}: ${this.message}`, { cause: this.cause });
  }
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

export function toDeadheatError(error: unknown, code: ErrorCode = 'INTERNAL'): DeadheatError {
  return error instanceof DeadheatError ? error : new DeadheatError(code, messageOf(error), { cause: error });
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is DeadheatError {
  return error instanceof DeadheatError && codes.includes(error.code);
}

/** A failure in the form that crosses processes and threads. */
export interface Failure {
  code: string;
  message: string;
}

export function toFailure(error: unknown): Failure {
  const { code, message } = toDeadheatError(error);
  return { code, message };
}

export function fromFailure({ code, message }: Failure): DeadheatError {
  return new DeadheatError(Object.hasOwn(ERROR_CODES, code) ? (code as ErrorCode) : 'INTERNAL', message);
}

export function rolledBack(evidence: string): DeadheatError {
  const cause = 'The store has lost commits that it acknowledged, as after a restore or an asynchronous failover';
  return new DeadheatError(
    'STORE_ROLLED_BACK',
    `${cause}: ${evidence}. Restore its latest state, or accept the loss (docs/backup.md).`,
  );
}
