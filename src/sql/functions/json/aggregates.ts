// json_agg and its kin. Each row is encoded as it comes, so the end only joins texts.

import { spend } from '../../../base/task.ts';
import { TokenBudget } from '../../types/json/budget.ts';
import { inKeyOrder } from '../../types/json/tree.ts';
import { JsonWriter } from '../../types/json/writer.ts';
import { Types } from '../../types/registry/builtin.ts';
import { spendOnText } from '../../types/string.ts';
import type { Type, Value } from '../../types/type.ts';
import { checkValueSize } from '../../types/value-errors.ts';
import type { Accumulator, AggregateRoutine, CallFrame, Library } from '../routine.ts';
import type { BuildOptions } from './build.ts';
import { duplicateKey, encode, finishAs, keyOf } from './encode.ts';

const { json, jsonb } = Types;
const MEMBER_OVERHEAD_BYTES = 128;
const SEPARATOR_BYTES = 4;

/** A member's text, and its key if it is an object's. */
type Member = readonly [key: string, text: string];

interface Gathered {
  readonly members: Member[];
  readonly budget: TokenBudget;
  sizeBytes: number;
  /** Only where keys must be unique. */
  keys?: Set<string>;
}

/** `memberOf` gives undefined for a row that is left out. */
function gather(
  memberOf: (state: Gathered, context: CallFrame, ...args: never[]) => Member | undefined,
  join: (members: readonly Member[]) => string,
): Accumulator<Gathered> {
  return {
    start: () => ({ members: [], budget: new TokenBudget(), sizeBytes: 0 }),
    add(state, context, ...args) {
      const member = memberOf(state, context, ...args);
      state.sizeBytes += SEPARATOR_BYTES;
      if (!member) return state;
      const sizeBytes = Buffer.byteLength(member[1]);
      state.sizeBytes += sizeBytes;
      checkValueSize(state.sizeBytes);
      state.budget.count();
      context.memory.reserve(MEMBER_OVERHEAD_BYTES + 3 * (sizeBytes + member[0].length));
      state.members.push(member);
      return state;
    },
    finish({ members, sizeBytes }) {
      spend(members.length);
      spendOnText(sizeBytes);
      return sizeBytes === 0 ? null : join(members);
    },
  };
}

function textsOf(members: readonly Member[]): string[] {
  return members.map(([, text]) => text);
}

function arrayAggregate(target: Type, skipsNull: boolean): AggregateRoutine {
  const bind: AggregateRoutine['bind'] = ({ args: [type] }) => {
    const breaksLines = target === json && (type.element || type.fields);
    const before = (text: string, i: number): string =>
      i === 0 ? '' : breaksLines && text !== 'null' ? ', \n ' : ', ';
    return gather(
      (_, context, value: Value) =>
        value === null && skipsNull
          ? undefined
          : ['', finishAs(target, encode(value, type, new JsonWriter(), context))],
      (members) => `[${members.map(([, text], i) => before(text, i) + text).join('')}]`,
    );
  };
  const name = `${target.name}_agg${skipsNull ? '_strict' : ''}`;
  return { kind: 'aggregate', name, args: ['anyelement'], result: target, acceptsNull: true, bind };
}

function objectAggregate(target: Type, { uniqueKeys, absentOnNull }: BuildOptions): AggregateRoutine {
  const bind: AggregateRoutine['bind'] = ({ args: [keyType, valueType] }) =>
    gather(
      (state, context, keyValue: Value, value: Value) => {
        const key = keyOf(keyValue, keyType, target, context);
        if (uniqueKeys) {
          state.keys ??= new Set();
          if (state.keys.has(key)) throw duplicateKey(key);
          context.memory.reserve(MEMBER_OVERHEAD_BYTES + 2 * key.length);
          state.keys.add(key);
        }
        if (value === null && absentOnNull) return undefined;
        const label = new JsonWriter().string(key).punctuation(target === json ? ' : ' : ': ');
        return [key, label.finish() + finishAs(target, encode(value, valueType, new JsonWriter(), context))];
      },
      (members) =>
        target === json ? `{ ${textsOf(members).join(', ')} }` : `{${textsOf(inKeyOrder(members)).join(', ')}}`,
    );
  const name = `${target.name}_object_agg${uniqueKeys ? '_unique' : ''}${absentOnNull ? '_strict' : ''}`;
  return { kind: 'aggregate', name, args: ['any', 'any'], result: target, acceptsNull: true, bind };
}

export const jsonAggregates: Library = {
  functions: [json, jsonb].flatMap((target) => [
    arrayAggregate(target, false),
    arrayAggregate(target, true),
    ...[false, true].flatMap((uniqueKeys) =>
      [false, true].map((absentOnNull) => objectAggregate(target, { uniqueKeys, absentOnNull })),
    ),
  ]),
};
