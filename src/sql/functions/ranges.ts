// Functions, operators and aggregates of ranges and multiranges. Both are lists of spans, so most bodies serve both.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { approximateBytes, checkedArray } from '../types/array-size.ts';
import { isIncluded } from '../types/range/literal.ts';
import { EMPTY, hullOf, type Span, type SpanAlgebra, type Spans } from '../types/range/spans.ts';
import { type RangeTypes, rangeTypesOf } from '../types/range/types.ts';
import { Types } from '../types/registry/builtin.ts';
import { rangeTypes } from '../types/registry/ranges.ts';
import type { Datum, Row, Value } from '../types/type.ts';
import {
  type Accumulator,
  type AggregateRoutine,
  type CallFrame,
  type CallTypes,
  type Formal,
  type Library,
  type ScalarRoutine,
  scalar,
  setOf,
} from './routine.ts';

const { bool, text } = Types;
const KINDS = ['range', 'multirange'] as const;
/** What the heap takes for a span that an aggregate keeps, beyond its values. */
const SPAN_OVERHEAD_BYTES = 256;

type Kind = (typeof KINDS)[number];
type Relation = (algebra: SpanAlgebra, a: Spans, b: Spans) => boolean;

function algebraOf({ args }: CallTypes, position = 0): SpanAlgebra {
  return rangeTypesOf(args[position]).algebra;
}

/** `position` is that of an argument that is a range. */
function overSpans(
  name: string,
  args: readonly Formal[],
  result: Formal,
  body: (algebra: SpanAlgebra, a: never, b: never) => Value,
  position = 0,
): ScalarRoutine {
  const bind: ScalarRoutine['bind'] = (types) => {
    const algebra = algebraOf(types, position);
    return (_, a, b) => body(algebra, a, b);
  };
  return { kind: 'scalar', name, args, result, bind };
}

/** Nothing is to the left or right of an empty range, or next to one. */
function byEnds(test: (algebra: SpanAlgebra, a: Span, b: Span) => boolean): Relation {
  return (algebra, a, b) => a.length > 0 && b.length > 0 && test(algebra, hullOf(a), hullOf(b));
}

const RELATIONS: readonly (readonly [symbol: string, verb: string, Relation])[] = [
  ['@>', 'contains', (algebra, a, b) => algebra.contains(a, b)],
  ['<@', 'contained_by', (algebra, a, b) => algebra.contains(b, a)],
  ['&&', 'overlaps', (algebra, a, b) => algebra.intersection(a, b).length > 0],
  ['<<', 'before', byEnds((algebra, a, b) => algebra.compare(a[1], b[0]) <= 0)],
  ['>>', 'after', byEnds((algebra, a, b) => algebra.compare(a[0], b[1]) >= 0)],
  ['&<', 'overleft', byEnds((algebra, a, b) => algebra.compare(a[1], b[1]) <= 0)],
  ['&>', 'overright', byEnds((algebra, a, b) => algebra.compare(a[0], b[0]) >= 0)],
  [
    '-|-',
    'adjacent',
    byEnds((algebra, a, b) => algebra.compare(a[1], b[0]) === 0 || algebra.compare(b[1], a[0]) === 0),
  ],
];

const COMBINATIONS = [
  ['+', 'union', 'union'],
  ['*', 'intersect', 'intersection'],
  ['-', 'minus', 'difference'],
] as const;

/** Each operator, with the name by which it is also a function. */
function operatorsOf(kind: Kind): (readonly [symbol: string, ScalarRoutine])[] {
  const formal = `any${kind}` as const;
  const relations = KINDS.flatMap((other) =>
    RELATIONS.map(([symbol, verb, relation]) => {
      const name = kind === 'range' && other === 'range' ? `range_${verb}` : `${kind}_${verb}_${other}`;
      return [symbol, overSpans(name, [formal, `any${other}`], bool, relation)] as const;
    }),
  );
  const combinations = COMBINATIONS.map(([symbol, verb, method]) => {
    const combine = (algebra: SpanAlgebra, a: Spans, b: Spans): Spans => {
      const spans = algebra[method](a, b);
      // Measuring the result visits every bound.
      spend(2 * spans.length);
      if (kind === 'multirange' || spans.length <= 1) return checkedArray(spans);
      throw new SqlError(SqlState.dataException, `result of range ${method} would not be contiguous`);
    };
    return [symbol, overSpans(`${kind}_${verb}`, [formal, formal], formal, combine)] as const;
  });
  return [
    ...relations,
    ...combinations,
    [
      '@>',
      overSpans(`${kind}_contains_elem`, [formal, 'anyelement'], bool, (algebra, spans: Spans, value: Datum) =>
        algebra.holds(spans, value),
      ),
    ],
    [
      '<@',
      overSpans(
        `elem_contained_by_${kind}`,
        ['anyelement', formal],
        bool,
        (algebra, value: Datum, spans: Spans) => algebra.holds(spans, value),
        1,
      ),
    ],
  ];
}

function boundFunctions(kind: Kind): ScalarRoutine[] {
  const args = [`any${kind}`] as const;
  return (['lower', 'upper'] as const).flatMap((end, side) => [
    scalar(end, args, 'anyelement', (_, spans: Spans) => (spans.length === 0 ? null : hullOf(spans)[side][0])),
    scalar(`${end}_inc`, args, bool, (_, spans: Spans) => spans.length > 0 && isIncluded(hullOf(spans)[side], end)),
    scalar(`${end}_inf`, args, bool, (_, spans: Spans) => spans.length > 0 && hullOf(spans)[side][0] === null),
  ]);
}

interface Gathered {
  spans: Span[] | null;
  /** The most spans that it has held. */
  most: number;
}

function aggregates(kind: Kind): AggregateRoutine[] {
  const args = [`any${kind}`] as const;
  const unite = (types: CallTypes): Accumulator<Gathered> => ({
    start: () => ({ spans: null, most: 0 }),
    add(state, { memory }, spans: Spans) {
      const algebra = algebraOf(types);
      state.spans ??= [];
      if (spans.length === 1) algebra.add(state.spans, spans[0]);
      else state.spans = algebra.union(state.spans, spans).slice();
      // A span that merges with others may still bring longer values than theirs.
      const sizeBytes = approximateBytes(spans);
      const added = Math.max(state.spans.length - state.most, 0);
      if (added === 0 && sizeBytes < SPAN_OVERHEAD_BYTES) return state;
      memory.reserve(SPAN_OVERHEAD_BYTES * added + 2 * sizeBytes);
      state.most += added;
      return state;
    },
    finish: ({ spans }) => spans && checkedArray(spans.slice()),
  });
  const intersect = (types: CallTypes): Accumulator<Spans | null> => ({
    start: () => null,
    add(kept, { memory }, spans: Spans) {
      const shared = kept === null ? spans : algebraOf(types).intersection(kept, spans);
      memory.reserve(heapBytes(shared));
      if (kept !== null) memory.release(heapBytes(kept));
      return shared;
    },
    finish: (kept) => kept,
  });
  return [
    { kind: 'aggregate', name: 'range_agg', args, result: 'anymultirange', bind: unite },
    { kind: 'aggregate', name: 'range_intersect_agg', args, result: args[0], bind: intersect },
  ];
}

function heapBytes(spans: Spans): number {
  return SPAN_OVERHEAD_BYTES * spans.length + 2 * approximateBytes(spans);
}

function merge(algebra: SpanAlgebra, a: Spans, b: Spans): Spans {
  if (a.length === 0 || b.length === 0) return a.length === 0 ? b : a;
  return [algebra.hull(a[0], b[0])];
}

function* rangesOf(_: CallFrame, spans: Spans): Iterable<Row> {
  for (const span of spans) yield [[span]];
}

export function constructRange(family: RangeTypes, lower: Value, upper: Value, brackets: string | null = '[)'): Spans {
  if (brackets === null)
    throw new SqlError(SqlState.dataException, 'range constructor flags argument must not be null');
  if (/^[[(][\])]$/.test(brackets)) return checkedArray(family.between(lower, upper, brackets));
  throw new SqlError(SqlState.syntaxError, 'invalid range bound flags', {
    hint: 'Valid values are "[]", "[)", "(]", and "()".',
  });
}

export function constructMultirange({ algebra }: RangeTypes, ranges: readonly (Spans | null)[]): Spans {
  if (ranges.includes(null))
    throw new SqlError(SqlState.nullValueNotAllowed, 'multirange values cannot contain null members');
  return checkedArray(algebra.merged((ranges as Spans[]).flat()));
}

/** The functions that have the names of a built-in range type and of its multirange type. */
function constructorsOf(family: RangeTypes): ScalarRoutine[] {
  const { range, multirange, subtype } = family;
  const between = (_: CallFrame, lower: Value, upper: Value, brackets?: string | null): Spans =>
    constructRange(family, lower, upper, brackets);
  const gather = (_: CallFrame, ...ranges: (Spans | null)[]): Spans | null =>
    ranges.length === 1 ? ranges[0] : constructMultirange(family, ranges);
  return [
    scalar(range.name, [subtype, subtype], range, between, { acceptsNull: true }),
    scalar(range.name, [subtype, subtype, text], range, between, { acceptsNull: true }),
    scalar(multirange.name, [], multirange, () => EMPTY),
    scalar(multirange.name, [range], multirange, gather, { acceptsNull: true, variadic: true }),
  ];
}

const operators = KINDS.flatMap(operatorsOf);

/** Each bound that there is, for testing them against a domain. */
export function boundsOf(spans: Spans): Value[] {
  spend(spans.length);
  return spans.flatMap((span) => span.flatMap(([value]) => (value === null ? [] : [value])));
}

export const rangeFunctions: Library = {
  operators: operators.map(([name, routine]) => ({ ...routine, name })),
  functions: [
    ...operators.map(([, routine]) => routine),
    ...KINDS.flatMap(boundFunctions),
    ...KINDS.flatMap(aggregates),
    ...KINDS.map((kind) => scalar('isempty', [`any${kind}`], bool, (_, spans: Spans) => spans.length === 0)),
    overSpans('range_merge', ['anyrange', 'anyrange'], 'anyrange', merge),
    scalar('range_merge', ['anymultirange'], 'anyrange', (_, spans: Spans) =>
      spans.length === 0 ? EMPTY : [hullOf(spans)],
    ),
    scalar('multirange', ['anyrange'], 'anymultirange', (_, spans: Spans) => spans),
    setOf('unnest', ['anymultirange'], 'anyrange', rangesOf),
    ...[...new Set(Object.values(rangeTypes).map(rangeTypesOf))].flatMap(constructorsOf),
  ],
};
