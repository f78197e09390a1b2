// The operators and functions on tsvector and tsquery that need no configuration.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { chargeSteps, Work } from '../../../base/task.ts';
import { checkedArray } from '../../types/array-size.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { keepingLast, tooLarge } from '../../types/search/packing.ts';
import {
  type Connective,
  checkDistance,
  connect,
  nodesOf,
  operandsOf,
  packQuery,
  type Query,
  unpackQuery,
} from '../../types/search/query-tree.ts';
import { formatQuery } from '../../types/search/tsquery.ts';
import {
  entriesOf,
  entriesWith,
  LEXEME_BYTES,
  packEntries,
  packSorted,
  placeOf,
  positionOf,
  WEIGHTS,
  weightOf,
} from '../../types/search/tsvector.ts';
import type { Row, Type } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type CallFrame, type Library, type ScalarRoutine, scalar, setOf } from '../routine.ts';
import { vectorMatches } from './matching.ts';
import { Rewriter } from './rewriting.ts';

type Texts = readonly (string | null)[];

const { tsvector, tsquery, text, bool, int4, char } = Types;
const texts = arrayOf(text);

function matcher(name: string, args: readonly Type[]): ScalarRoutine {
  const bind: ScalarRoutine['bind'] = () => {
    const queryOf = keepingLast(unpackQuery);
    if (args[0] === tsvector) return (_, vector: string, query: string) => vectorMatches(vector, queryOf(query));
    return (_, query: string, vector: string) => vectorMatches(vector, queryOf(query));
  };
  return { kind: 'scalar', name, args, result: bool, bind };
}

/** The second's positions follow the first's. */
export function concatenate(a: string, b: string): string {
  const first = entriesOf(a);
  const shift = first.reduce((most, { places }) => Math.max(most, positionOf(places.at(-1) ?? 0)), 0);
  const second = entriesOf(b).map(({ lexeme, places }) => ({
    lexeme,
    places: places.map((place) => placeOf(positionOf(place) + shift, weightOf(place))),
  }));
  return a === '' || b === '' ? a + b : packEntries([...first, ...second]);
}

function weightNamed(letter: string | null): number {
  if (letter === null) throw new SqlError(SqlState.nullValueNotAllowed, 'weight array may not contain nulls');
  if (/^[a-d]$/i.test(letter)) return WEIGHTS.indexOf(letter.toUpperCase());
  throw invalidParameter(`unrecognized weight: "${letter}"`);
}

function setOfTexts(lexemes: Texts): Set<string | null> {
  chargeSteps(20 * lexemes.length);
  return new Set(lexemes);
}

function setWeight(_: CallFrame, vector: string, letter: string, lexemes?: Texts): string {
  const weight = weightNamed(letter);
  const chosen = lexemes && setOfTexts(lexemes);
  return packSorted(
    entriesOf(vector).map(({ lexeme, places }) => ({
      lexeme,
      places: chosen?.has(lexeme) === false ? places : places.map((place) => placeOf(positionOf(place), weight)),
    })),
  );
}

function without(vector: string, lexemes: Texts): string {
  const gone = setOfTexts(lexemes);
  return packSorted(entriesOf(vector).filter(({ lexeme }) => !gone.has(lexeme)));
}

function filter(_: CallFrame, vector: string, letters: Texts): string {
  const kept = new Set(letters.map(weightNamed));
  const entries = entriesOf(vector).map(({ lexeme, places }) => ({
    lexeme,
    places: places.filter((place) => kept.has(weightOf(place))),
  }));
  return packSorted(entries.filter(({ places }) => places.length > 0));
}

function fromArray(_: CallFrame, lexemes: Texts): string {
  return packEntries(
    lexemes.map((lexeme) => {
      if (lexeme === null) throw new SqlError(SqlState.nullValueNotAllowed, 'lexeme array may not contain nulls');
      if (lexeme === '')
        throw new SqlError(SqlState.zeroLengthCharacterString, 'lexeme array may not contain empty strings');
      const bytes = Buffer.byteLength(lexeme);
      if (bytes > LEXEME_BYTES) throw tooLarge(`word is too long (${bytes} bytes, max ${LEXEME_BYTES} bytes)`);
      return { lexeme, places: [] };
    }),
  );
}

function* rowsOf(_: CallFrame, vector: string): Iterable<Row> {
  for (const { lexeme, places } of entriesWith(vector, '')) {
    chargeSteps(20 + 8 * places.length);
    yield places.length === 0
      ? [lexeme, null, null]
      : [lexeme, places.map(positionOf), places.map((place) => WEIGHTS[weightOf(place)])];
  }
}

function joining(kind: Connective['kind']): (frame: CallFrame, a: string, b: string, distance?: number) => string {
  return (_, a, b, distance) => {
    if (distance !== undefined) checkDistance(distance);
    const [left, right] = [unpackQuery(a), unpackQuery(b)];
    return packQuery(left && right ? connect(kind, left, right, distance) : (left ?? right));
  };
}

function negate(_: CallFrame, packed: string): string {
  const right = unpackQuery(packed);
  return packQuery(right && { kind: '!', right });
}

function contains(_: CallFrame, whole: string, part: string): boolean {
  const lexemes = new Set(operandsOf(unpackQuery(whole)).map(({ lexeme }) => lexeme));
  return operandsOf(unpackQuery(part)).every(({ lexeme }) => lexemes.has(lexeme));
}

/** The part of a query that an index can search for. */
export function withoutNegations(query: Query): Query | undefined {
  if (query.kind === 'word' || query.kind === '!') return query.kind === 'word' ? query : undefined;
  const [left, right] = [withoutNegations(query.left), withoutNegations(query.right)];
  if (left && right) return { ...query, left, right };
  return query.kind === '|' ? undefined : (left ?? right);
}

function queryTree(_: CallFrame, packed: string): string {
  const query = unpackQuery(packed);
  const searchable = query && withoutNegations(query);
  return searchable ? formatQuery(searchable) : query ? 'T' : '';
}

/** Each operator, and the name by which it is also a function. */
const OPERATORS: readonly (readonly [ScalarRoutine, string])[] = [
  [matcher('@@', [tsvector, tsquery]), 'ts_match_vq'],
  [matcher('@@', [tsquery, tsvector]), 'ts_match_qv'],
  [scalar('||', [tsvector, tsvector], tsvector, (_, a: string, b: string) => concatenate(a, b)), 'tsvector_concat'],
  [scalar('&&', [tsquery, tsquery], tsquery, joining('&')), 'tsquery_and'],
  [scalar('||', [tsquery, tsquery], tsquery, joining('|')), 'tsquery_or'],
  [scalar('<->', [tsquery, tsquery], tsquery, joining('<')), 'tsquery_phrase'],
  [scalar('!!', [tsquery], tsquery, negate), 'tsquery_not'],
  [scalar('@>', [tsquery, tsquery], bool, contains), 'tsq_mcontains'],
  [
    scalar('<@', [tsquery, tsquery], bool, (frame, part: string, whole: string) => contains(frame, whole, part)),
    'tsq_mcontained',
  ],
];

export const searchValues: Library = {
  operators: [
    ...OPERATORS.map(([operator]) => operator),
    matcher('@@@', [tsvector, tsquery]),
    matcher('@@@', [tsquery, tsvector]),
  ],
  functions: [
    ...OPERATORS.map(([operator, name]) => ({ ...operator, name })),
    scalar('length', [tsvector], int4, (_, vector: string) => entriesOf(vector).length),
    scalar('strip', [tsvector], tsvector, (_, vector: string) =>
      packSorted(entriesOf(vector).map(({ lexeme }) => ({ lexeme, places: [] }))),
    ),
    scalar('setweight', [tsvector, char], tsvector, setWeight),
    scalar('setweight', [tsvector, char, texts], tsvector, setWeight),
    scalar('ts_delete', [tsvector, text], tsvector, (_, vector: string, lexeme: string) => without(vector, [lexeme])),
    scalar('ts_delete', [tsvector, texts], tsvector, (_, vector: string, lexemes: Texts) => without(vector, lexemes)),
    scalar('ts_filter', [tsvector, arrayOf(char)], tsvector, filter),
    scalar('tsvector_to_array', [tsvector], texts, (_, vector: string) =>
      checkedArray(entriesOf(vector).map(({ lexeme }) => lexeme)),
    ),
    scalar('array_to_tsvector', [texts], tsvector, fromArray),
    setOf('unnest', [tsvector], Types.record, rowsOf, {
      outputs: [
        { name: 'lexeme', type: text },
        { name: 'positions', type: arrayOf(Types.int2) },
        { name: 'weights', type: texts },
      ],
    }),
    scalar('tsquery_phrase', [tsquery, tsquery, int4], tsquery, joining('<')),
    scalar('numnode', [tsquery], int4, (_, packed: string) => nodesOf(unpackQuery(packed)).length),
    scalar('querytree', [tsquery], text, queryTree),
    scalar('ts_rewrite', [tsquery, tsquery, tsquery], tsquery, (_, query: string, target: string, substitute: string) =>
      packQuery(new Rewriter(new Work()).rewrite(unpackQuery(query), unpackQuery(target), unpackQuery(substitute))),
    ),
  ],
};
