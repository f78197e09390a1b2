// Functions that make json and jsonb from SQL values.

import { SqlError, SqlState } from '../../../base/errors.ts';
import type { Members } from '../../types/array-members.ts';
import { dimensionsOf, subscriptError } from '../../types/array-shape.ts';
import { JsonWriter } from '../../types/json/writer.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import type { FormatContext, Type, Value } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type Formal, type Library, type ScalarRoutine, scalar } from '../routine.ts';
import { duplicateKey, encode, finishAs, keyOf } from './encode.ts';

const { bool, text, json, jsonb } = Types;
const textArray = arrayOf(text);

export interface BuildOptions {
  readonly absentOnNull?: boolean;
  readonly uniqueKeys?: boolean;
}

type Build = (
  values: Members,
  typeAt: (index: number) => Type,
  target: Type,
  context: FormatContext,
  options?: BuildOptions,
) => string;

export const buildArray: Build = (values, typeAt, target, context, options) => {
  const out = new JsonWriter().raw('[');
  let before = '';
  for (const [i, value] of values.entries()) {
    if (value === null && options?.absentOnNull) continue;
    encode(value, typeAt(i), out.punctuation(before), context);
    before = ', ';
  }
  return finishAs(target, out.punctuation(']'));
};

export const buildObject: Build = (values, typeAt, target, context, options) => {
  if (values.length % 2 !== 0) throw invalidParameter('argument list must have even number of elements');
  const out = new JsonWriter().raw('{');
  const keys = options?.uniqueKeys ? new Set<string>() : undefined;
  for (let i = 0, before = ''; i < values.length; i += 2) {
    const key = keyOf(values[i], typeAt(i), target, context);
    if (keys?.has(key)) throw duplicateKey(key);
    keys?.add(key);
    if (values[i + 1] === null && options?.absentOnNull) continue;
    out.punctuation(before).string(key);
    before = ', ';
    encode(values[i + 1], typeAt(i + 1), out.punctuation(' : '), context);
  }
  return finishAs(target, out.punctuation('}'));
};

function builders(name: string, target: Type, build: Build): ScalarRoutine[] {
  const bind: ScalarRoutine['bind'] =
    ({ args }) =>
    (context, ...values) =>
      build(values, (i) => args[i], target, context);
  const routine = { kind: 'scalar', name, result: target, volatility: 'stable', acceptsNull: true, bind } as const;
  return [
    { ...routine, args: [] },
    { ...routine, args: ['any'], variadic: true },
  ];
}

/** From keys and values in turn, or from an array of each. */
function objectOfTexts(target: Type, context: FormatContext, keys: Members, values?: Members): string {
  const [, columns, excess] = dimensionsOf(keys);
  if (values ? columns || dimensionsOf(values).length > 1 : excess)
    throw subscriptError('wrong number of array subscripts');
  if (columns && columns.length !== 2) throw subscriptError('array must have two columns');
  if (values ? values.length !== keys.length : keys.length % 2 !== 0) {
    const message = values ? 'mismatched array dimensions' : 'array must have even number of elements';
    throw new SqlError(SqlState.arraySubscriptError, message);
  }
  const pairs = values ? keys.flatMap((key, i) => [key, values[i]]) : keys;
  return target.parse(
    buildObject(pairs, () => text, json, context),
    context,
  ) as string;
}

function converter(name: string, args: readonly Formal[], target: Type): ScalarRoutine {
  const bind: ScalarRoutine['bind'] = (types) => (context, value: Value, pretty?: boolean) =>
    finishAs(target, encode(value, types.args[0], new JsonWriter(), context, pretty ? ',\n ' : ','));
  return { kind: 'scalar', name, args, result: target, volatility: 'stable', bind };
}

export const jsonBuilders: Library = {
  functions: [
    ...[json, jsonb].flatMap((target) => [
      converter(`to_${target.name}`, ['anyelement'], target),
      ...builders(`${target.name}_build_array`, target, buildArray),
      ...builders(`${target.name}_build_object`, target, buildObject),
      ...[[textArray], [textArray, textArray]].map((args) =>
        scalar(`${target.name}_object`, args, target, (context, keys: Members, values?: Members) =>
          objectOfTexts(target, context, keys, values),
        ),
      ),
    ]),
    ...[[], [bool]].flatMap((pretty) => [
      converter('array_to_json', ['anyarray', ...pretty], json),
      converter('row_to_json', ['anyrecord', ...pretty], json),
    ]),
  ],
};
