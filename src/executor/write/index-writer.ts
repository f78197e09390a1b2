// Turns rows into the entries of one ordered index.

import { type ByteWriter, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { invariant } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import { layoutOfIndex } from '../../sql/functions/lookup/operator-classes.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import type { Index, Table } from '../../sql/schema/objects.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { Cursor, Reader, Tree } from '../../storage/contract.ts';
import type { PureFrame } from '../frame.ts';
import { indexKeyParts, type KeyPart, prefixEnd, writeKeyPart } from '../rows/key-codec.ts';
import { compilePredicate, compileSources, evaluateInSteps, type RowFunction } from './stored-expression.ts';

/** Whether a row has no entry, one whose values others may share, or one that must be the only one with them. */
export type Membership = 'none' | 'shared' | 'unique';

export function scanPrefix(reader: Reader, tree: Tree, prefix: Span): Cursor {
  const end = prefixEnd(prefix);
  return reader.scan(tree, prefix, end && spanOf(end), false);
}

export function checkKeySize(key: Span, name: string): void {
  if (key.end - key.start <= LIMITS.keyBytes) return;
  const hint = 'Index a hash of the value, such as md5(value), instead.';
  throw overLimit(`the size in bytes of an entry of index "${name}"`, key.end - key.start, LIMITS.keyBytes, hint);
}

export class IndexWriter {
  readonly units: number;
  /** If so, `prepare` a row before anything else is done with it. */
  readonly callsRoutines: boolean;
  private readonly positions: readonly number[];

  private constructor(
    readonly index: Index,
    readonly tree: Tree,
    readonly parts: readonly KeyPart[],
    /** For each of `parts`, its place among the index's own. */
    readonly places: readonly number[],
    private readonly sources: readonly RowFunction[],
    private readonly predicate: RowFunction | undefined,
  ) {
    const functions = predicate ? [...sources, predicate] : sources;
    this.positions = [...new Set(functions.flatMap(({ positions }) => positions))];
    this.callsRoutines = functions.some(({ callsRoutines }) => callsRoutines);
    this.units = functions.reduce((sum, { units }) => sum + units, index.unique ? 40 : 15);
  }

  static *compile(index: Index, tree: Tree, table: Table, names: NameEnvironment): Task<IndexWriter> {
    const sources = yield* compileSources(index.parts, table, names);
    const predicate = yield* compilePredicate(index, table, names);
    const layout = layoutOfIndex(index, table, names.schema);
    invariant(layout.kind === 'ordered', 'an inverted index has a TermWriter');
    return new IndexWriter(index, tree, indexKeyParts(index, table, names.schema), layout.places, sources, predicate);
  }

  /** Makes the calls that may pause. The methods that cannot then know the values of the last two rows. */
  *prepare(frame: PureFrame, row: Row): Task {
    const { sources, predicate } = this;
    if (predicate && (yield* evaluateInSteps(predicate, row, frame)) !== true) return;
    for (const source of sources) if (source.callsRoutines) yield* evaluateInSteps(source, row, frame);
  }

  /** False only if the two rows surely have the same values here. */
  mayDiffer(before: Row, after: Row): boolean {
    for (const position of this.positions) if (!Object.is(before[position], after[position])) return true;
    return false;
  }

  /** Replaces `out` with the start of the row's entry: its values, without the row's key. */
  writeValues(frame: PureFrame, row: Row, out: ByteWriter): Membership {
    const { index, parts, places, sources, predicate } = this;
    out.reset();
    if (predicate && predicate.evaluate(row, frame) !== true) return 'none';
    let unique = index.unique;
    for (let i = 0; i < parts.length; i++) {
      const value = sources[places[i]].evaluate(row, frame);
      if (value === null && !index.nullsNotDistinct) unique = false;
      writeKeyPart(parts[i], value, out);
      checkKeySize(out, index.name);
    }
    return unique ? 'unique' : 'shared';
  }

  /** Replaces `out` with the key of the row's entry. False if it has none. */
  writeEntry(frame: PureFrame, row: Row, rowKey: Span, out: ByteWriter): boolean {
    if (this.writeValues(frame, row, out) === 'none') return false;
    out.span(rowKey);
    checkKeySize(out, this.index.name);
    return true;
  }

  /** The key of a row whose entry starts with `values`. */
  holderOf(reader: Reader, values: Span): Span | undefined {
    const cursor = scanPrefix(reader, this.tree, values);
    let step = cursor.next();
    while (step === 'again') step = cursor.next();
    return step === 'entry' ? spanOf(copyOf(cursor.value)) : undefined;
  }

  covers(frame: PureFrame, row: Row): boolean {
    return !this.predicate || this.predicate.evaluate(row, frame) === true;
  }

  valuesOf(frame: PureFrame, row: Row): Value[] {
    return this.sources.map((source) => source.evaluate(row, frame));
  }
}
