// citext: text that compares and matches without regard to case.

import { chargeSteps } from '../../../base/task.ts';
import { collated } from '../../types/collated.ts';
import { extensionType } from '../../types/extension-types.ts';
import { Types } from '../../types/registry/builtin.ts';
import { foldCase } from '../../types/search/letters.ts';
import { compareText, countCharacters, writeTextKey } from '../../types/string.ts';
import { text as textType, trimPadding } from '../../types/text.ts';
import type { Order } from '../../types/type.ts';
import { regexPatterns } from '../patterns/functions.ts';
import { likePatterns } from '../patterns/like.ts';
import {
  type Accumulator,
  type AggregateRoutine,
  type CallFrame,
  type CallTypes,
  type Formal,
  type Routine,
  type ScalarRoutine,
  scalar,
} from '../routine.ts';
import { textFunctions } from '../strings/text.ts';
import { type ExtensionDefinition, versionsUpTo } from './definition.ts';

const { text, varchar, bpchar, bool, int4 } = Types;

const compare = (a: string, b: string): number => compareText(foldCase(a), foldCase(b));

const type = extensionType<string>({
  ...textType,
  ...{ oid: 15_000, name: 'citext', sqlName: 'citext', preferred: false },
  order: { compare, writeKey: (value, out) => writeTextKey(foldCase(value), out) },
});

/** The built-in routine on texts, declared for other types and given the arguments that `adapt` makes. */
function adapted<R extends Routine>(
  routines: readonly R[] | undefined,
  [name, count]: readonly [name: string, count: number],
  declared: { readonly name: string; readonly args: readonly Formal[] },
  adapt: (...args: string[]) => string[],
): R {
  const isOnTexts = ({ args }: R): boolean => args.length === count && args.every((arg) => arg === text);
  const builtin = routines?.find((each) => each.name === name && isOnTexts(each)) as R;
  const bind = ({ result, casing }: CallTypes): unknown => {
    const body = (builtin as ScalarRoutine).bind({ args: Array.from({ length: count }, () => text), result, casing });
    return (frame: CallFrame, ...args: string[]) => body(frame, ...(adapt(...args) as never[]));
  };
  return { ...builtin, ...declared, bind };
}

const matchers = [type, text].flatMap((pattern) =>
  ['', '!'].flatMap((not) =>
    ['', '*'].flatMap((star) => [
      adapted(likePatterns.operators, [`${not}~~`, 2], { name: `${not}~~${star}`, args: [type, pattern] }, (...args) =>
        args.map(foldCase),
      ),
      adapted(
        regexPatterns.operators,
        [`${not}~*`, 2],
        { name: `${not}~${star}`, args: [type, pattern] },
        (...args) => args,
      ),
    ]),
  ),
);

/** The flag `c` makes it heed case after all. */
function regexFunctions(name: string, ...others: Formal[]): Routine[] {
  const args = [type, type, ...others];
  return [args, [...args, text]].map((declared) =>
    adapted(regexPatterns.functions, [name, args.length + 1], { name, args: declared }, (...given) => [
      ...given.slice(0, args.length),
      `i${given[args.length] ?? ''}`,
    ]),
  );
}

function extreme(name: string, sign: number): Routine {
  const bind: AggregateRoutine['bind'] = ({ sorting }): Accumulator<string | null> => {
    const order = collated(type, sorting).order as Order;
    return {
      start: () => null,
      add: (best, _, value: string) => (best !== null && sign * order.compare(best, value) > 0 ? best : value),
      finish: (best) => best,
    };
  };
  return { kind: 'aggregate', name, args: [type], result: type, collates: 'order', bind };
}

const literally = (pattern: string): string => `***=${pattern}`;

function position(_: CallFrame, value: string, sought: string): number {
  const at = foldCase(value).indexOf(foldCase(sought));
  return at < 0 ? 0 : countCharacters(value.slice(0, at)) + 1;
}

function splitPart(_: CallFrame, value: string, separator: string, place: number): string | null {
  chargeSteps(4 * value.length);
  let start = 0;
  const parts = foldCase(value)
    .split(foldCase(separator))
    .map(({ length }) => {
      start += length + separator.length;
      return value.slice(start - length - separator.length, start - separator.length);
    });
  return parts[place - 1] ?? null;
}

/** The arguments of `translate`, with each character to replace given in lower and in upper case. */
function inBothCases(value: string, from: string, to: string): string[] {
  chargeSteps(30 * (from.length + to.length));
  const cases = Array.from(
    from,
    (each) => foldCase(each) + (each.toUpperCase().length > each.length ? each : each.toUpperCase()),
  );
  return [value, cases.join(''), Array.from(to, (each) => each + each).join('')];
}

export const citext: ExtensionDefinition = {
  name: 'citext',
  versions: versionsUpTo(8).slice(4),
  comment: 'data type for case-insensitive character strings',
  types: [type],
  casts: [
    { from: type, to: text, context: 'implicit' },
    { from: type, to: varchar, context: 'implicit' },
    ...[text, varchar].map((from) => ({ from, to: type, context: 'assignment' as const })),
    { from: bpchar, to: type, context: 'assignment', convert: (_, value: string) => trimPadding(value) },
    { from: bool, to: type, context: 'assignment', convert: (_, value: boolean) => String(value) },
  ],
  operators: matchers,
  functions: [
    scalar('citext_cmp', [type, type], int4, (_, a: string, b: string) => Math.sign(compare(a, b))),
    scalar('citext_eq', [type, type], bool, (_, a: string, b: string) => compare(a, b) === 0),
    scalar('citext_ne', [type, type], bool, (_, a: string, b: string) => compare(a, b) !== 0),
    extreme('min', -1),
    extreme('max', 1),
    scalar('strpos', [type, type], int4, position),
    ...['regexp_match', 'regexp_matches', 'regexp_split_to_array', 'regexp_split_to_table'].flatMap((name) =>
      regexFunctions(name),
    ),
    ...regexFunctions('regexp_replace', text),
    adapted(
      regexPatterns.functions,
      ['regexp_replace', 4],
      { name: 'replace', args: [type, type, type] },
      (value, from, to) => [value, literally(from), to, 'gi'],
    ),
    scalar('split_part', [type, type, int4], text, splitPart),
    adapted(textFunctions.functions, ['translate', 3], { name: 'translate', args: [type, type, text] }, inBothCases),
  ],
  operatorClasses: [
    { name: 'citext_ops', method: 'btree', type, isDefault: true, isScalar: true },
    { name: 'citext_ops', method: 'hash', type, isDefault: true, isScalar: true },
    { name: 'citext_pattern_ops', method: 'btree', type, isScalar: true },
  ],
};
