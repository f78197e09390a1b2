// Turns a scan's conditions into lists of an inverted index. What would need too many lists narrows nothing down.

import { ByteWriter, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { LIMITS } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { type InvertedPart, layoutOfIndex } from '../../sql/functions/lookup/operator-classes.ts';
import type { IndexedOperator, TermQuery } from '../../sql/functions/operator-class.ts';
import type { Scan, TermCondition } from '../../sql/plan/plan.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Value } from '../../sql/types/type.ts';
import type { Cursor } from '../../storage/contract.ts';
import { advance, withPages } from '../../storage/pages/miss.ts';
import { Intersection, PostingCursor, type Postings, type Search, TermList, Union } from '../collections/postings.ts';
import { NO_ROW } from '../expressions/evaluator.ts';
import { compileWithoutSubqueries } from '../expressions/pausing.ts';
import type { PureFrame } from '../frame.ts';
import { prefixEnd } from '../rows/key-codec.ts';
import { Form, MANY_TERMS, SUSPENDED, storedPrefix, storedTerm, termIn, writeTerm } from '../rows/term-codec.ts';

/** Gives the keys of the rows to test, or undefined for all. */
export type SearchOpener = (frame: PureFrame, memory: MemoryBudget) => Task<Cursor | undefined>;

/** Undefined stands for every row. */
type Found = Postings | undefined;

const MOST_INTERSECTED = 32;
/** Two lists, with their cursors and a block. */
const TERM_BYTES = 2048;

export function compileSearch({ table, index, search }: Scan, schema: Schema): SearchOpener | undefined {
  const layout = search && index && layoutOfIndex(index, table, schema);
  if (!search || !index?.storage || layout?.kind !== 'inverted') return undefined;
  const tree = index.storage;
  const args = search.args.map((arg) => compileWithoutSubqueries(arg, []));
  return function* open(frame, memory) {
    if (yield* withPages(() => frame.view.get(tree, SUSPENDED))) return undefined;
    const values: Value[] = [];
    for (const arg of args) values.push(arg.pauses ? yield* arg.evaluate(NO_ROW, frame) : arg.evaluate(NO_ROW, frame));
    const shared = { reader: frame.view, tree, readsLeft: 0 };
    const list = yield* new ListMaker(shared, layout.parts, values, frame, memory).ofCondition(search.condition);
    return list && new PostingCursor(shared, list);
  };
}

const scratch = new ByteWriter();

function termKey(place: number, stored: string): Span {
  return spanOf(copyOf(writeTerm(place, stored, scratch)));
}

class ListMaker {
  private termsLeft: number = LIMITS.searchedTerms;

  constructor(
    private readonly search: Search,
    private readonly parts: readonly InvertedPart[],
    private readonly values: readonly Value[],
    private readonly frame: PureFrame,
    private readonly memory: MemoryBudget,
  ) {}

  *ofCondition(condition: TermCondition): Task<Found> {
    if (condition.kind !== 'match')
      return yield* this.combine(condition.kind, condition.args, (arg) => this.ofCondition(arg));
    const { place, operator, argument, isAny } = condition;
    const { inversion, type } = this.parts[place];
    const indexed = inversion?.operators[operator] as IndexedOperator;
    const value = this.values[argument];
    const alternatives = (isAny && value !== null ? (value as Value[]) : [value]).filter((each) => each !== null);
    const list = yield* this.combine('or', alternatives, (each) =>
      this.ofQuery(place, indexed.query(each as never, this.frame, type)),
    );
    return list && new Union(this.search, [list, ...this.listsOf(termKey(place, MANY_TERMS))]);
  }

  private *ofQuery(place: number, query: TermQuery): Task<Found> {
    if (this.termsLeft <= 0) return undefined;
    switch (query.kind) {
      case 'term':
        return new Union(this.search, this.listsOf(termKey(place, storedTerm(query.term))));
      case 'prefix': {
        const low = termKey(place, storedPrefix(query.prefix));
        return yield* this.ofTermsIn(low, spanOf(prefixEnd(low) as Buffer));
      }
      case 'between':
        return yield* this.ofTermsIn(termKey(place, query.low), termKey(place, `${query.high}\x01`));
      default:
        return yield* this.combine(query.kind, query.args, (arg) => this.ofQuery(place, arg));
    }
  }

  private *combine<Arg>(kind: 'and' | 'or', args: readonly Arg[], make: (arg: Arg) => Task<Found>): Task<Found> {
    if (kind === 'or' && args.length > LIMITS.searchedTerms) return undefined;
    const lists: Postings[] = [];
    for (const arg of kind === 'and' ? args.slice(0, MOST_INTERSECTED) : args) {
      const list = yield* make(arg);
      if (list) lists.push(list);
      else if (kind === 'or') return undefined;
      if (sliceOver(10)) yield;
    }
    if (lists.length === 1) return lists[0];
    if (kind === 'or') return new Union(this.search, lists);
    return lists.length > 0 ? new Intersection(this.search, lists) : undefined;
  }

  /** Seeks from each term to the next. It leaves half of the allowance to the other conditions. */
  private *ofTermsIn(first: Span, high: Span): Task<Found> {
    const { reader, tree } = this.search;
    const lists: Postings[] = [];
    const floor = this.termsLeft / 2;
    for (let cursor = reader.scan(tree, first, high, false); this.termsLeft > floor; ) {
      const step = yield* advance(cursor);
      if (step === 'end') return new Union(this.search, lists);
      if (step === 'entry') {
        const term = copyOf(termIn(cursor.key));
        lists.push(...this.listsOf(spanOf(term)));
        cursor = reader.scan(tree, spanOf(Buffer.concat([term, Buffer.of(1)])), high, false);
      }
      if (sliceOver(30)) yield;
    }
    return undefined;
  }

  private listsOf(term: Span): Postings[] {
    this.termsLeft--;
    this.memory.reserve(TERM_BYTES);
    return [new TermList(this.search, term, Form.block), new TermList(this.search, term, Form.single)];
  }
}
