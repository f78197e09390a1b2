// json_agg and its kin. Each row is written as it comes, so little is left for the end.

import { atOnce } from '../../../base/task.ts';
import { MEMBER_BYTES } from '../../types/json/budget.ts';
import { encodeKey } from '../../types/json/strings.ts';
import { JsonbObjectWriter, JsonWriter } from '../../types/json/writer.ts';
import { Types } from '../../types/registry/builtin.ts';
import { spendOnText } from '../../types/string.ts';
import { baseOf, type Datum, type Type, type Value } from '../../types/type.ts';
import type { Accumulator, AggregateRoutine, CallFrame, Library } from '../routine.ts';
import type { BuildOptions } from './build.ts';
import { duplicateKey, Encoder, keyOf } from './encode.ts';

const { json, jsonb } = Types;
/** The text so far and its copy in the result. */
const BYTES_PER_CHARACTER = 2;
/** A writer links this many short members before it copies them into one string. */
const LINKED_MEMBERS = 1024;

interface Gathered {
  /** Absent until there is a row. */
  out?: JsonWriter | JsonbObjectWriter;
  /** Only where keys must be unique. */
  keys?: Set<string>;
  count: number;
}

/** `extraCharacters` are those that are written along with the value. */
function memberText(
  state: Gathered,
  context: CallFrame,
  value: Value,
  type: Type,
  target: Type,
  extraCharacters: number,
): string {
  const encoder = new Encoder(target, context);
  const text =
    encoder.atOnce(value, type, 1) ??
    atOnce(encoder.inSteps(value as Datum, type, 1), 'to aggregate one value as JSON');
  spendOnText(text.length);
  const linkBytes = state.count++ < LINKED_MEMBERS ? MEMBER_BYTES : 0;
  context.memory.reserve(linkBytes + BYTES_PER_CHARACTER * (Buffer.byteLength(text) + extraCharacters));
  return text;
}

function gather(add: Accumulator<Gathered>['add'], before: string, after: string): Accumulator<Gathered> {
  return {
    start: () => ({ count: 0 }),
    add,
    finish({ out }) {
      if (!out) return null;
      const text =
        out instanceof JsonWriter ? out.finish(before, after) : atOnce(out.finish(), 'to finish a JSON object');
      spendOnText(text.length);
      return text;
    },
  };
}

function arrayAggregate(target: Type, skipsNull: boolean): AggregateRoutine {
  const bind: AggregateRoutine['bind'] = ({ args: [type] }) => {
    const breaksLines = target === json && (baseOf(type).element || baseOf(type).fields);
    const add = (state: Gathered, context: CallFrame, value: Value): Gathered => {
      state.out ??= new JsonWriter();
      if (value === null && skipsNull) return state;
      const separator = breaksLines && value !== null ? ', \n ' : ', ';
      (state.out as JsonWriter).listed(memberText(state, context, value, type, target, separator.length), separator);
      return state;
    };
    return gather(add, '[', ']');
  };
  const name = `${target.name}_agg${skipsNull ? '_strict' : ''}`;
  return { kind: 'aggregate', name, args: ['anyelement'], result: target, acceptsNull: true, bind };
}

function objectAggregate(target: Type, { uniqueKeys, absentOnNull }: BuildOptions): AggregateRoutine {
  const bind: AggregateRoutine['bind'] = ({ args: [keyType, valueType] }) => {
    const add = (state: Gathered, context: CallFrame, keyValue: Value, value: Value): Gathered => {
      const key = keyOf(keyValue, keyType, target, context);
      const token = encodeKey(key);
      state.out ??= target === jsonb ? new JsonbObjectWriter() : new JsonWriter();
      if (uniqueKeys || target === jsonb) context.memory.reserve(MEMBER_BYTES + BYTES_PER_CHARACTER * key.length);
      if (uniqueKeys) {
        state.keys ??= new Set();
        if (state.keys.has(key)) throw duplicateKey(key);
        state.keys.add(key);
      }
      if (value === null && absentOnNull) return state;
      const text = memberText(state, context, value, valueType, target, token.length + ' : , '.length);
      if (state.out instanceof JsonWriter) state.out.listed(`${token} : ${text}`);
      else state.out.set(key, token, text);
      return state;
    };
    return gather(add, '{ ', ' }');
  };
  const name = `${target.name}_object_agg${uniqueKeys ? '_unique' : ''}${absentOnNull ? '_strict' : ''}`;
  return { kind: 'aggregate', name, args: ['any', 'any'], result: target, acceptsNull: true, bind };
}

export const jsonAggregates: Library = {
  functions: [json, jsonb].flatMap((target) =>
    [false, true].flatMap((absentOnNull) => [
      arrayAggregate(target, absentOnNull),
      ...[false, true].map((uniqueKeys) => objectAggregate(target, { uniqueKeys, absentOnNull })),
    ]),
  ),
};
