import { HedgeDelay } from '../protocol/hedge-delay.js';

const AUTO_MS_MAX = 1_000;
/** If the favourite is the slower replica, it wastes only this share of its steps. */
const CHALLENGE_EVERY_STEPS = 8;

/** How long a replica that did not make the last step stands by before it competes for the next. */
export class Hedge {
  private readonly delay = new HedgeDelay();

  constructor(
    private readonly setting: number | 'auto',
    /** Each shard has one favourite, so that the winners, who do all the work, end up spread over the runners. */
    private readonly isFavourite: () => boolean,
  ) {}

  /** On any replica. */
  get longestMs(): number {
    return this.setting === 'auto' ? AUTO_MS_MAX : this.setting;
  }

  waitMs(version: number): number {
    if (this.setting !== 'auto') return this.setting;
    if (version % CHALLENGE_EVERY_STEPS === 0 && this.isFavourite()) return 0;
    return Math.min(this.delay.ms, AUTO_MS_MAX);
  }

  /** From when there was work until somebody had committed it. */
  stepTook(ms: number): void {
    this.delay.measured(ms);
  }
}
