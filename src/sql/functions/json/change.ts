// Functions that give a changed copy of a jsonb value. Each finds its place in the text, and keeps the rest as it is.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { spend, type Task } from '../../../base/task.ts';
import type { Members } from '../../types/array-members.ts';
import { dimensionsOf, subscriptError } from '../../types/array-shape.ts';
import { checkDepth, ListMemory } from '../../types/json/budget.ts';
import { checkNesting, countMembers, isContainerKind, JsonCursor, kindOf } from '../../types/json/cursor.ts';
import { encodeKey } from '../../types/json/strings.ts';
import { compareKeys, JsonWriter } from '../../types/json/writer.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { checkValueSize, invalidParameter, quoted } from '../../types/value-errors.ts';
import type { CallFrame, Library } from '../routine.ts';
import { stepwise } from '../stepwise.ts';
import { tokensOfKeys } from './containment.ts';
import { indexOf } from './extract.ts';

const { bool, int4, text, jsonb } = Types;
const textArray = arrayOf(text);
const SEPARATOR = ', ';
const PADDING = `null${SEPARATOR}`;

/** What to do at the end of a path. `replace` adds nothing; `assign` also makes the containers on the way. */
type Edit = 'delete' | 'replace' | 'set' | 'before' | 'after' | 'assign';

/** A member of a container, or with no `valueAt` the place where it would go: before a member, or at the closing bracket. */
interface Place {
  readonly at: number;
  readonly valueAt?: number;
  /** For an index that is outside its array: how far past the end, or negative before the start. */
  readonly gap: number;
}

function requireContainer(value: string, action: string): void {
  if (!isContainerKind(kindOf(value))) throw invalidParameter(`cannot ${action} scalar`);
}

function stepAt(path: Members, level: number): string {
  const step = path[level];
  if (typeof step === 'string') return step;
  throw new SqlError(SqlState.nullValueNotAllowed, `path element at position ${level + 1} is null`);
}

function* findKey(cursor: JsonCursor, key: string): Task<Place> {
  const keyBytes = Buffer.byteLength(key);
  for (let more = cursor.enter(); more; more = cursor.more()) {
    cursor.peek();
    const { at } = cursor;
    const order = compareKeys(key, cursor.key(), keyBytes);
    if (order <= 0) return { at, valueAt: order === 0 ? cursor.at + 1 : undefined, gap: 0 };
    while (cursor.passing()) yield;
  }
  return { at: cursor.at - 1, gap: 0 };
}

function* findIndex(cursor: JsonCursor, step: string, level: number): Task<Place> {
  const index = indexOf(step);
  if (index === undefined)
    throw new SqlError(
      SqlState.invalidTextRepresentation,
      `path element at position ${level + 1} is not an integer: ${quoted(step)}`,
    );
  let gap = index < 0 ? index + (yield* countMembers(cursor)) : index;
  if (gap < 0) return { at: cursor.at + 1, gap };
  for (let more = cursor.enter(); more; more = cursor.more(), gap--) {
    cursor.peek();
    if (gap === 0) return { at: cursor.at, valueAt: cursor.at, gap };
    while (cursor.passing()) yield;
  }
  return { at: cursor.at - 1, gap };
}

function spliced(target: string, start: number, end: number, middle = ''): string {
  checkValueSize(target.length - (end - start) + middle.length);
  spend(target.length >> 9);
  return target.slice(0, start) + middle + target.slice(end);
}

/** `at` is the start of a member, or a closing bracket. */
function inserted(target: string, at: number, member: string): string {
  if (!']}'.includes(target[at])) return spliced(target, at, at, member + SEPARATOR);
  return spliced(target, at, at, '[{'.includes(target[at - 1]) ? member : SEPARATOR + member);
}

function padding(gap: number): string {
  if (gap < 0) throw invalidParameter('the subscript is before the start of the array');
  checkValueSize(gap * PADDING.length);
  spend(gap >> 4);
  return PADDING.repeat(gap);
}

/** The value inside new containers for the steps from this level on, each of the kind that its step suggests. */
function enclosed(value: string, path: Members, level: number): string {
  let result = value;
  for (let at = path.length - 1; at >= level; at--) {
    const step = stepAt(path, at);
    const index = indexOf(step);
    result = index === undefined ? `{${encodeKey(step)}: ${result}}` : `[${padding(Math.max(index, 0))}${result}]`;
    checkValueSize(result.length);
  }
  return result;
}

function* editPath(target: string, path: Members, edit: Edit, value = ''): Task<string> {
  if (dimensionsOf(path).length > 1) throw subscriptError('wrong number of array subscripts');
  if (edit !== 'assign') requireContainer(target, edit === 'delete' ? 'delete path in' : 'set path in');
  const addsNothing = edit === 'delete' || edit === 'replace';
  if (addsNothing && target.length === 2) return target;
  const cursor = new JsonCursor(target);
  for (let level = 0; level < path.length; level++) {
    const step = stepAt(path, level);
    const kind = cursor.kind();
    if (!isContainerKind(kind)) {
      if (edit === 'assign') throw invalidParameter('cannot replace existing key');
      break;
    }
    const { at, valueAt, gap } = yield* kind === 'object' ? findKey(cursor, step) : findIndex(cursor, step, level);
    const isLast = level === path.length - 1;
    if (valueAt !== undefined && !isLast) continue;
    if (valueAt === undefined && (addsNothing || (!isLast && edit !== 'assign'))) break;
    checkDepth(path.length);
    yield* checkNesting(value, path.length);
    if (valueAt === undefined) {
      const before = kind === 'object' ? `${encodeKey(step)}: ` : edit === 'assign' ? padding(gap) : '';
      return inserted(target, at, before + enclosed(value, path, level + 1));
    }
    while (cursor.passing()) yield;
    const end = cursor.at;
    if (edit === 'delete') {
      if (target[end] === ',') return spliced(target, at, end + SEPARATOR.length);
      return spliced(target, target[at - 1] === ' ' ? at - SEPARATOR.length : at, end);
    }
    if (edit !== 'before' && edit !== 'after') return spliced(target, valueAt, end, value);
    if (kind === 'object') throw invalidParameter('cannot replace existing key');
    return edit === 'before' ? inserted(target, at, value) : spliced(target, end, end, SEPARATOR + value);
  }
  return target;
}

function set(_: CallFrame, target: string, path: Members, value: string, creates = true): Task<string> {
  return editPath(target, path, creates ? 'set' : 'replace', value);
}

function* setLax(
  context: CallFrame,
  target: string | null,
  path: Members | null,
  value: string | null,
  creates: boolean | null = true,
  onNull: string | null = 'use_json_null',
): Task<string | null> {
  if (target === null || path === null || creates === null) return null;
  if (onNull !== null && (value !== null || onNull === 'use_json_null'))
    return yield* set(context, target, path, value ?? 'null', creates);
  if (onNull === 'return_target') return target;
  if (onNull === 'delete_key') return yield* editPath(target, path, 'delete');
  if (onNull === 'raise_exception') throw new SqlError(SqlState.nullValueNotAllowed, 'JSON value must not be null');
  throw invalidParameter(
    'null_value_treatment must be "delete_key", "return_target", "use_json_null", or "raise_exception"',
  );
}

function insert(_: CallFrame, target: string, path: Members, value: string, after = false): Task<string> {
  return editPath(target, path, after ? 'after' : 'before', value);
}

function assign(_: CallFrame, target: string | null, path: Members, value: string | null): Task<string> {
  return editPath(target ?? (indexOf(stepAt(path, 0)) === undefined ? '{}' : '[]'), path, 'assign', value ?? 'null');
}

function* deleteKeys(context: CallFrame, value: string, keys: Members): Task<string> {
  if (dimensionsOf(keys).length > 1) throw subscriptError('wrong number of array subscripts');
  requireContainer(value, 'delete from');
  const memory = new ListMemory(context.memory);
  try {
    const unwanted = yield* tokensOfKeys(keys, memory);
    const cursor = new JsonCursor(value);
    const isObject = kindOf(value) === 'object';
    const out = new JsonWriter();
    for (let more = cursor.enter(); more; more = cursor.more()) {
      const key = isObject ? cursor.rawKey() : undefined;
      while (cursor.passing()) yield;
      if (!unwanted.has(key ?? cursor.passed)) out.listed(isObject ? `${key}: ${cursor.passed}` : cursor.passed);
    }
    return out.finish(value[0], value[value.length - 1]);
  } finally {
    memory.release();
  }
}

function deleteIndex(_: CallFrame, value: string, index: number): Task<string> {
  requireContainer(value, 'delete from');
  if (kindOf(value) === 'object') throw invalidParameter('cannot delete from object using integer index');
  return editPath(value, [String(index)], 'delete');
}

function deletePath(_: CallFrame, value: string, path: Members): Task<string> {
  return editPath(value, path, 'delete');
}

function* mergeObjects(left: string, right: string): Task<string> {
  const sides = [left, right].map((object) => {
    const cursor = new JsonCursor(object);
    const key = cursor.enter() ? cursor.key() : undefined;
    return { cursor, key, start: cursor.start };
  });
  const [a, b] = sides;
  const out = new JsonWriter();
  while (a.key !== undefined || b.key !== undefined) {
    const order = a.key === undefined ? 1 : b.key === undefined ? -1 : compareKeys(a.key, b.key);
    const side = order <= 0 ? a : b;
    const { cursor } = side;
    while (cursor.passing()) yield;
    if (order !== 0) out.listed(cursor.text.slice(side.start, cursor.at));
    side.key = cursor.more() ? cursor.key() : undefined;
    side.start = cursor.start;
  }
  return out.finish('{', '}');
}

function* concatenate(_: CallFrame, left: string, right: string): Task<string> {
  if (kindOf(left) === 'object' && kindOf(right) === 'object') return yield* mergeObjects(left, right);
  const out = new JsonWriter();
  for (const side of [left, right]) {
    if (kindOf(side) !== 'array') yield* checkNesting(side, 1);
    if (side !== '[]') out.listed(kindOf(side) === 'array' ? side.slice(1, -1) : side);
  }
  return out.finish('[', ']');
}

const concat = stepwise('jsonb_concat', [jsonb, jsonb], jsonb, concatenate);
const deleteByPath = stepwise('jsonb_delete_path', [jsonb, textArray], jsonb, deletePath);
const deletions = [
  stepwise('jsonb_delete', [jsonb, text], jsonb, (context, value: string, key: string) =>
    deleteKeys(context, value, [key]),
  ),
  stepwise('jsonb_delete', [jsonb, textArray], jsonb, deleteKeys),
  stepwise('jsonb_delete', [jsonb, int4], jsonb, deleteIndex),
];

export const jsonChanges: Library = {
  operators: [
    { ...concat, name: '||' },
    { ...deleteByPath, name: '#-' },
    ...deletions.map((routine) => ({ ...routine, name: '-' })),
  ],
  functions: [
    ...[concat, deleteByPath, ...deletions],
    // The binder calls this for `SET document['key'] = x`.
    stepwise('jsonb_assign', [jsonb, textArray, jsonb], jsonb, assign, { acceptsNull: true }),
    ...[[], [bool]].flatMap((flag) => [
      stepwise('jsonb_set', [jsonb, textArray, jsonb, ...flag], jsonb, set),
      stepwise('jsonb_insert', [jsonb, textArray, jsonb, ...flag], jsonb, insert),
    ]),
    ...[[], [bool], [bool, text]].map((more) =>
      stepwise('jsonb_set_lax', [jsonb, textArray, jsonb, ...more], jsonb, setLax, { acceptsNull: true }),
    ),
  ],
};
