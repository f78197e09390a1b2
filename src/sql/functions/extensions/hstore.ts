// The functions, operators and operator classes of hstore.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { chargeSteps, UnpausedWork } from '../../../base/task.ts';
import { type ArrayValue, dimensionsOf, shaped, subscriptError } from '../../types/array-shape.ts';
import { checkedArray } from '../../types/array-size.ts';
import { parseJsonb } from '../../types/json/canonical.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { hstoreJson, hstoreType, nullKey, type Pair, packPairs, pairsOf } from '../../types/search/hstore.ts';
import { baseOf, type Row, type Type, type Value } from '../../types/type.ts';
import { hasAll, hasAny, hasTerm, type Inversion } from '../operator-class.ts';
import { type Body, type CallFrame, type Formal, type ScalarRoutine, scalar, setOf } from '../routine.ts';
import { type ExtensionDefinition, versionsUpTo } from './definition.ts';

type Texts = readonly (string | null)[];

const { text, bool, json, jsonb } = Types;
const type: Type = hstoreType;
const texts = arrayOf(text);
const NULLABLE = { acceptsNull: true } as const;

const mapOf = (packed: string): Map<string, string | null> => new Map(pairsOf(packed));

function keysAmong(keys: Texts): string[] {
  chargeSteps(10 * keys.length);
  return keys.filter((key) => key !== null);
}

function pairOf(key: Value, value: Value): Pair {
  if (key === null) throw nullKey();
  return [key as string, value as string | null];
}

function fromArrays(_: CallFrame, keys: ArrayValue | null, values: ArrayValue | null): Value {
  if (keys === null) return null;
  const [shape, other] = [dimensionsOf(keys), dimensionsOf(values ?? keys)];
  if (shape.length > 1 || other.length > 1) throw subscriptError('wrong number of array subscripts');
  if (shape[0]?.length !== other[0]?.length || shape[0]?.lower !== other[0]?.lower)
    throw subscriptError('arrays must have same bounds');
  return packPairs(keys.map((key, at) => pairOf(key, values?.[at] ?? null)));
}

function fromArray(_: CallFrame, items: ArrayValue): string {
  const shape = dimensionsOf(items);
  if (shape.length > 2) throw subscriptError('wrong number of array subscripts');
  if (shape.length === 2 && shape[1].length !== 2) throw subscriptError('array must have two columns');
  if (items.length % 2) throw subscriptError('array must have even number of elements');
  return packPairs(Array.from({ length: items.length / 2 }, (_, at) => pairOf(items[2 * at], items[2 * at + 1])));
}

const fromRecord: ScalarRoutine = {
  ...{ kind: 'scalar', name: 'hstore', args: ['anyrecord'], result: type, ...NULLABLE },
  bind:
    ({ args: [{ fields = [] }] }) =>
    (frame, row: Row | null) => {
      const work = new UnpausedWork();
      return packPairs(
        fields.map((field, at) => {
          work.add(1);
          const value = row?.[at] ?? null;
          return [field.name, value === null ? null : field.type.format(value, frame)];
        }),
      );
    },
};

const populateRecord: ScalarRoutine = {
  ...{ kind: 'scalar', name: 'populate_record', args: ['anyrecord', type], result: 'anyrecord' },
  ...{ parsesResult: true, ...NULLABLE },
  bind:
    ({ result: { fields = [] } }) =>
    (frame, row: Row | null, packed: string | null) => {
      if (packed === null) return row;
      const given = mapOf(packed);
      const work = new UnpausedWork();
      return fields.map(({ name, type: fieldType, typmod = -1 }, at) => {
        work.add(1);
        const written = given.get(name);
        if (written === undefined) return row?.[at] ?? null;
        if (written === null) return null;
        const value = fieldType.parse(written, frame, typmod);
        return (typmod >= 0 ? baseOf(fieldType).modifier?.apply(value, typmod, false) : undefined) ?? value;
      });
    },
};

function valueAt(_: CallFrame, packed: string, key: string): string | null {
  return pairsOf(packed).find(([own]) => own === key)?.[1] ?? null;
}

/** What `h[key]` and assigning to it call. */
export const hstoreSubscript = scalar('fetchval', [type, text], text, valueAt);
export const hstoreAssignment = scalar(
  'hstore_assign',
  [type, text, text],
  type,
  (_, packed: string | null, key: string | null, value: string | null) => {
    if (key !== null) return packPairs([[key, value], ...pairsOf(packed ?? '')]);
    throw new SqlError(SqlState.nullValueNotAllowed, 'hstore subscript in assignment must not be null');
  },
  NULLABLE,
);

function valuesAt(_: CallFrame, packed: string, keys: ArrayValue): Value {
  const map = mapOf(packed);
  return checkedArray(
    shaped(
      keys.map((key) => map.get(key as string) ?? null),
      keys.dimensions,
    ),
  );
}

function contains(_: CallFrame, whole: string, part: string): boolean {
  const map = mapOf(whole);
  return pairsOf(part).every(([key, value]) => map.get(key) === value);
}

function hasKeys(quantifier: 'some' | 'every'): Body<Value> {
  return (_, packed: string, keys: Texts) => {
    const map = mapOf(packed);
    return keysAmong(keys)[quantifier]((key) => map.has(key));
  };
}

function withKeys(packed: string, keys: Texts, areKept: boolean): string {
  const listed = new Set(keysAmong(keys));
  return packPairs(pairsOf(packed).filter(([key]) => listed.has(key) === areKept));
}

function withoutPairs(_: CallFrame, packed: string, others: string): string {
  const map = mapOf(others);
  return packPairs(pairsOf(packed).filter(([key, value]) => map.get(key) !== value));
}

function toMatrix(_: CallFrame, packed: string): Value {
  const pairs = pairsOf(packed);
  const shape = [pairs.length, 2].map((length) => ({ lower: 1, length }));
  return pairs.length === 0 ? [] : checkedArray(shaped(pairs.flat(), shape));
}

function looseJson(value: string): string {
  if (value === 't' || value === 'f') return String(value === 't');
  return /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?$/.test(value) ? value : JSON.stringify(value);
}

const toJson = (_: CallFrame, packed: string): string => hstoreJson(packed);
const toJsonb = (_: CallFrame, packed: string): string => parseJsonb(hstoreJson(packed));
const exists = (_: CallFrame, packed: string, key: string): boolean => pairsOf(packed).some(([own]) => own === key);
const isDefined = (frame: CallFrame, packed: string, key: string): boolean => valueAt(frame, packed, key) !== null;

/** Each is an operator and a function. */
const OPERATORS: readonly (readonly [symbol: string, name: string, args: Formal[], result: Type, body: Body<Value>])[] =
  [
    ['->', 'fetchval', [type, text], text, valueAt],
    ['->', 'slice_array', [type, texts], texts, valuesAt],
    ['?', 'exist', [type, text], bool, exists],
    ['?|', 'exists_any', [type, texts], bool, hasKeys('some')],
    ['?&', 'exists_all', [type, texts], bool, hasKeys('every')],
    ['@>', 'hs_contains', [type, type], bool, contains],
    ['<@', 'hs_contained', [type, type], bool, (frame, part: string, whole: string) => contains(frame, whole, part)],
    ['||', 'hs_concat', [type, type], type, (_, a: string, b: string) => packPairs([...pairsOf(b), ...pairsOf(a)])],
    ['-', 'delete', [type, text], type, (_, packed: string, key: string) => withKeys(packed, [key], false)],
    ['-', 'delete', [type, texts], type, (_, packed: string, keys: Texts) => withKeys(packed, keys, false)],
    ['-', 'delete', [type, type], type, withoutPairs],
    ['%%', 'hstore_to_array', [type], texts, (_, packed: string) => checkedArray(pairsOf(packed).flat())],
    ['%#', 'hstore_to_matrix', [type], texts, toMatrix],
  ];

const keyTerm = (key: string): string => `k${key}`;
const pairTerm = ([key, value]: Pair): string => (value === null ? `n${key}` : `v${key.length} ${key}${value}`);

const inversion: Inversion = {
  termsOf: (packed: string) => pairsOf(packed).flatMap((pair) => [keyTerm(pair[0]), pairTerm(pair)]),
  operators: [
    { symbol: '@>', query: (packed: string) => hasAll(pairsOf(packed).map(pairTerm)) },
    { symbol: '?', argument: text, query: (key: string) => hasTerm(keyTerm(key)) },
    { symbol: '?|', argument: texts, query: (keys: Texts) => hasAny(keysAmong(keys).map(keyTerm)) },
    { symbol: '?&', argument: texts, query: (keys: Texts) => hasAll(keysAmong(keys).map(keyTerm)) },
  ],
};

export const hstore: ExtensionDefinition = {
  name: 'hstore',
  versions: versionsUpTo(8).slice(4),
  comment: 'data type for storing sets of (key, value) pairs',
  types: [type],
  casts: [
    { from: texts, to: type, context: 'explicit', convert: fromArray },
    { from: type, to: json, context: 'explicit', convert: toJson },
    { from: type, to: jsonb, context: 'explicit', convert: toJsonb },
  ],
  operators: [...OPERATORS.map(([symbol, , ...rest]) => scalar(symbol, ...rest)), { ...populateRecord, name: '#=' }],
  functions: [
    ...OPERATORS.map(([, ...rest]) => scalar(...rest)),
    ...['hstore', 'tconvert'].map((name) =>
      scalar(
        name,
        [text, text],
        type,
        (_, key: Value, value: Value) => (key === null ? null : packPairs([pairOf(key, value)])),
        NULLABLE,
      ),
    ),
    scalar('hstore', [texts, texts], type, fromArrays, NULLABLE),
    scalar('hstore', [texts], type, fromArray),
    fromRecord,
    populateRecord,
    scalar('isexists', [type, text], bool, exists),
    ...['defined', 'isdefined'].map((name) => scalar(name, [type, text], bool, isDefined)),
    scalar('slice', [type, texts], type, (_, packed: string, keys: Texts) => withKeys(packed, keys, true)),
    ...['keys', 'vals'].flatMap((noun, side) => [
      scalar(`a${noun}`, [type], texts, (_, packed: string) => checkedArray(pairsOf(packed).map((pair) => pair[side]))),
      setOf(`s${noun}`, [type], text, (_, packed: string) => pairsOf(packed).map((pair) => [pair[side]])),
    ]),
    setOf('each', [type], Types.record, (_, packed: string) => pairsOf(packed).map((pair) => [...pair]), {
      outputs: ['key', 'value'].map((name) => ({ name, type: text })),
    }),
    scalar('hstore_to_json', [type], json, toJson),
    scalar('hstore_to_jsonb', [type], jsonb, toJsonb),
    scalar('hstore_to_json_loose', [type], json, (_, packed: string) => hstoreJson(packed, looseJson)),
    scalar('hstore_to_jsonb_loose', [type], jsonb, (_, packed: string) => parseJsonb(hstoreJson(packed, looseJson))),
  ],
  operatorClasses: [
    { name: 'btree_hstore_ops', method: 'btree', type, isDefault: true, isScalar: true },
    { name: 'hash_hstore_ops', method: 'hash', type, isDefault: true, isScalar: true },
    { name: 'gin_hstore_ops', method: 'gin', type, isDefault: true, inversion },
    { name: 'gist_hstore_ops', method: 'gist', type, isDefault: true, inversion, options: { siglen: [1, 2024] } },
  ],
};
