import { expect, test } from 'vitest';
import type { Cursor, Reader, Transaction, Tree, View } from '../../src/storage/contract.ts';
import {
  bytes,
  cacheOf,
  drainPausing,
  Fixture,
  MEMORY_TABLE,
  paged,
  run,
  seededRandom,
  TABLE,
  text,
} from './harness.ts';

const TREES = [TABLE, MEMORY_TABLE];

type Entries = [string, string][];
type Model = Map<Tree, Map<string, string>>;

interface Shape {
  readonly keys: number;
  /** Long keys make deep trees out of few entries. */
  readonly keyPadding: number;
  readonly valueBytes: number;
  readonly writes: number;
}

function copy(model: Model): Model {
  return new Map(TREES.map((tree) => [tree, new Map(model.get(tree))]));
}

function expectSame(actual: Entries, expected: Entries): void {
  // Comparing every entry with `toEqual` would take most of the test's time.
  const differs = expected.findIndex(([key, value], at) => actual[at]?.[0] !== key || actual[at][1] !== value);
  if (differs >= 0) expect(actual[differs]).toEqual(expected[differs]);
  expect(actual.length).toBe(expected.length);
}

/** Does random things to a store and to maps, and compares them. */
class Simulation {
  committed: Model = copy(new Map());
  private readonly random: (bound: number) => number;
  private serial = 0;

  constructor(
    seed: number,
    private readonly shape: Shape,
  ) {
    this.random = seededRandom(seed);
  }

  private key(number = this.random(this.shape.keys)): string {
    if (number === 0) return '';
    const padding = '-'.repeat((number * 7919) % (this.shape.keyPadding + 1));
    return number % 2 ? padding + number : String(number).padStart(6, '0') + padding;
  }

  private async write(transaction: Transaction, model: Model): Promise<void> {
    const { random, shape } = this;
    const tree = TREES[random(2)];
    const entries = model.get(tree) as Map<string, string>;
    const deletesInTen = [1, 1, 5, 10][random(4)];
    if (random(40) === 0) {
      transaction.clear(tree);
      entries.clear();
    }
    const runStart = random(2) ? random(shape.keys) : undefined;
    for (let left = random(4) ? random(shape.writes) : random(4); left > 0; left--) {
      const key = this.key(runStart && Math.abs(runStart - left));
      if (random(10) < deletesInTen) {
        transaction.delete(tree, bytes(key));
        entries.delete(key);
        continue;
      }
      const length = random(300) === 0 ? random(200_000) : random(shape.valueBytes);
      const value = ''.padEnd(length, `${this.serial++},`);
      await paged(() => transaction.put(tree, bytes(key), bytes(value)));
      entries.set(key, value);
    }
  }

  private scan(reader: Reader, model: Model): { cursor: Cursor; expected: Entries } {
    const tree = TREES[this.random(2)];
    const [low, high] = [0, 1].map(() => (this.random(3) ? this.key() : undefined));
    const reverse = this.random(2) === 1;
    const expected = [...(model.get(tree) ?? [])]
      .filter(([key]) => (low === undefined || key >= low) && (high === undefined || key < high))
      .sort(([a], [b]) => (a < b === reverse ? 1 : -1));
    const [from, to] = [low, high].map((bound) => (bound === undefined ? undefined : bytes(bound)));
    const cursor = reader.scan(tree, from, to, reverse);
    from?.bytes.fill(0);
    to?.bytes.fill(0);
    return { cursor, expected };
  }

  async check(reader: Reader, model: Model): Promise<void> {
    const { cursor, expected } = this.scan(reader, model);
    expectSame(await drainPausing(cursor), expected);
    for (const tree of TREES) {
      const key = this.key();
      expect(await paged(() => text(reader.get(tree, bytes(key))))).toBe(model.get(tree)?.get(key));
    }
  }

  async checkAll(fixture: Fixture): Promise<void> {
    for (const [tree, entries] of this.committed) {
      expectSame(
        await fixture.entries(tree),
        [...entries].sort(([a], [b]) => (a < b ? -1 : 1)),
      );
      expect(fixture.store.sizeOf(tree).entries).toBe(entries.size);
    }
  }

  /** A cursor stays open across later writes, and across their undoing. */
  async transact(transaction: Transaction): Promise<void> {
    let model = copy(this.committed);
    for (let statements = 1 + this.random(3); statements > 0; statements--) {
      const before = copy(model);
      const view = transaction.openView();
      const { cursor, expected } = this.scan(view, before);
      const seen = await drainPausing(cursor, this.random(20));
      const mark = transaction.mark();
      await this.write(transaction, model);
      seen.push(...(await drainPausing(cursor, this.random(20))));
      if (this.random(4) === 0) {
        await run(transaction.rollbackTo(mark));
        model = copy(before);
        await this.write(transaction, model);
      }
      expectSame([...seen, ...(await drainPausing(cursor))], expected);
      await this.check(view, before);
      await this.check(transaction.latest, model);
      view.release();
    }
    if (this.random(8) === 0) transaction.rollback();
    else {
      await run(transaction.commit());
      this.committed = model;
    }
  }
}

const SHAPES: Record<string, Shape> = {
  'small entries': { keys: 3000, keyPadding: 4, valueBytes: 60, writes: 350 },
  'long keys': { keys: 500, keyPadding: 2690, valueBytes: 100, writes: 120 },
  'values around the overflow size': { keys: 300, keyPadding: 300, valueBytes: 9000, writes: 60 },
};

const cases = Object.keys(SHAPES).flatMap((shape) => [8, 4096].map((cachePages) => ({ shape, cachePages })));

test.each(cases)('$shape in a cache of $cachePages pages behave as a map does', async ({ shape, cachePages }) => {
  const simulation = new Simulation(cachePages + shape.length, SHAPES[shape]);
  let fixture = await Fixture.open(cacheOf(cachePages));
  for (let life = 0; life < 3; life++) {
    const snapshots: { view: View; model: Model }[] = [];
    for (let round = 0; round < 14; round++) {
      if (round % 5 === 0) snapshots.push({ view: fixture.begin().openView(), model: simulation.committed });
      await simulation.transact(fixture.begin());
      if (round % 4 === 0) for (const { view, model } of snapshots) await simulation.check(view, model);
      if (round % 11 === 10) snapshots.splice(1, 1)[0].view.release();
    }
    await simulation.checkAll(fixture);
    const copied = life === 1 ? await fixture.crashCopy() : undefined;
    for (const { view } of snapshots) view.release();
    if (copied) fixture = copied;
    else await fixture.reopen();
    await simulation.checkAll(fixture);
  }
  if (cachePages < 10) expect(fixture.store.io.physicalReads).toBeGreaterThan(cachePages);
  const { live, stored } = await fixture.recount();
  expect(stored).toBe(live);
  expect(fixture.cache.pages).toBe(0);
});
