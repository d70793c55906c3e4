import { randomInt } from 'node:crypto';
import type { Job } from './handler.js';

export interface Score {
  player: string;
  roll: number;
  total: number;
}

/** Rolls a die for each player. Racing copies roll different numbers, yet the stored totals always add up. */
export const dice: Job<string, number> = {
  name: 'dice',
  input: 'dice-players',
  batch: 10,
  firstState: 0,
  handle(total, players) {
    const scores = players.map((player): Score => {
      const roll = randomInt(1, 7);
      total += roll;
      return { player, roll, total };
    });
    return {
      state: total,
      outbox: [
        { queue: 'dice-scores', values: scores },
        // These are all alike, and other programs may ring the same bell.
        { queue: 'dice-bell', values: players.map(() => 'ding') },
      ],
    };
  },
};
