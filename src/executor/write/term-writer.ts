// Keeps one inverted index in step with its table. A row may have many terms, so all of this can pause.

import { ByteWriter, type Span } from '../../base/bytes.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { InvertedPart } from '../../sql/functions/lookup/operator-classes.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import type { Index, Table } from '../../sql/schema/objects.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Tree } from '../../storage/contract.ts';
import { NO_KEY } from '../collections/postings.ts';
import type { PureFrame, WriteFrame } from '../frame.ts';
import { Form, finishKey, MANY_TERMS, storedTerm, writeTerm } from '../rows/term-codec.ts';
import { checkKeySize } from './index-writer.ts';
import { compilePredicate, compileSources, evaluateInSteps, type RowFunction } from './stored-expression.ts';

export interface KeyedRow {
  readonly row: Row;
  readonly key: Span;
}

const NO_TERMS: ReadonlySet<string> = new Set();
/** The terms of a usual value are too few to be worth reserving. */
const UNRESERVED_TERMS = 1024;
const TERM_BYTES = 96;

const entry = new ByteWriter();

export class TermWriter {
  private constructor(
    readonly index: Index,
    readonly tree: Tree,
    readonly parts: readonly InvertedPart[],
    private readonly sources: readonly RowFunction[],
    private readonly predicate: RowFunction | undefined,
  ) {}

  static *compile(
    index: Index,
    parts: readonly InvertedPart[],
    table: Table,
    names: NameEnvironment,
  ): Task<TermWriter> {
    const sources = yield* compileSources(index.parts, table, names);
    return new TermWriter(index, index.storage as Tree, parts, sources, yield* compilePredicate(index, table, names));
  }

  /** The row's terms in one part of the index, as they are stored. */
  *termsOf(frame: PureFrame, row: Row, place: number): Task<ReadonlySet<string>> {
    const { inversion, type } = this.parts[place];
    const { predicate, sources } = this;
    if (sliceOver(sources[place].units + (predicate?.units ?? 0))) yield;
    if (!inversion || (predicate && (yield* evaluateInSteps(predicate, row, frame)) !== true)) return NO_TERMS;
    const value = yield* evaluateInSteps(sources[place], row, frame);
    if (value === null) return NO_TERMS;
    const terms = new Set<string>();
    let reservedTerms = 0;
    try {
      for (const term of inversion.termsOf(value as never, type)) {
        if (terms.add(storedTerm(term)).size > LIMITS.indexedTerms) return new Set([MANY_TERMS]);
        if (terms.size > reservedTerms + UNRESERVED_TERMS) {
          frame.memory.reserve(UNRESERVED_TERMS * TERM_BYTES);
          reservedTerms += UNRESERVED_TERMS;
        }
        if (sliceOver(2)) yield;
      }
    } finally {
      if (reservedTerms > 0) frame.memory.release(reservedTerms * TERM_BYTES);
    }
    return terms;
  }

  /** Gives the number of entries that it wrote. If the row's key stays, those are only for the terms that changed. */
  *write(frame: WriteFrame, before: KeyedRow | undefined, after: KeyedRow | undefined): Task<number> {
    let count = 0;
    const { transaction } = frame;
    const stays = before !== undefined && before.key === after?.key;
    for (let place = 0; place < this.parts.length; place++) {
      if (stays && !this.mayDiffer(place, before.row, after.row)) continue;
      const old = before ? yield* this.termsOf(frame, before.row, place) : NO_TERMS;
      const current = after ? yield* this.termsOf(frame, after.row, place) : NO_TERMS;
      for (const term of old) {
        if (sliceOver(8)) yield;
        if (!before || (stays && current.has(term))) continue;
        transaction.delete(this.tree, this.keyOf(place, term, before.key));
        count++;
      }
      for (const term of current) {
        if (sliceOver(8)) yield;
        if (!after || (stays && old.has(term))) continue;
        transaction.add(this.tree, this.keyOf(place, term, after.key), NO_KEY);
        count++;
      }
    }
    return count;
  }

  /** Valid until the next call or pause. */
  keyOf(place: number, term: string, rowKey: Span, form: Form = Form.single): Span {
    checkKeySize(finishKey(form, rowKey, writeTerm(place, term, entry)), this.index.name);
    return entry;
  }

  private mayDiffer(place: number, before: Row, after: Row): boolean {
    const differs = (position: number): boolean => !Object.is(before[position], after[position]);
    return this.sources[place].positions.some(differs) || !!this.predicate?.positions.some(differs);
  }
}
