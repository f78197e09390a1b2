// Reading parts of json and jsonb. Both are text, so a part is found by scanning and no tree is built.

import type { Pause, Task } from '../../../base/task.ts';
import type { Members } from '../../types/array-members.ts';
import { countMembers, isContainerKind, JsonCursor, type JsonKind } from '../../types/json/cursor.ts';
import { decodeInSteps, decodeString, encodeString, PIECE_CHARACTERS } from '../../types/json/strings.ts';
import { arrayOf, recordOf, Types } from '../../types/registry/builtin.ts';
import type { Row, Type } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type Library, type Routine, type ScalarRoutine, scalar, setOf } from '../routine.ts';
import { keepingLast, stepwise, withShortcut } from '../stepwise.ts';

const { int4, text, json, jsonb } = Types;

/** What `->>` makes of a value. */
export function asText(value: string): string | null {
  return value[0] === '"' ? decodeString(value) : value === 'null' ? null : value;
}

function isLongString(value: string): boolean {
  return value.length > PIECE_CHARACTERS && value[0] === '"';
}

/** The array index that a step of a path stands for. */
export function indexOf(step: string): number | undefined {
  const index = step.length < 32 && /^\s*[+-]?\d+$/.test(step) ? Number(step) : undefined;
  return index !== undefined && index === (index | 0) ? index : undefined;
}

/** A string is a key, or in a `path` also an index. Keys can repeat in json, and the last one counts. */
function* extract(value: string, steps: Members, isPath: boolean, type: Type, result: Type): Task<string | null> {
  const cursor = new JsonCursor(value);
  for (const step of steps) {
    const kind = cursor.kind();
    let found = -1;
    if (kind === 'object' && typeof step === 'string') {
      for (let more = cursor.enter(); more; more = cursor.more()) {
        if (cursor.key() === step) found = cursor.at;
        if (found >= 0 && type === jsonb) break;
        while (cursor.passing()) yield;
      }
    } else if (kind === 'array') {
      const index = typeof step === 'number' ? step : isPath && step !== null ? indexOf(step as string) : undefined;
      if (index === undefined) return null;
      let toSkip = index < 0 ? index + (yield* countMembers(cursor)) : index;
      let more = toSkip >= 0 && cursor.enter();
      for (; more && toSkip-- > 0; more = cursor.more()) while (cursor.passing()) yield;
      if (more) found = cursor.at;
      // To `->`, a jsonb scalar is an array of itself.
    } else if (type === jsonb && kind !== 'object' && (step === 0 || step === -1)) found = cursor.at;
    if (found < 0) return null;
    cursor.at = found;
  }
  while (cursor.passing()) yield;
  const { passed } = cursor;
  if (result !== text) return passed;
  return isLongString(passed) ? yield* decodeInSteps(passed) : asText(passed);
}

const QUICK_STEPS = 8;
const QUICK_KEY_CHARACTERS = 256;

/** Undefined unless they are a few short keys. */
function tokensOfSteps(steps: string | Members): string[] | undefined {
  const keys = typeof steps === 'string' ? [steps] : steps;
  const isShort = (key: unknown): key is string => typeof key === 'string' && key.length <= QUICK_KEY_CHARACTERS;
  return keys.length <= QUICK_STEPS && keys.every(isShort) ? keys.map(encodeString) : undefined;
}

/** For keys of the objects in a short jsonb value, which need neither decoding nor a generator. */
function withQuickKeys(routine: ScalarRoutine): ScalarRoutine {
  if (routine.args[0] !== jsonb) return routine;
  return withShortcut(routine, () => {
    const tokensFor = keepingLast(tokensOfSteps);
    return (value: string, steps: string | Members) => {
      const tokens = value.length <= PIECE_CHARACTERS && steps.length <= QUICK_KEY_CHARACTERS && tokensFor(steps);
      if (!tokens) return undefined;
      const cursor = new JsonCursor(value);
      for (const token of tokens) {
        if (cursor.kind() !== 'object') return undefined;
        if (!cursor.seek(token)) return null;
      }
      return routine.result === text ? asText(cursor.raw()) : cursor.raw();
    };
  });
}

function extractors(type: Type, result: Type, arrow: string, suffix: string): Required<Omit<Library, 'casts'>> {
  const atStep = (_: unknown, value: string, step: string | number): Task<string | null> =>
    extract(value, [step], false, type, result);
  const atPath = (_: unknown, value: string, path: Members): Task<string | null> =>
    extract(value, path, true, type, result);
  const byKey = withQuickKeys(stepwise(`${type.name}_object_field${suffix}`, [type, text], result, atStep));
  const byIndex = stepwise(`${type.name}_array_element${suffix}`, [type, int4], result, atStep);
  return {
    operators: [
      { ...byKey, name: `-${arrow}` },
      { ...byIndex, name: `-${arrow}` },
      withQuickKeys(stepwise(`#${arrow}`, [type, arrayOf(text)], result, atPath)),
    ],
    functions: [
      byKey,
      byIndex,
      stepwise(
        `${type.name}_extract_path${suffix}`,
        [type, text],
        result,
        (_, value: string, ...path: string[]) => atPath(_, value, path),
        { variadic: true },
      ),
      ...expanders(type, result, suffix),
    ],
  };
}

/** A cursor at the start of a value that must be of this kind. */
function open(value: string, kind: JsonKind, refusal: (found: string) => string): JsonCursor {
  const cursor = new JsonCursor(value);
  const found = cursor.kind();
  if (found === kind) return cursor;
  throw invalidParameter(refusal(isContainerKind(found) ? `an ${found}` : 'a scalar'));
}

/** A row for each member, of its key if it has one and then its value as `result`. */
export function* members(value: string, kind: JsonKind, name: string, result?: Type): Generator<Row | Pause, void> {
  const cursor = open(value, kind, (found) => `cannot call ${name} on ${found}`);
  for (let more = cursor.enter(); more; more = cursor.more()) {
    const row: Row = kind === 'object' ? [cursor.key()] : [];
    while (cursor.passing()) yield;
    const { passed } = cursor;
    if (result === text) row.push(isLongString(passed) ? yield* decodeInSteps(passed) : asText(passed));
    else if (result) row.push(passed);
    yield row;
  }
}

function expanders(type: Type, result: Type, suffix: string): Routine[] {
  const [elements, each] = [`${type.name}_array_elements${suffix}`, `${type.name}_each${suffix}`];
  const output = { name: 'value', type: result };
  const pair = [{ name: 'key', type: text }, output];
  return [
    setOf(elements, [type], result, (_, value: string) => members(value, 'array', elements, result), {
      outputs: [output],
    }),
    setOf(each, [type], recordOf(pair), (_, value: string) => members(value, 'object', each, result), {
      outputs: pair,
    }),
  ];
}

function describers(type: Type): Routine[] {
  const keys = `${type.name}_object_keys`;
  const length = stepwise(`${type.name}_array_length`, [type], int4, (_, value: string) =>
    countMembers(
      open(value, 'array', (found) => `cannot get array length of ${found.replace('an object', 'a non-array')}`),
    ),
  );
  return [
    length,
    scalar(`${type.name}_typeof`, [type], text, (_, value: string) => new JsonCursor(value).kind()),
    setOf(keys, [type], text, (_, value: string) => members(value, 'object', keys)),
  ];
}

const parts = [json, jsonb].flatMap((type) => [extractors(type, type, '>', ''), extractors(type, text, '>>', '_text')]);

export const jsonAccess: Library = {
  operators: parts.flatMap((part) => part.operators),
  functions: [...parts.flatMap((part) => part.functions), ...describers(json), ...describers(jsonb)],
};
