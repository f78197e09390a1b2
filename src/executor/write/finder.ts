// Finds the rows with given values in some columns: by the table's key, by an index, or else by a scan.

import { ByteWriter, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { invariant } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { type Pause, sliceOver } from '../../base/task.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { Reader, Tree } from '../../storage/contract.ts';
import { advance, withPages } from '../../storage/pages/miss.ts';
import { type KeyPart, orderOf, writeKey } from '../rows/key-codec.ts';
import { nullRow, type RowDecoder } from '../rows/row-codec.ts';
import { scanPrefix } from './index-writer.ts';
import type { TableWriter } from './table-writer.ts';

/** A tree whose keys start with some of the columns. */
interface Path {
  readonly tree: Tree;
  readonly parts: readonly KeyPart[];
  /** For each leading part, its place among the columns. */
  readonly slots: readonly number[];
}

const finders = new WeakMap<TableWriter, Map<readonly number[], RowFinder>>();

export function finderOf(writer: TableWriter, columns: readonly number[]): RowFinder {
  const known = finders.get(writer) ?? new Map<readonly number[], RowFinder>();
  const finder = known.get(columns) ?? new RowFinder(writer, columns);
  finders.set(writer, known.set(columns, finder));
  return finder;
}

/** Compares a stored value with a sought one that is of another type. */
type Comparer = (stored: Value, sought: Value) => boolean;

export class RowFinder {
  private readonly path: Path;
  private readonly decode: RowDecoder;

  constructor(
    private readonly writer: TableWriter,
    private readonly columns: readonly number[],
    /** By place among the columns. No tree is ordered by a column that has one. */
    private readonly comparers: readonly (Comparer | undefined)[] = [],
  ) {
    const pathOf = (tree: Tree, parts: readonly KeyPart[], positions: readonly number[]): Path => {
      const slots = positions.map((position) => columns.indexOf(position)).map((slot) => (comparers[slot] ? -1 : slot));
      return { tree, parts, slots: slots.includes(-1) ? slots.slice(0, slots.indexOf(-1)) : slots };
    };
    this.path = writer.indexes
      .filter(({ index }) => index.predicate === undefined && !(index.method === 'hash' && index.constraint))
      .map(({ index, tree, parts, places }) =>
        pathOf(
          tree,
          parts,
          places.map((place) => index.parts[place]).map((part) => ('column' in part ? part.column : -1)),
        ),
      )
      .reduce(
        (best, path) => (path.slots.length > best.slots.length ? path : best),
        pathOf(writer.tree, writer.keyParts, writer.table.key),
      );
    this.decode = writer.codec.decoder(columns);
  }

  /** Gives the key of each row, and the pauses that the caller is to pass on. */
  *find(reader: Reader, values: Row): Generator<Span | Pause, void, undefined> {
    const { tree, parts, slots } = this.path;
    const byKey = tree === this.writer.tree;
    const isExact = new Set(slots).size === this.columns.length;
    const prefix = new ByteWriter();
    writeKey(parts, slots, values, prefix);
    if (prefix.end > LIMITS.keyBytes) return;
    if (byKey && isExact && slots.length === parts.length) {
      if (yield* withPages(() => reader.get(tree, prefix))) yield prefix;
      return;
    }
    const cursor = scanPrefix(reader, tree, prefix);
    for (let step = yield* advance(cursor); step !== 'end'; step = yield* advance(cursor)) {
      if (step === 'entry' && (isExact || !byKey || this.matches(cursor.value, values))) {
        const rowKey = spanOf(copyOf(byKey ? cursor.key : cursor.value));
        const rowMatches = (): boolean => this.matches(reader.get(this.writer.tree, rowKey), values);
        if (isExact || byKey || (yield* withPages(rowMatches))) yield rowKey;
      }
      if (sliceOver(step === 'entry' ? 2 : 100)) yield;
    }
  }

  matches(stored: Span | undefined, values: Row): boolean {
    invariant(stored, 'an index entry has its row');
    const found = this.decode(stored, nullRow(values.length));
    return this.columns.every(
      (position, slot) =>
        this.comparers[slot]?.(found[slot], values[slot]) ?? this.equal(position, found[slot], values[slot]),
    );
  }

  private equal(position: number, a: Value, b: Value): boolean {
    return a !== null && b !== null && orderOf(this.writer.codec.types[position]).compare(a, b) === 0;
  }
}
