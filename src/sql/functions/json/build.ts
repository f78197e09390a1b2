// Functions that make json and jsonb from SQL values.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { sliceOver, type Task } from '../../../base/task.ts';
import type { Members } from '../../types/array-members.ts';
import { dimensionsOf, subscriptError } from '../../types/array-shape.ts';
import { ListMemory } from '../../types/json/budget.ts';
import { encodeKey } from '../../types/json/strings.ts';
import { JsonbObjectWriter, JsonWriter } from '../../types/json/writer.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import type { Datum, Type, Value } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import type { Body, CallFrame, CallTypes, Formal, Library, ScalarRoutine } from '../routine.ts';
import { stepwise, stepwiseOver } from '../stepwise.ts';
import { duplicateKey, Encoder, keyOf } from './encode.ts';

const { bool, text, json, jsonb } = Types;
const textArray = arrayOf(text);

export interface BuildOptions {
  readonly absentOnNull?: boolean;
  readonly uniqueKeys?: boolean;
}

export type Build = (
  values: Members,
  typeAt: (index: number) => Type,
  target: Type,
  context: CallFrame,
  options?: BuildOptions,
) => Task<string>;

export const buildArray: Build = function* (values, typeAt, target, context, options) {
  const encoder = new Encoder(target, context);
  const out = new JsonWriter();
  for (const [i, value] of values.entries()) {
    if (value === null && options?.absentOnNull) continue;
    out.listed(encoder.atOnce(value, typeAt(i), 1) ?? (yield* encoder.inSteps(value as Datum, typeAt(i), 1)));
    if (sliceOver()) yield;
  }
  return out.finish('[', ']');
};

export const buildObject: Build = function* (values, typeAt, target, context, options) {
  if (values.length % 2 !== 0) throw invalidParameter('argument list must have even number of elements');
  const encoder = new Encoder(target, context);
  const memory = new ListMemory(context.memory);
  const out = target === jsonb ? new JsonbObjectWriter(memory) : new JsonWriter();
  const keys = options?.uniqueKeys ? new Set<string>() : undefined;
  try {
    for (let i = 0; i < values.length; i += 2) {
      const key = keyOf(values[i], typeAt(i), target, context);
      const token = encodeKey(key);
      if (keys?.has(key)) throw duplicateKey(key);
      keys?.add(key);
      const [value, type] = [values[i + 1], typeAt(i + 1)];
      if (value === null && options?.absentOnNull) continue;
      const member = encoder.atOnce(value, type, 1) ?? (yield* encoder.inSteps(value as Datum, type, 1));
      if (out instanceof JsonWriter) out.listed(`${token} : ${member}`);
      else out.set(key, token, member);
      if (sliceOver(2)) yield;
    }
    return out instanceof JsonWriter ? out.finish('{', '}') : (out.finishSmall() ?? (yield* out.finish()));
  } finally {
    memory.release();
  }
};

function builders(name: string, target: Type, build: Build): ScalarRoutine[] {
  const bind =
    ({ args }: CallTypes): Body<Task<Value>> =>
    (context, ...values) =>
      build(values, (i) => args[i], target, context);
  const traits = { volatility: 'stable', acceptsNull: true } as const;
  return [
    stepwiseOver(name, [], target, bind, traits),
    stepwiseOver(name, ['any'], target, bind, { ...traits, variadic: true }),
  ];
}

/** From keys and values in turn, or from an array of each. */
function objectOfTexts(target: Type, context: CallFrame, keys: Members, values?: Members): Task<string> {
  const [, columns, excess] = dimensionsOf(keys);
  if (values ? columns || dimensionsOf(values).length > 1 : excess)
    throw subscriptError('wrong number of array subscripts');
  if (columns && columns.length !== 2) throw subscriptError('array must have two columns');
  if (values ? values.length !== keys.length : keys.length % 2 !== 0) {
    const message = values ? 'mismatched array dimensions' : 'array must have even number of elements';
    throw new SqlError(SqlState.arraySubscriptError, message);
  }
  const pairs = values ? Array.from({ length: 2 * keys.length }, (_, i) => (i % 2 ? values : keys)[i >> 1]) : keys;
  if (pairs.some((key, i) => key === null && i % 2 === 0))
    throw new SqlError(SqlState.nullValueNotAllowed, 'null value not allowed for object key');
  return buildObject(pairs, () => text, target, context);
}

function converter(name: string, args: readonly Formal[], target: Type): ScalarRoutine {
  const bind =
    (types: CallTypes): Body<Task<Value>> =>
    (context, value: Value, pretty?: boolean) =>
      new Encoder(target, context).encode(value, types.args[0], 0, pretty ? ',\n ' : undefined);
  return stepwiseOver(name, args, target, bind, { volatility: 'stable' });
}

export const jsonBuilders: Library = {
  functions: [
    ...[json, jsonb].flatMap((target) => [
      converter(`to_${target.name}`, ['anyelement'], target),
      ...builders(`${target.name}_build_array`, target, buildArray),
      ...builders(`${target.name}_build_object`, target, buildObject),
      ...[[textArray], [textArray, textArray]].map((args) =>
        stepwise(`${target.name}_object`, args, target, (context, keys: Members, values?: Members) =>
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
