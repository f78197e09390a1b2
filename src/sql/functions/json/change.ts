// Functions that give a changed copy of a JSON value.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { Work } from '../../../base/task.ts';
import type { Members } from '../../types/array-members.ts';
import { checkDepth, TokenBudget } from '../../types/json/budget.ts';
import { JsonScanner } from '../../types/json/scanner.ts';
import { isContainer, type Json, JsonObject, treeOf, treesOf } from '../../types/json/tree.ts';
import { JsonWriter, jsonbOf } from '../../types/json/writer.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { invalidParameter, quoted } from '../../types/value-errors.ts';
import { type CallFrame, type Library, scalar } from '../routine.ts';
import { keysIn, lookUp, STEPS_PER_LOOKUP } from './containment.ts';
import { finishAs } from './encode.ts';
import { indexOf } from './extract.ts';

const { bool, int4, text, json, jsonb } = Types;
const textArray = arrayOf(text);
const STEPS_PER_NULL = 16;

/** What to do at the end of a path. `replace` adds nothing; `assign` also makes the containers on the way. */
type Edit =
  | { readonly kind: 'delete' }
  | { readonly kind: 'replace' | 'set' | 'before' | 'after'; readonly value: Json }
  | { readonly kind: 'assign'; readonly value: Json; readonly padding: Work };

function containerOf(value: string, action: string, budget?: TokenBudget): Json[] | JsonObject {
  const tree = treeOf(value, budget);
  if (isContainer(tree)) return tree;
  throw invalidParameter(`cannot ${action} scalar`);
}

function editObject(object: JsonObject, key: string, edit: Edit): Json {
  if (edit.kind === 'delete') return new JsonObject(object.entries.filter(([other]) => other !== key));
  const exists = object.get(key) !== undefined;
  if (exists && (edit.kind === 'before' || edit.kind === 'after'))
    throw invalidParameter('cannot replace existing key');
  return exists || edit.kind !== 'replace' ? object.with(key, edit.value) : object;
}

/** `index` counts from the start, and may lie beyond either end. */
function editArray(array: Json[], index: number, edit: Edit): Json {
  const exists = index >= 0 && index < array.length;
  if (edit.kind === 'delete') return exists ? array.toSpliced(index, 1) : array;
  if (!exists && edit.kind === 'assign') {
    if (index < 0) throw invalidParameter('the subscript is before the start of the array');
    edit.padding.add(STEPS_PER_NULL * (index - array.length));
    return array.concat(Array(index - array.length).fill(null), [edit.value]);
  }
  if (!exists) return edit.kind === 'replace' ? array : array.toSpliced(Math.max(index, 0), 0, edit.value);
  if (edit.kind === 'before') return array.toSpliced(index, 0, edit.value);
  return edit.kind === 'after' ? array.toSpliced(index + 1, 0, edit.value) : array.with(index, edit.value);
}

function stepAt(path: Members, level: number): string {
  const step = path[level];
  if (typeof step === 'string') return step;
  throw new SqlError(SqlState.nullValueNotAllowed, `path element at position ${level + 1} is null`);
}

function indexAt(array: readonly Json[], step: string, level: number): number {
  const index = indexOf(step);
  if (index !== undefined) return index < 0 ? index + array.length : index;
  const message = `path element at position ${level + 1} is not an integer: ${quoted(step)}`;
  throw new SqlError(SqlState.invalidTextRepresentation, message);
}

/** A `tree` that is undefined is made, as the kind of container that its step suggests. */
function editPath(tree: Json | undefined, path: Members, level: number, edit: Edit): Json {
  checkDepth(level);
  const step = stepAt(path, level);
  const node = tree !== undefined ? tree : indexOf(step) === undefined ? new JsonObject([]) : [];
  if (!isContainer(node)) {
    if (edit.kind === 'assign') throw invalidParameter('cannot replace existing key');
    return node;
  }
  const index = Array.isArray(node) ? indexAt(node, step, level) : 0;
  const apply = (change: Edit): Json =>
    Array.isArray(node) ? editArray(node, index, change) : editObject(node, step, change);
  if (level === path.length - 1) return apply(edit);
  const child = Array.isArray(node) ? node[index] : node.get(step);
  if (child === undefined && edit.kind !== 'assign') return node;
  const value = editPath(child, path, level + 1, edit);
  return apply(edit.kind === 'assign' ? { ...edit, value } : { kind: 'replace', value });
}

function editAt(value: string, path: Members, edit: Edit, budget?: TokenBudget): string {
  const tree = containerOf(value, edit.kind === 'delete' ? 'delete path in' : 'set path in', budget);
  const addsNothing = edit.kind === 'delete' || edit.kind === 'replace';
  if (path.length === 0 || (addsNothing && (value === '[]' || value === '{}'))) return value;
  return jsonbOf(editPath(tree, path, 0, edit));
}

function set(_: CallFrame, target: string, path: Members, value: string, creates = true): string {
  const budget = new TokenBudget();
  return editAt(target, path, { kind: creates ? 'set' : 'replace', value: treeOf(value, budget) }, budget);
}

function insert(_: CallFrame, target: string, path: Members, value: string, after = false): string {
  const budget = new TokenBudget();
  return editAt(target, path, { kind: after ? 'after' : 'before', value: treeOf(value, budget) }, budget);
}

function assign(_: CallFrame, target: string | null, path: Members, value: string | null): string {
  const budget = new TokenBudget();
  const tree = target === null ? undefined : treeOf(target, budget);
  return jsonbOf(
    editPath(tree, path, 0, { kind: 'assign', value: treeOf(value ?? 'null', budget), padding: new Work() }),
  );
}

function deleteKeys(value: string, keys: readonly string[]): string {
  const tree = containerOf(value, 'delete from');
  const work = new Work();
  work.add(STEPS_PER_LOOKUP * keys.length * Math.log2(keys.length + 1));
  const unwanted = JsonObject.from(keys.map((key) => [key, null]));
  const keeps = (member: Json): boolean => typeof member !== 'string' || lookUp(unwanted, member, work) === undefined;
  return jsonbOf(Array.isArray(tree) ? tree.filter(keeps) : new JsonObject(tree.entries.filter(([key]) => keeps(key))));
}

function deleteIndex(_: CallFrame, value: string, index: number): string {
  const tree = containerOf(value, 'delete from');
  if (!Array.isArray(tree)) throw invalidParameter('cannot delete from object using integer index');
  return jsonbOf(editArray(tree, index < 0 ? index + tree.length : index, { kind: 'delete' }));
}

function concatenate(_: CallFrame, left: string, right: string): string {
  const [a, b] = treesOf(left, right);
  if (a instanceof JsonObject && b instanceof JsonObject) return jsonbOf(JsonObject.from(a.entries.concat(b.entries)));
  return jsonbOf(([] as Json[]).concat(a, b));
}

/** Works on the text, since json keeps its order of keys and its numbers as they were written. */
function stripNulls(scanner: JsonScanner, out: JsonWriter, inArrays: boolean, depth = 1): JsonWriter {
  const kind = scanner.kind();
  if (kind === 'string') return out.string(scanner.string());
  if (kind !== 'array' && kind !== 'object') return out.raw(scanner.raw());
  checkDepth(depth);
  out.raw(kind === 'array' ? '[' : '{');
  for (let more = scanner.enter(), before = ''; more; more = scanner.more(kind)) {
    const key = kind === 'object' ? scanner.key() : undefined;
    if (scanner.kind() === 'null' && (inArrays || key !== undefined)) {
      scanner.skip();
      continue;
    }
    out.punctuation(before);
    before = ',';
    if (key !== undefined) out.string(key).punctuation(':');
    stripNulls(scanner, out, inArrays, depth + 1);
  }
  return out.punctuation(kind === 'array' ? ']' : '}');
}

export const jsonChanges: Library = {
  operators: [
    scalar('||', [jsonb, jsonb], jsonb, concatenate),
    scalar('-', [jsonb, text], jsonb, (_, value: string, key: string) => deleteKeys(value, [key])),
    scalar('-', [jsonb, textArray], jsonb, (_, value: string, keys: Members) => deleteKeys(value, keysIn(keys))),
    scalar('-', [jsonb, int4], jsonb, deleteIndex),
    scalar('#-', [jsonb, textArray], jsonb, (_, value: string, path: Members) =>
      editAt(value, path, { kind: 'delete' }),
    ),
  ],
  functions: [
    // The binder calls this for `SET document['key'] = x`.
    scalar('jsonb_assign', [jsonb, textArray, jsonb], jsonb, assign, { acceptsNull: true }),
    scalar('jsonb_pretty', [jsonb], text, (_, value: string) => new JsonWriter().tree(treeOf(value), '    ').finish()),
    ...[[], [bool]].flatMap((flag) => [
      scalar('jsonb_set', [jsonb, textArray, jsonb, ...flag], jsonb, set),
      scalar('jsonb_insert', [jsonb, textArray, jsonb, ...flag], jsonb, insert),
      ...[json, jsonb].map((type) =>
        scalar(`${type.name}_strip_nulls`, [type, ...flag], type, (_, value: string, inArrays?: boolean) =>
          finishAs(type, stripNulls(new JsonScanner(value), new JsonWriter(), inArrays ?? false)),
        ),
      ),
    ]),
  ],
};
