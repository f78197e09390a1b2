// Ranges in an inverted index. A range's one term is the start that the keys of its two ends share, in hexadecimal.
// So the term of a range that overlaps another is either a start of the other's lower key, or lies between its two keys.

import { hullOf, type Spans } from '../../types/range/spans.ts';
import type { Datum, Type, Value } from '../../types/type.ts';
import {
  EVERY_ROW,
  hasTerm,
  type IndexedOperator,
  type Inversion,
  NO_ROWS,
  type TermQuery,
} from '../operator-class.ts';
import { keyText } from './scalars.ts';

const KEY_BYTES = 12;
const EMPTY_RANGE = hasTerm('-');
const [BELOW_ALL, ABOVE_ALL] = ['', 'g'];

function subtypeOf(type: Type): Type {
  return type.ranges?.subtype as Type;
}

function keyOf(value: Value, type: Type, unbounded: string): string {
  return value === null ? unbounded : keyText(value, subtypeOf(type), 'hex', KEY_BYTES);
}

function endsOf(spans: Spans, type: Type): [low: string, high: string] {
  const [[lower], [upper]] = hullOf(spans);
  return [keyOf(lower, type, BELOW_ALL), keyOf(upper, type, ABOVE_ALL)];
}

function termOf(spans: Spans, type: Type): string {
  if (spans.length === 0) return '-';
  const [low, high] = endsOf(spans, type);
  let shared = 0;
  while (shared < low.length && low[shared] === high[shared]) shared++;
  return low.slice(0, shared);
}

function touching(low: string, high: string): TermQuery {
  const starts = Array.from(low, (_, length) => hasTerm(low.slice(0, length)));
  return { kind: 'or', args: [...starts, { kind: 'between', low, high }] };
}

function overlapping(spans: Spans, type: Type): TermQuery {
  return spans.length === 0 ? NO_ROWS : touching(...endsOf(spans, type));
}

/** What holds a range holds its lower end too, so only the starts of that are left to try. */
function holding(low: string): TermQuery {
  return touching(low, low);
}

function onRanges(symbol: string, query: (spans: Spans, type: Type) => TermQuery): IndexedOperator {
  return {
    symbol,
    argument: (argument, indexed) => argument.ranges?.range.oid === indexed.ranges?.range.oid,
    query: (spans: Spans, _, type) => query(spans, type),
  };
}

export const rangeInversion: Inversion = {
  termsOf: (spans: Spans, type) => [termOf(spans, type)],
  operators: [
    onRanges('&&', overlapping),
    onRanges('=', (spans, type) => hasTerm(termOf(spans, type))),
    onRanges('@>', (spans, type) => (spans.length === 0 ? EVERY_ROW : holding(endsOf(spans, type)[0]))),
    onRanges('<@', (spans, type) => ({ kind: 'or', args: [EMPTY_RANGE, overlapping(spans, type)] })),
    {
      symbol: '@>',
      argument: (argument, indexed) => argument.order === subtypeOf(indexed).order,
      query: (value: Datum, _, type) => holding(keyOf(value, type, BELOW_ALL)),
    },
  ],
};
