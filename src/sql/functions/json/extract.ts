// Reading parts of json and jsonb. Both are text, so a part is found by scanning and no tree is built.

import type { Members } from '../../types/array-members.ts';
import { type JsonKind, JsonScanner } from '../../types/json/scanner.ts';
import { arrayOf, recordOf, Types } from '../../types/registry/builtin.ts';
import type { Row, Type } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type Library, type Routine, scalar, setOf } from '../routine.ts';

const { int4, text, json, jsonb } = Types;

/** Takes the value that comes next. */
type Reader = (scanner: JsonScanner) => string | null;

const asJson: Reader = (scanner) => scanner.raw();

export const asText: Reader = (scanner) => {
  if (scanner.kind() === 'string') return scanner.string();
  const raw = scanner.raw();
  return raw === 'null' ? null : raw;
};

/** The array index that a step of a path stands for. */
export function indexOf(step: string): number | undefined {
  return step.length < 32 && /^\s*[+-]?\d+$/.test(step) && Math.abs(Number(step)) < 2 ** 31 ? Number(step) : undefined;
}

/** Moves to the key's value. Keys can repeat in json, and the last one counts. */
function seekKey(scanner: JsonScanner, key: string, type: Type): boolean {
  if (scanner.kind() !== 'object') return false;
  let found = -1;
  for (let more = scanner.enter(); more; more = scanner.more('object')) {
    if (scanner.key() === key) {
      if (type === jsonb) return true;
      found = scanner.at;
    }
    scanner.skip();
  }
  if (found >= 0) scanner.at = found;
  return found >= 0;
}

function countElements(scanner: JsonScanner): number {
  const start = scanner.at;
  let count = 0;
  for (let more = scanner.enter(); more; more = scanner.more('array'), count++) scanner.skip();
  scanner.at = start;
  return count;
}

function seekIndex(scanner: JsonScanner, index: number | undefined): boolean {
  if (index === undefined || scanner.kind() !== 'array') return false;
  let toSkip = index < 0 ? index + countElements(scanner) : index;
  for (let more = toSkip >= 0 && scanner.enter(); more; more = scanner.more('array')) {
    if (toSkip-- === 0) return true;
    scanner.skip();
  }
  return false;
}

function isScalar(kind: JsonKind): boolean {
  return kind !== 'array' && kind !== 'object';
}

function extractors(
  type: Type,
  result: Type,
  read: Reader,
  arrow: string,
  suffix: string,
): Required<Omit<Library, 'casts'>> {
  const extract = (value: string, seek: (scanner: JsonScanner) => boolean): string | null => {
    const scanner = new JsonScanner(value);
    return seek(scanner) ? read(scanner) : null;
  };
  const atPath = (value: string, path: Members): string | null =>
    extract(value, (scanner) =>
      path.every(
        (step) =>
          typeof step === 'string' &&
          (scanner.kind() === 'array' ? seekIndex(scanner, indexOf(step)) : seekKey(scanner, step, type)),
      ),
    );
  // To `->`, a jsonb scalar is an array of itself.
  const atIndex = (value: string, index: number): string | null =>
    extract(value, (scanner) =>
      type === jsonb && isScalar(scanner.kind()) ? index === 0 || index === -1 : seekIndex(scanner, index),
    );
  const name = `${type.name}_extract_path${suffix}`;
  return {
    operators: [
      scalar(`-${arrow}`, [type, text], result, (_, value: string, key: string) =>
        extract(value, (scanner) => seekKey(scanner, key, type)),
      ),
      scalar(`-${arrow}`, [type, int4], result, (_, value: string, index: number) => atIndex(value, index)),
      scalar(`#${arrow}`, [type, arrayOf(text)], result, (_, value: string, path: Members) => atPath(value, path)),
    ],
    functions: [
      scalar(name, [type, text], result, (_, value: string, ...path: string[]) => atPath(value, path), {
        variadic: true,
      }),
      ...expanders(type, result, read, suffix),
    ],
  };
}

/** A scanner at the start of a value that must be of this kind. */
function open(value: string, kind: JsonKind, refusal: (found: string) => string): JsonScanner {
  const scanner = new JsonScanner(value);
  const found = scanner.kind();
  if (found === kind) return scanner;
  throw invalidParameter(refusal(isScalar(found) ? 'a scalar' : `an ${found}`));
}

export function* members(
  value: string,
  kind: JsonKind,
  name: string,
  rowOf: (scanner: JsonScanner) => Row,
): Iterable<Row> {
  const scanner = open(value, kind, (found) => `cannot call ${name} on ${found}`);
  for (let more = scanner.enter(); more; more = scanner.more(kind)) yield rowOf(scanner);
}

function expanders(type: Type, result: Type, read: Reader, suffix: string): Routine[] {
  const [elements, each] = [`${type.name}_array_elements${suffix}`, `${type.name}_each${suffix}`];
  const output = { name: 'value', type: result };
  const pair = [{ name: 'key', type: text }, output];
  return [
    setOf(elements, [type], result, (_, value: string) => members(value, 'array', elements, (at) => [read(at)]), {
      outputs: [output],
    }),
    setOf(
      each,
      [type],
      recordOf(pair),
      (_, value: string) => members(value, 'object', each, (at) => [at.key(), read(at)]),
      { outputs: pair },
    ),
  ];
}

function keyAlone(scanner: JsonScanner): Row {
  const key = scanner.key();
  scanner.skip();
  return [key];
}

function describers(type: Type): Routine[] {
  const keys = `${type.name}_object_keys`;
  const length = scalar(`${type.name}_array_length`, [type], int4, (_, value: string) =>
    countElements(
      open(value, 'array', (found) => `cannot get array length of ${found.replace('an object', 'a non-array')}`),
    ),
  );
  return [
    length,
    scalar(`${type.name}_typeof`, [type], text, (_, value: string) => new JsonScanner(value).kind()),
    setOf(keys, [type], text, (_, value: string) => members(value, 'object', keys, keyAlone)),
  ];
}

const parts = [json, jsonb].flatMap((type) => [
  extractors(type, type, asJson, '>', ''),
  extractors(type, text, asText, '>>', '_text'),
]);

export const jsonAccess: Library = {
  operators: parts.flatMap((part) => part.operators),
  functions: [...parts.flatMap((part) => part.functions), ...describers(json), ...describers(jsonb)],
};
