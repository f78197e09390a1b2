// The functions, operators and operator classes of ltree.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { Work } from '../../../base/task.ts';
import { type ArrayValue, dimensionsOf, subscriptError } from '../../types/array-shape.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import {
  labelsOf,
  lqueryType,
  ltreeType,
  ltxtqueryType,
  MOST_LABELS,
  parseLabelQuery,
  parseLevels,
} from '../../types/search/ltree.ts';
import { keepingLast, tooLarge } from '../../types/search/packing.ts';
import type { Type, Value } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { EVERY_ROW, hasAny, hasTerm, type IndexedOperator, type TermQuery } from '../operator-class.ts';
import { type CallFrame, type ScalarRoutine, scalar } from '../routine.ts';
import { type ExtensionDefinition, versionsUpTo } from './definition.ts';
import { labelTerm, matchesLevels, matchesQuery, termsOfLevels, termsOfQuery } from './ltree-matching.ts';

const { text, bool, int4 } = Types;
const type: Type = ltreeType;
const paths = arrayOf(type);
const lqueries = arrayOf(lqueryType);

function itemsOf(array: ArrayValue): readonly string[] {
  if (dimensionsOf(array).length > 1) throw subscriptError('array must be one-dimensional');
  if (array.includes(null)) throw new SqlError(SqlState.nullValueNotAllowed, 'array must not contain nulls');
  return array as readonly string[];
}

function isAncestor(above: string, path: string): boolean {
  return above === '' || (path.startsWith(above) && (path.length === above.length || path[above.length] === '.'));
}

function concatenate(a: string, b: string): string {
  const labels = [...labelsOf(a), ...labelsOf(b)];
  if (labels.length <= MOST_LABELS) return labels.join('.');
  throw tooLarge(`number of ltree levels (${labels.length}) exceeds the maximum allowed (${MOST_LABELS})`);
}

function between(labels: readonly string[], start: number, end: number): string {
  if (start < 0 || end < start || start >= labels.length) throw invalidParameter('invalid positions');
  return labels.slice(start, end).join('.');
}

function subpath(_: CallFrame, path: string, offset: number, length?: number): string {
  const labels = labelsOf(path);
  const wrap = (at: number): number => (at < 0 ? at + labels.length : at);
  const start = wrap(wrap(offset));
  if (length === undefined) return between(labels, start, labels.length);
  return between(labels, start, length < 0 ? labels.length + length : start + length);
}

function indexOf(_: CallFrame, path: string, part: string, offset = 0): number {
  const [labels, sought] = [labelsOf(path), labelsOf(part)];
  const work = new Work();
  for (let at = offset < 0 ? Math.max(labels.length + offset, 0) : offset; at + sought.length <= labels.length; at++) {
    const differs = sought.findIndex((label, i) => label !== labels[at + i]);
    if (differs < 0) return sought.length > 0 ? at : -1;
    work.add(4 + 4 * differs);
  }
  return -1;
}

/** The longest path that is above them all, and is none of them. */
function commonAncestor(all: readonly string[]): Value {
  if (all.length === 0 || all.includes('')) return null;
  const parents = all.map((path) => labelsOf(path).slice(0, -1));
  const shared = parents.reduce((a, b) => {
    const differs = a.findIndex((label, at) => label !== b[at]);
    return differs < 0 ? a : a.slice(0, differs);
  });
  return shared.join('.');
}

type Test = (path: string, argument: never, work: Work) => boolean;

function levelsTest(): (path: string, query: string, work: Work) => boolean {
  const levelsOf = keepingLast(parseLevels);
  return (path, query, work) => matchesLevels(levelsOf(query), labelsOf(path), work);
}

function anyLevelsTest(): Test {
  return (path, queries: ArrayValue, work) =>
    itemsOf(queries).some((query) => {
      work.add(20 * query.length + path.length);
      return matchesLevels(parseLevels(query), labelsOf(path), work);
    });
}

function queryTest(): Test {
  const queryOf = keepingLast(parseLabelQuery);
  return (path, query: string, work) => matchesQuery(queryOf(query), labelsOf(path), work);
}

/** The operator on a path and on an array of paths, each way round, and the one that gives an array's first match. */
function operatorsOf(symbol: string, commutator: string, argument: Type, makeTest: () => Test): ScalarRoutine[] {
  const declare = (name: string, subject: Type, result: Type, isSwapped: boolean): ScalarRoutine => ({
    ...{ kind: 'scalar', name, args: isSwapped ? [argument, subject] : [subject, argument], result },
    bind() {
      const test = makeTest();
      return (_, left: never, right: never) => {
        const [given, other] = isSwapped ? [right, left] : [left, right];
        const work = new Work();
        const found = (subject === type ? [given] : itemsOf(given)).find((path) => {
          work.add(10 + (path.length >> 2));
          return test(path, other, work);
        });
        return result === bool ? found !== undefined : (found ?? null);
      };
    },
  });
  return [
    declare(symbol, type, bool, false),
    declare(symbol, paths, bool, false),
    declare(commutator, paths, bool, true),
    ...(argument === type ? [] : [declare(commutator, type, bool, true)]),
    ...(argument === lqueries ? [] : [declare(`?${symbol}`, paths, type, false)]),
  ];
}

const tests = [
  ...operatorsOf('@>', '<@', type, () => isAncestor),
  ...operatorsOf('<@', '@>', type, () => (path, above: string) => isAncestor(above, path)),
  ...operatorsOf('~', '~', lqueryType, levelsTest),
  ...operatorsOf('?', '?', lqueries, anyLevelsTest),
  ...operatorsOf('@', '@', ltxtqueryType, queryTest),
];

/** A path's term holds only its start, so that a deep path's ancestors stay few. It ends in a dot unless it is cut. */
const TERM_CHARACTERS = 200;
const pathTerm = (path: string): string =>
  path === '' ? 'p' : [...`p${path.slice(0, 2 * TERM_CHARACTERS)}.`].slice(0, TERM_CHARACTERS).join('');

function ancestorTerms(path: string): TermQuery {
  const term = pathTerm(path);
  return hasAny(['p', term, ...Array.from(term.matchAll(/\./g), ({ index }) => term.slice(0, index + 1))]);
}

function* termsOf(path: string): Iterable<string> {
  yield pathTerm(path);
  for (const label of labelsOf(path)) yield labelTerm(label);
}

const indexed: IndexedOperator[] = [
  { symbol: '=', argument: type, query: (path: string) => hasTerm(pathTerm(path)) },
  { symbol: '@>', argument: type, query: ancestorTerms },
  {
    symbol: '<@',
    argument: type,
    query: (path: string) => (path === '' ? EVERY_ROW : { kind: 'prefix', prefix: pathTerm(path) }),
  },
  { symbol: '~', argument: lqueryType, query: (query: string) => termsOfLevels(parseLevels(query)) },
  { symbol: '@', argument: ltxtqueryType, query: (query: string) => termsOfQuery(parseLabelQuery(query)) },
  {
    ...{ symbol: '?', argument: lqueries },
    query: (queries: ArrayValue) => ({
      kind: 'or',
      args: itemsOf(queries).map((query) => termsOfLevels(parseLevels(query))),
    }),
  },
];

function* termsOfArray(array: ArrayValue): Iterable<string> {
  for (const path of itemsOf(array)) yield* termsOf(path);
}

const options = { siglen: [1, 2024] } as const;

export const ltree: ExtensionDefinition = {
  name: 'ltree',
  versions: versionsUpTo(3).slice(1),
  comment: 'data type for hierarchical tree-like structures',
  types: [type, lqueryType, ltxtqueryType],
  operators: [
    ...tests,
    ...tests.filter(({ result }) => result === bool).map((test) => ({ ...test, name: `^${test.name}` })),
    scalar('||', [type, type], type, (_, a: string, b: string) => concatenate(a, b)),
    scalar('||', [type, text], type, (frame, a: string, b: string) => concatenate(a, ltreeType.parse(b, frame))),
    scalar('||', [text, type], type, (frame, a: string, b: string) => concatenate(ltreeType.parse(a, frame), b)),
  ],
  functions: [
    scalar('nlevel', [type], int4, (_, path: string) => labelsOf(path).length),
    scalar('subltree', [type, int4, int4], type, (_, path: string, start: number, end: number) =>
      between(labelsOf(path), start, end),
    ),
    scalar('subpath', [type, int4], type, subpath),
    scalar('subpath', [type, int4, int4], type, subpath),
    scalar('index', [type, type], int4, indexOf),
    scalar('index', [type, type, int4], int4, indexOf),
    scalar('text2ltree', [text], type, (frame, path: string) => ltreeType.parse(path, frame)),
    scalar('ltree2text', [type], text, (_, path: string) => path),
    scalar('ltree_isparent', [type, type], bool, (_, above: string, path: string) => isAncestor(above, path)),
    scalar('ltree_risparent', [type, type], bool, (_, path: string, above: string) => isAncestor(above, path)),
    scalar('ltree_addltree', [type, type], type, (_, a: string, b: string) => concatenate(a, b)),
    scalar('lca', [paths], type, (_, all: ArrayValue) => commonAncestor(itemsOf(all))),
    ...[2, 3, 4, 5, 6, 7, 8].map((length) =>
      scalar(
        'lca',
        Array.from({ length }, () => type),
        type,
        (_, ...all: string[]) => commonAncestor(all),
      ),
    ),
  ],
  operatorClasses: [
    { name: 'ltree_ops', method: 'btree', type, isDefault: true, isScalar: true },
    { name: 'hash_ltree_ops', method: 'hash', type, isDefault: true, isScalar: true },
    {
      name: 'gist_ltree_ops',
      method: 'gist',
      type,
      isDefault: true,
      options,
      inversion: { termsOf, operators: indexed },
    },
    {
      ...{ name: 'gist__ltree_ops', method: 'gist', type: paths, isDefault: true, options },
      inversion: { termsOf: termsOfArray, operators: indexed.slice(1) },
    },
  ],
};
