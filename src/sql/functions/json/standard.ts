// The routines behind SQL/JSON's constructors and IS JSON. The binder calls them; no name leads to them.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { checkDepth } from '../../types/json/budget.ts';
import { JsonScanner } from '../../types/json/scanner.ts';
import { JsonWriter } from '../../types/json/writer.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Value } from '../../types/type.ts';
import { type CallFrame, type ScalarRoutine, scalar } from '../routine.ts';
import { buildArray, buildObject } from './build.ts';
import { duplicateKey, encode } from './encode.ts';

const { bool, text, json } = Types;

/** Which of the two a call is depends on its operands. */
export function byVolatility(routine: ScalarRoutine): Record<'immutable' | 'stable', ScalarRoutine> {
  return { immutable: routine, stable: { ...routine, volatility: 'stable' } };
}

function builder(name: string, build: typeof buildArray): ReturnType<typeof byVolatility> {
  const bind: ScalarRoutine['bind'] =
    ({ args, result }) =>
    (context, absentOnNull: boolean, uniqueKeys: boolean, ...values: Value[]) =>
      build(values, (i) => args[i + 2], result, context, { absentOnNull, uniqueKeys });
  return byVolatility({
    kind: 'scalar',
    name,
    args: [bool, bool, 'any'],
    variadic: true,
    result: 'any',
    acceptsNull: true,
    bind,
  });
}

export const jsonObject = builder('json_object', buildObject);
export const jsonArray = builder('json_array', buildArray);

export const jsonScalar = byVolatility({
  kind: 'scalar',
  name: 'json_scalar',
  args: ['any'],
  result: json,
  bind:
    ({ args }) =>
    (context, value: Value) =>
      encode(value, args[0], new JsonWriter(), context).finish(),
});

function checkKeys(scanner: JsonScanner, depth: number): void {
  const kind = scanner.kind();
  if (kind !== 'array' && kind !== 'object') {
    scanner.skip();
    return;
  }
  checkDepth(depth);
  const keys = kind === 'object' ? new Set<string>() : undefined;
  for (let more = scanner.enter(); more; more = scanner.more(kind)) {
    const key = keys && scanner.key();
    if (key !== undefined && keys?.size === keys?.add(key).size) throw duplicateKey(key);
    checkKeys(scanner, depth + 1);
  }
}

function requireUniqueKeys(_: CallFrame, value: string): string {
  const scanner = new JsonScanner(value);
  checkKeys(scanner, 1);
  scanner.expectEnd();
  return value;
}

export const withUniqueKeys = scalar('json', [text], json, requireUniqueKeys);

function isJson(context: CallFrame, value: string, shape: string, uniqueKeys: boolean): boolean {
  const kind = new JsonScanner(value).kind();
  if (shape !== 'any' && shape !== (kind === 'array' || kind === 'object' ? kind : 'scalar')) return false;
  try {
    if (uniqueKeys) requireUniqueKeys(context, value);
    else json.parse(value, context);
    return true;
  } catch (error) {
    if (error instanceof SqlError && error.code.startsWith(SqlState.dataException.slice(0, 2))) return false;
    throw error;
  }
}

export const jsonTest = scalar('is_json', [text, text, bool], bool, isJson);
