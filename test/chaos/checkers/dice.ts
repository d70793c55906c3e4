import type { Score } from '../../../examples/two-phase-handler/dice.js';
import { checkLedger, type Sent, type Stored } from './ledger.js';
import { checkSums, compareSequences } from './sequences.js';

export interface DiceResult {
  sent: Sent[];
  players: Stored<string>[];
  scores: Score[];
  total: number;
  /** The records in the bell's queue, and how many of them the second writer put there. All are equal. */
  rings: number;
  rivalRings: number;
}

/** The racing copies of the two-phase example wrote each of their two outputs once for each input. */
export function checkDice({ sent, players, scores, total, rings, rivalRings }: DiceResult): string[] {
  const surplus = rings - rivalRings - players.length;
  return [
    ...checkLedger('dice-players', sent, players),
    ...compareSequences(
      'dice-scores',
      players.map(({ value }) => value),
      scores.map(({ player }) => player),
    ),
    ...checkSums(
      'dice',
      scores.map(({ roll, total }) => ({ drawn: roll, sum: total })),
      total,
    ),
    ...(surplus === 0
      ? []
      : [`dice-bell: ${surplus < 0 ? 'lost' : 'repeated'} ${Math.abs(surplus)} of the handler's rings`]),
  ];
}
