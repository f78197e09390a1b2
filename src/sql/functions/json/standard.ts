// The routines behind SQL/JSON's constructors and IS JSON. The binder calls them; no name leads to them.

import { SqlError } from '../../../base/errors.ts';
import type { Task } from '../../../base/task.ts';
import { ListMemory, MEMBER_BYTES } from '../../types/json/budget.ts';
import { isContainerKind, JsonCursor } from '../../types/json/cursor.ts';
import { scanJson } from '../../types/json/scanner.ts';
import { decodeString } from '../../types/json/strings.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Value } from '../../types/type.ts';
import type { Body, CallFrame, CallTypes, ScalarRoutine } from '../routine.ts';
import { stepwise, stepwiseOver } from '../stepwise.ts';
import { type Build, buildArray, buildObject } from './build.ts';
import { duplicateKey, Encoder } from './encode.ts';

const { bool, text, json } = Types;

/** Which of the two a call is depends on its operands. */
export function byVolatility(routine: ScalarRoutine): Record<'immutable' | 'stable', ScalarRoutine> {
  return { immutable: routine, stable: { ...routine, volatility: 'stable' } };
}

/** An error about a value, which some forms turn into an answer. Limits and cancellations are never among them. */
export function isDataError(error: unknown): error is SqlError {
  return error instanceof SqlError && error.code.startsWith('22');
}

function builder(name: string, build: Build): ReturnType<typeof byVolatility> {
  const bind =
    ({ args, result }: CallTypes): Body<Task<Value>> =>
    (context, absentOnNull: boolean, uniqueKeys: boolean, ...values: Value[]) =>
      build(values, (i) => args[i + 2], result, context, { absentOnNull, uniqueKeys });
  return byVolatility(stepwiseOver(name, [bool, bool, 'any'], 'any', bind, { variadic: true, acceptsNull: true }));
}

export const jsonObject = builder('json_object', buildObject);
export const jsonArray = builder('json_array', buildArray);

export const jsonScalar = byVolatility(
  stepwiseOver(
    'json_scalar',
    ['any'],
    json,
    ({ args }) =>
      (context, value: Value) =>
        new Encoder(json, context).encode(value, args[0], 0),
  ),
);

function* requireUniqueKeys(context: CallFrame, value: string): Task<string> {
  const memory = new ListMemory(context.memory);
  const open: Set<string>[] = [];
  try {
    yield* scanJson(value, {
      open: (kind) => kind === 'object' && open.push(new Set()),
      key(token) {
        const [key, keys] = [decodeString(token), open[open.length - 1]];
        if (keys.has(key)) throw duplicateKey(key);
        memory.add();
        keys.add(key);
      },
      scalar: () => undefined,
      close(kind) {
        if (kind === 'object') memory.usedBytes -= MEMBER_BYTES * (open.pop()?.size ?? 0);
        return undefined;
      },
    });
    return value;
  } finally {
    memory.release();
  }
}

export const withUniqueKeys = stepwise('json', [text], json, requireUniqueKeys);

function* isJson(context: CallFrame, value: string, shape: string, uniqueKeys: boolean): Task<boolean> {
  const kind = new JsonCursor(value).kind();
  if (shape !== 'any' && shape !== (isContainerKind(kind) ? kind : 'scalar')) return false;
  try {
    yield* uniqueKeys ? requireUniqueKeys(context, value) : scanJson(value);
    return true;
  } catch (error) {
    if (isDataError(error)) return false;
    throw error;
  }
}

export const jsonTest = stepwise('is_json', [text, text, bool], bool, isJson);
