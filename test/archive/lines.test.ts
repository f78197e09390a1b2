import { expect, test } from 'vitest';
import { choose, type Source } from '../../src/archive/choose.ts';
import { type Base, expire, type Line, mergeRuns, needsBase, packsOf } from '../../src/archive/lines.ts';
import type { ArchivedDatabase } from '../../src/archive/node-folder.ts';
import { LIMITS } from '../../src/base/limits.ts';

const HOUR = 3_600_000;

/** Each commit is an hour after the one before it, and has a pack of the same number. */
function lineOf(positions: number[], last: number, epoch = 1): Line {
  const baseAt = (position: number): Base => ({
    ...{ id: `base ${position}`, position, timeMs: position * HOUR, takenAtMs: position * HOUR },
    ...{ logFromPack: position, logBytes: 0, packs: [[position, position]], parts: 1, bytes: 100 },
  });
  return {
    ...{ id: `line ${positions}`, key: '', startedAtMs: positions[0] * HOUR, checkedAtMs: 0, logBytes: 0 },
    ...{ bases: positions.map(baseAt), logPacks: [[positions[0], last]] },
    tail: { position: last, timeMs: last * HOUR, epoch },
  };
}

test.each([
  [
    100,
    [
      [10, 20],
      [30, 50],
    ],
  ],
  [
    25,
    [
      [10, 20],
      [30, 50],
    ],
  ],
  [15, [[30, 50]]],
  [5, [[40, 50]]],
  [0, [[40, 50]]],
])('a retention of %i hours keeps the newest base before it, and all that follows', (hours, packs) => {
  const kept = expire([lineOf([10], 20), lineOf([30, 40], 50)], hours * HOUR, 50 * HOUR);
  expect(mergeRuns(kept.flatMap(packsOf))).toEqual(packs);
});

test('a base is due after a day or much log, and an idle database then keeps that base alone', () => {
  expect([20, 35].map((hour) => needsBase(lineOf([10], 12), 24 * HOUR, hour * HOUR))).toEqual([false, true]);
  expect(needsBase({ ...lineOf([10], 12), logBytes: LIMITS.archiveLeastLogBytes + 1 }, 24 * HOUR, 12 * HOUR)).toBe(
    true,
  );
  expect(needsBase(lineOf([10, 12], 12), 24 * HOUR, 999 * HOUR)).toBe(false);
  expect(expire([lineOf([10, 12], 12)], 24 * HOUR, 999 * HOUR).flatMap(packsOf)).toEqual([[12, 12]]);
});

test("a later primary's line wins, and a moment that no line covers is refused", () => {
  const lines = [lineOf([10], 25), lineOf([20], 22, 2), lineOf([30], 40, 3)];
  const nodes = lines.map((line) => ({ lines: new Map([['id', [line]]]), folder: {}, manifest: { completeAtMs: 0 } }));
  const database = { record: { id: 'id', name: 'shop' } } as ArchivedDatabase;
  const at = (hour?: number) => choose({ nodes } as unknown as Source, database, hour && hour * HOUR);
  expect([15, 21, 35, undefined].map((hour) => at(hour).choice?.base.position)).toEqual([10, 20, 30, 30]);
  expect(() => at(5)).toThrow('does not go back that far');
  expect(() => at(24)).toThrow('has a gap from 1970-01-01 22:00:00.000Z to 1970-01-02 06:00:00.000Z');
  expect(at(45).warning).toContain('may lack its commits after 1970-01-02 16:00:00.000Z');
});
