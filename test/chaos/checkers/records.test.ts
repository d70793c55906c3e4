import { describe, expect, test } from 'vitest';
import { trendOf } from '../memory.js';
import { checkDice, type DiceResult } from './dice.js';
import type { Sent } from './ledger.js';
import { checkPipeline, type PipelineResult } from './pipeline.js';

const IDS = ['a', 'b', 'c'];
const stored = () => IDS.map((value, offset) => ({ key: 'k', value, partition: 0, offset }));
const sent = (): Sent[] =>
  stored().map(({ key, value, partition, offset }) => ({ producer: 'p', key, value, answer: { partition, offset } }));

function soundPipeline(): PipelineResult {
  const rolled = () => IDS.map((id, index) => ({ key: 'k', value: { id, drawn: 2, sum: 2 * (index + 1), clock: 0 } }));
  const changes = () => [
    { key: 'gone', value: 'a' },
    { key: 'gone', value: null },
    { key: 'kept', value: 'c' },
  ];
  return {
    sent: sent(),
    events: stored(),
    rolled: rolled(),
    rolledLive: rolled(),
    foldedRows: rolled().map(({ key, value: input }, index) => ({
      key,
      value: { input, drawn: 5, sum: 5 * (index + 1), clock: index, change: changes()[index]! },
    })),
    latestRows: changes(),
    states: { roll: new Map([['k', 6]]), fold: new Map([['k', 15]]) },
    tables: { table: [['kept', 'c']] },
  };
}

const soundDice = (): DiceResult => ({
  sent: sent(),
  players: stored(),
  scores: IDS.map((player, index) => ({ player, roll: 3, total: 3 * (index + 1) })),
  total: 9,
  rings: 10,
  rivalRings: 7,
});

const DAMAGE = Object.entries({
  lost: (records: unknown[]) => records.shift(),
  repeated: (records: unknown[]) => records.unshift(records[0]),
  reordered: (records: unknown[]) => records.unshift(...records.splice(1, 1)),
});

const naming = (pattern: string) => expect.stringMatching(new RegExp(pattern));

describe("the job's checker", () => {
  const after = (damage: (result: PipelineResult) => unknown) => {
    const result = soundPipeline();
    damage(result);
    return checkPipeline(result);
  };

  test('passes a sound result', () => {
    expect(checkPipeline(soundPipeline())).toEqual([]);
  });

  describe.each([
    ['events', 'events'],
    ['rolled', 'rolled, key'],
    ['rolledLive', 'rolled, as consumed live'],
    ['foldedRows', 'folded_rows'],
    ['latestRows', 'latest_rows'],
  ] as const)('in %s', (stage, place) => {
    test.each(DAMAGE)('catches a %s record', (word, damage) => {
      expect(after((result) => damage(result[stage]))).toContainEqual(naming(`^${place}.*: ${word} `));
    });
  });

  test('lets a record in doubt be stored or not, but never twice', () => {
    const doubt = (result: PipelineResult) => {
      result.sent[0]!.answer = 'unknown';
      result.sent.push({ producer: 'p', key: 'k', value: 'd', answer: 'unknown' });
      return result;
    };
    expect(after(doubt)).toEqual([]);
    expect(after((result) => doubt(result).events.push(result.events[0]!))).toContain('events: repeated a');
  });

  test.each<[string, (result: PipelineResult) => unknown, string]>([
    ['a refused record that was stored', ({ sent }) => Object.assign(sent[0]!, { answer: 'refused' }), 'had refused'],
    ['a record that nobody sent', ({ sent }) => sent.pop(), 'invented c'],
    ['an untrue offset', ({ events }) => Object.assign(events[2]!, { offset: 3 }), 'c is not at'],
    ["a losing replica's output", ({ foldedRows }) => foldedRows[1]!.value.drawn++, 'does not follow'],
    ["a losing replica's state", ({ states }) => states.roll.set('k', 7), 'the state is 7'],
    ['time that goes back', ({ foldedRows }) => Object.assign(foldedRows[2]!.value, { clock: 0 }), 'went back'],
    ['a deleted key that lives on in a table', ({ tables }) => tables.table!.push(['gone', 'a']), 'key gone: invented'],
    ['a key that a table lacks', ({ tables }) => tables.table!.pop(), 'key kept: lost'],
  ])('catches %s', (_, damage, words) => {
    expect(after(damage)).toEqual([naming(words)]);
  });
});

describe("the two-phase example's checker", () => {
  test('passes a sound result', () => {
    expect(checkDice(soundDice())).toEqual([]);
  });

  test.each(DAMAGE)('catches a %s score', (word, damage) => {
    const result = soundDice();
    damage(result.scores);
    expect(checkDice(result)).toContainEqual(naming(`^dice-scores: ${word} `));
  });

  test("catches a lost or repeated record among another writer's equal ones", () => {
    expect(checkDice({ ...soundDice(), rings: 9 })).toEqual([naming('lost 1')]);
    expect(checkDice({ ...soundDice(), rings: 11 })).toEqual([naming('repeated 1')]);
  });
});

test('the memory check tells a leak from warm-up, garbage and one backlog', () => {
  const verdictOf = (megabytesAt: (second: number) => number) =>
    trendOf(
      'runner',
      Array.from({ length: 600 }, (_, second) => megabytesAt(second)),
    ).verdict;
  expect(verdictOf((second) => Math.min(second, 80) + (second % 30))).toBe('flat');
  expect(verdictOf((second) => (second < 400 ? 80 : 120))).toBe('rose once');
  expect(verdictOf((second) => 80 + second / 6)).toBe('GROWING');
});
