import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { copyOf, type Span, spanOf } from '../../src/base/bytes.ts';
import { LIMITS } from '../../src/base/limits.ts';
import { complete, startSlice } from '../../src/base/task.ts';
import { Arena, NOWHERE } from '../../src/executor/collections/arena.ts';
import type { Rows } from '../../src/executor/collections/batch.ts';
import { KeySet } from '../../src/executor/collections/key-set.ts';
import { KeyTable } from '../../src/executor/collections/key-table.ts';
import { RowBuffer } from '../../src/executor/collections/row-buffer.ts';
import { RowTable } from '../../src/executor/collections/row-table.ts';
import { Sorter, type SortOrder } from '../../src/executor/collections/sorter.ts';
import { compileRowKey } from '../../src/executor/expressions/key.ts';
import { keyPart } from '../../src/executor/rows/key-codec.ts';
import { RowCodec } from '../../src/executor/rows/row-codec.ts';
import { Types } from '../../src/sql/types/registry/builtin.ts';
import type { Row } from '../../src/sql/types/type.ts';
import { Budget, collect, SEEDED, tempSpace } from './harness.ts';

const KB = 1024;
const key = (text: string | number): Span => spanOf(Buffer.from(String(text)));
const codec = new RowCodec([Types.int4, Types.text]);

describe('the arena', () => {
  test('keeps records of any length, with their tags', () => {
    const lengths = fc.array(fc.oneof(fc.nat(300), fc.constantFrom(254, 255, 65_527, 65_536, 200_000)));
    const property = fc.property(lengths, (all) => {
      const arena = new Arena(new Budget());
      const records = all.map((length, i) => Buffer.alloc(length, i));
      const addresses = records.map((record, i) => arena.add(spanOf(record), i - 1));
      expect(addresses.every((address, i) => copyOf(arena.open(address)).equals(records[i]))).toBe(true);
      expect(addresses.map((address) => arena.tag(address) + 1)).toEqual([...all.keys()]);
    });
    fc.assert(property, SEEDED);
  });

  test('refuses to grow past what it can address', () => {
    const arena = new Arena(new Budget());
    // Its slabs are never written to, so they take no real memory.
    const untouched = { bytes: Buffer.alloc(0), start: 0, end: 64 * KB };
    for (let bytes = 0; bytes < LIMITS.collectionBytes; bytes += untouched.end) arena.add(untouched, 0);
    expect(() => arena.add(untouched, 0)).toThrow('one hash table or row buffer');
  });
});

describe('the key table', () => {
  test('numbers its keys and finds them through many splits', () => {
    const table = new KeyTable(new Budget());
    const all = [...Array(100_000).keys()];
    expect(all.every((i) => table.add(key(i)) && !table.add(key(i >> 1)))).toBe(true);
    expect(all.every((i) => table.arena.tag(table.find(key(i))) === i)).toBe(true);
    expect(all.every((i) => table.find(key(-1 - i)) === NOWHERE)).toBe(true);
  });

  test('is cheap while it is small, and refused when its memory runs out', () => {
    const budget = new Budget(64 * KB);
    const table = new KeyTable(budget);
    for (let i = 0; i < 10; i++) table.add(key(i));
    expect(budget.heldBytes).toBeLessThan(2 * KB);
    expect(() => {
      for (let i = 0; i < 100_000; i++) table.add(key(i));
    }).toThrow('out of work memory');
  });
});

test('a row table gives the rows of a key in the order added', () => {
  const table = new RowTable(codec, new Budget());
  for (let i = 0; i < 7; i++) table.add(key(i % 3), [i, null]);
  let address = table.last(key(0));
  const round = [0, 1, 2, 3].map(() => {
    address = table.next(address);
    return codec.decode(table.stored(address))[0];
  });
  expect(round).toEqual([0, 3, 6, 0]);
});

test('a row buffer gives back its rows', async () => {
  const rows = Array.from({ length: 20_000 }, (_, i): Row => [i, i % 7 ? `row ${i}` : null]);
  const buffer = new RowBuffer(codec, new Budget());
  for (const row of rows) buffer.add(row);
  expect(await collect(buffer.read())).toEqual(rows);
});

describe('the sorter', () => {
  const spillDirectory = mkdtempSync(join(tmpdir(), 'stint-spill-'));
  afterAll(() => rmSync(spillDirectory, { recursive: true }));
  const order: SortOrder = { codec, parts: [keyPart(Types.int4, true)], slots: [0] };
  const makeRows = (count: number, width: number): Row[] =>
    Array.from({ length: count }, (_, i) => [(i * 7919) % 1009, String(i).padEnd(width)]);

  function* sort(rows: readonly Row[], memory: Budget, keep?: number, directory = spillDirectory): Rows {
    const sorter = new Sorter(order, { memory, temp: tempSpace(directory) }, keep);
    try {
      for (const row of rows) if (sorter.add(row)) yield* sorter.flush();
      yield* sorter.sorted();
    } finally {
      sorter.close();
    }
  }

  test.each([
    ['nothing', 0, 1, undefined, undefined],
    ['one chunk', 300, 1, undefined, undefined],
    ['many chunks', 20_000, 1, undefined, undefined],
    ['spilled', 20_000, 50, 1024 * KB, undefined],
    ['merged in several passes', 20_000, 50, 100 * KB, undefined],
    ['wide rows', 40, 200 * KB, 1024 * KB, undefined],
    ['a small top-N', 20_000, 1, 0, 10],
    ['a large top-N', 20_000, 1, undefined, 1500],
    ['a spilled top-N', 20_000, 50, 100 * KB, 1500],
    ['a top-N of wide rows', 40, 200 * KB, undefined, 3],
  ])('is stable: %s', async (_name, count, width, limitBytes, keep) => {
    const rows = makeRows(count, width);
    const expected = rows.toSorted((a, b) => Number(b[0]) - Number(a[0])).slice(0, keep);
    const budget = new Budget(limitBytes);
    expect(JSON.stringify(await collect(sort(rows, budget, keep))) === JSON.stringify(expected)).toBe(true);
    expect(budget.heldBytes).toBe(0);
    expect(readdirSync(spillDirectory, { recursive: true }).filter((name) => name !== 'spill')).toEqual([]);
  });

  test('holds little more than N rows for a top-N', async () => {
    const budget = new Budget();
    const worsening = Array.from({ length: 50_000 }, (_, i): Row => [i, 'x'.repeat(50)]);
    await collect(sort(worsening, budget, 1000));
    expect(budget.peakBytes).toBeLessThan(400 * KB);
  });

  test('pauses all along, and gives back its memory when it is cancelled', () => {
    const budget = new Budget();
    const rows = sort(makeRows(20_000, 1), budget);
    for (let pauses = 0; pauses < 30; pauses++) {
      startSlice(0);
      expect(rows.next()).toEqual({ done: false, value: undefined });
    }
    expect(budget.heldBytes).toBeGreaterThan(0);
    rows.return();
    expect(budget.heldBytes).toBe(0);
  });

  test('names the cause when it cannot spill', async () => {
    const folder = mkdtempSync(join(spillDirectory, 'blocked'));
    writeFileSync(join(folder, 'spill'), '');
    await expect(collect(sort(makeRows(2000, 50), new Budget(0), undefined, folder))).rejects.toMatchObject({
      code: '58030',
      message: 'could not use a temporary file: EEXIST',
    });
    rmSync(folder, { recursive: true });
  });

  test('a database has only so many files at once', () => {
    const space = tempSpace(spillDirectory);
    const files = Array.from({ length: LIMITS.tempFiles }, () => space.createFile());
    expect(() => space.createFile()).toThrow("number of a database's temporary files");
    files[0].close();
    for (const file of [space.createFile(), ...files]) file.close();
  });

  test('refuses to write more than the limit', async () => {
    const file = tempSpace(spillDirectory).createFile();
    await complete(file.append(key('a')));
    const tooLong = { bytes: Buffer.alloc(0), start: 0, end: LIMITS.spillBytes };
    await expect(complete(file.append(tooLong))).rejects.toMatchObject({ code: '54000' });
    file.close();
  });
});

test('a key set tells new keys from seen ones, whether or not their abbreviations differ', () => {
  const text = fc.oneof(fc.string({ maxLength: 7 }), fc.constantFrom('abcdef1', 'abcdef2', 'a', 'a ', null));
  const few = fc.array(fc.tuple(text, fc.nat(1)));
  const property = fc.property(fc.nat(300), few, (leading, rest) => {
    const keys = [...Array.from({ length: leading }, (_, i) => [String(i), 0]), ...rest, ['0', 0], ...rest];
    const set = new KeySet(
      Types.bpchar.order,
      compileRowKey([{ type: Types.bpchar }, { type: Types.int4 }]),
      new Budget(),
    );
    const names = keys.map(([first, second]) =>
      JSON.stringify([String(first).replace(/ +$/, ''), first === null, second]),
    );
    expect(keys.map((key) => set.add([...key]))).toEqual(names.map((name, i) => names.indexOf(name) === i));
  });
  fc.assert(property, SEEDED);
});
