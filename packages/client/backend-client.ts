import { DeadheatError } from '../protocol/errors.js';
import type { LogKind } from '../protocol/operations.js';
import { aFunction, aString, checkOptions } from '../sdk/options.js';
import { type Administration, administrationOf } from './administration.js';
import type { BackendDescription } from './backends.js';
import { type Named, nameOf } from './client-arguments.js';
import type { Connection } from './connection.js';
import { DeploymentClient } from './deployment-client.js';
import type { Moved, MoveProgress } from './moves.js';
import { aShard } from './reset-request.js';

export interface MoveOptions {
  /** A queue's partition, or a handler's shard. */
  shard: number;
  /** A backend. The one that the shard is leaving calls its move off. */
  to: string;
  onProgress?(progress: MoveProgress): void;
}

/** Adds backends, and moves between them. */
export class BackendClient extends DeploymentClient {
  readonly #admin: () => Administration;

  constructor(connection: Connection) {
    super(connection);
    this.#admin = () => administrationOf(connection);
  }

  /**
   * Takes a queue's partition, or the state of a handler's shard, to another backend while it is written and read.
   * The cluster finishes the move if this process dies, and the same call then waits for it again.
   */
  async move(kind: LogKind, subject: Named, options: MoveOptions): Promise<Moved> {
    const name = nameOf(subject);
    if (kind !== 'queue' && kind !== 'state')
      throw new DeadheatError('INVALID_ARGUMENT', `Moving ${name}: say first whether it is a 'queue' or a 'state'.`);
    checkOptions(`Moving ${name}`, options, { shard: aShard, to: aString, onProgress: aFunction }, ['shard', 'to']);
    const { shard, to, onProgress } = options;
    return this.#admin().move({ kind, name, shard, to }, onProgress);
  }

  listBackends(): Promise<BackendDescription[]> {
    return this.#admin().listBackends();
  }

  /** Fails with BACKEND_IN_USE while anything lives there. Afterwards its services and its store can go. */
  retireBackend(name: string): Promise<void> {
    return this.#admin().retireBackend(name);
  }

  reopenBackend(name: string): Promise<void> {
    return this.#admin().reopenBackend(name);
  }
}
