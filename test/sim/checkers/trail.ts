import type { Simulation } from '../world/simulation.js';
import type { History } from './ledger.js';
import { show } from './stored.js';

/** What the simulated handler emits for each record. Its nonce is random, so no two runs of it agree. */
export interface Footprint {
  readonly input: number;
  readonly offset: number;
  readonly previous: string;
  readonly nonce: string;
  readonly cleared: boolean;
  readonly now: number;
  readonly release: number;
}

/** Checks that one shard's output could have come from one machine that never failed. */
export class Trail {
  readonly nonces: string[] = [];
  private readonly handled: number[];
  private readonly state = new Map<string, string>();
  private last = { now: 0, release: 0 };

  constructor(
    private readonly sim: Simulation,
    private readonly inputs: readonly History[],
    private readonly output: History,
  ) {
    this.handled = inputs.map(() => 0);
    output.listeners.push(({ key, value }) => this.follow(key!, JSON.parse(value!)));
  }

  get complete(): boolean {
    return this.inputs.every(({ records }, input) => this.handled[input] === records.length);
  }

  /** For when nothing is left in the outbox. */
  checkState(register: History): void {
    const entries = [...register.tableBetween(0, Infinity)].filter(([key]) => key !== '');
    const stored = show(new Map(entries.map(([key, json]) => [key!.slice(1), JSON.parse(json).nonce])));
    this.check(stored === show(this.state), `leads to the state "${show(this.state)}", and "${stored}" is stored`);
  }

  private follow(key: string, footprint: Footprint): void {
    const { input, offset, previous, nonce, cleared, now, release } = footprint;
    const due = this.handled[input]!++;
    const source = this.inputs[input]!;
    this.check(offset === due && source.records[due]?.key === key, `has offset ${offset} of ${source.id}, not ${due}`);
    this.check(previous === (this.state.get(key) ?? ''), `builds on a state of ${key} that is not the committed one`);
    this.check(now >= this.last.now, 'goes back in time');
    this.check(release >= this.last.release, 'has old code after newer code');
    if (cleared) this.state.delete(key);
    else this.state.set(key, nonce);
    this.last = footprint;
    this.nonces.push(nonce);
  }

  private check(holds: boolean, violation: string): void {
    this.sim.check(holds, () => `The output ${this.output.id} ${violation}.`);
  }
}
