// Chooses among overloads by the rules in the chapter "Type Conversion" of PostgreSQL's manual.

import { SqlError, SqlState, unsupported } from '../../../base/errors.ts';
import { spend } from '../../../base/task.ts';
import { isStackable } from '../../types/introspection.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { baseOf, type Category, type Type } from '../../types/type.ts';
import type { Formal, PausingRoutine, Resolved, Routine, ScalarRoutine } from '../routine.ts';
import { findCast, findCommonType } from './casts.ts';
import { functionsByName, operatorsBySymbol } from './registry.ts';

const { unknown } = Types;

/** What choosing needs of a routine, or of one way to call a stored one. */
export interface Overload extends Pick<Routine, 'args' | 'variadic'> {
  /** For a stored routine: the oids of `args`, and whether its polymorphic ones can take the arguments together. */
  readonly declared?: string;
  agrees?(actuals: readonly Type[]): boolean;
}

function formalAt({ args }: Overload, position: number): Formal {
  return args[Math.min(position, args.length - 1)];
}

function categoryOf(formal: Formal): Category {
  return typeof formal === 'string' ? 'P' : formal.category;
}

function isPreferred(formal: Formal): boolean {
  return typeof formal !== 'string' && formal.preferred;
}

function isRangeFormal(formal: Formal): boolean {
  return formal === 'anyrange' || formal === 'anymultirange';
}

/** The ranges of a call, of which there is one pair. Its other polymorphic arguments must be exactly of their subtype. */
function rangesOf(routine: Overload, actuals: readonly Type[]): Type['ranges'] {
  const ranges = actuals.find(
    (actual, position) => actual.ranges && isRangeFormal(formalAt(routine, position)),
  )?.ranges;
  if (!ranges) return undefined;
  const wanted = { anyrange: ranges.range, anymultirange: ranges.multirange };
  const agree = actuals.every((actual, position) => {
    const formal = formalAt(routine, position);
    if (typeof formal !== 'string' || formal === 'any' || actual === unknown) return true;
    if (formal === 'anyrange' || formal === 'anymultirange') return actual === wanted[formal];
    const element = formal === 'anyarray' ? actual.element : actual;
    return element !== undefined && baseOf(element) === baseOf(ranges.subtype);
  });
  return agree ? ranges : undefined;
}

/** What `anyelement` stands for in a call, or undefined if its polymorphic arguments disagree. */
function elementOf(routine: Overload, actuals: readonly Type[]): Type | undefined {
  if (routine.args.some(isRangeFormal)) return rangesOf(routine, actuals)?.subtype;
  const elements: Type[] = [];
  for (const [position, actual] of actuals.entries()) {
    const formal = formalAt(routine, position);
    if (typeof formal !== 'string' || formal === 'any' || actual === unknown) continue;
    const element = formal === 'anyarray' ? actual.element : actual;
    if (!element) return undefined;
    elements.push(element);
  }
  const element = findCommonType(elements);
  if (element?.element && routine.args.includes('anynonarray')) return undefined;
  if (element && isStackable(element) && routine.args.includes('anyarray')) return undefined;
  if (!element?.fields && routine.args.includes('anyrecord')) return undefined;
  return element?.category !== 'E' && routine.args.includes('anyenum') ? undefined : element;
}

function accepts(routine: Overload, actuals: readonly Type[]): boolean {
  if (routine.variadic ? actuals.length < routine.args.length : actuals.length !== routine.args.length) return false;
  const fits = actuals.every((actual, position) => {
    const formal = formalAt(routine, position);
    if (typeof formal === 'string') return true;
    return actual === unknown || findCast(actual, formal, 'implicit') !== undefined;
  });
  return fits && (routine.agrees?.(actuals) ?? elementOf(routine, actuals) !== undefined);
}

/** A domain stays itself beside an array of it. */
function withBaseTypes(actuals: readonly Type[]): Type[] {
  return actuals.map((type) =>
    type.domain && !actuals.some((other) => baseOf(other).element === type) ? baseOf(type) : type,
  );
}

/** These only pass a value on, or name its type. Every other takes a domain as its base type. */
const KEEPING_DOMAINS = new Set('pg_typeof array_agg array_fill lag lead first_value last_value nth_value'.split(' '));

function instantiate<R extends Routine>(routine: R, given: readonly Type[]): Resolved<R> {
  const keepsDomain = (type: Type): boolean =>
    KEEPING_DOMAINS.has(routine.name) && (routine.args[0] === 'any' || !baseOf(type).element);
  const actuals = withBaseTypes(given).map((type, at) => (keepsDomain(given[at]) ? given[at] : type));
  const element = elementOf(routine, actuals) as Type;
  const concrete = (formal: Formal, actual: Type): Type => {
    if (typeof formal !== 'string') return formal;
    if (formal === 'any') return actual === unknown ? Types.text : actual;
    if (isRangeFormal(formal))
      return rangesOf(routine, actuals)?.[formal === 'anyrange' ? 'range' : 'multirange'] as Type;
    return formal === 'anyarray' ? arrayOf(element) : element;
  };
  const args = actuals.map((actual, position) => concrete(formalAt(routine, position), actual));
  return { routine, types: { args, result: concrete(routine.result, unknown) } };
}

function keepMost<R extends Overload>(
  candidates: readonly R[],
  actuals: readonly Type[],
  counts: (formal: Formal, actual: Type) => boolean,
): R[] {
  const scores = candidates.map(
    (routine) => actuals.filter((actual, at) => actual !== unknown && counts(formalAt(routine, at), actual)).length,
  );
  const best = Math.max(...scores);
  return candidates.filter((_, index) => scores[index] === best);
}

/** An unknown argument is taken as a string if any candidate allows it, or else as the one category on offer. */
function keepByCategory<R extends Overload>(candidates: readonly R[], actuals: readonly Type[]): readonly R[] {
  let kept = candidates;
  for (const [position, actual] of actuals.entries()) {
    if (actual !== unknown) continue;
    const formals = candidates.map((routine) => formalAt(routine, position));
    const categories = formals.map(categoryOf);
    const category = categories.includes('S') ? 'S' : categories[0];
    if (category !== 'S' && categories.some((other) => other !== category)) return candidates;
    const needsPreferred = formals.some((formal) => categoryOf(formal) === category && isPreferred(formal));
    kept = kept.filter((routine) => {
      const formal = formalAt(routine, position);
      return categoryOf(formal) === category && (!needsPreferred || isPreferred(formal));
    });
  }
  return kept.length > 0 ? kept : candidates;
}

/** The last resort: if the known arguments are all of one type, so are the unknown ones. */
function keepByKnownType<R extends Overload>(candidates: readonly R[], actuals: readonly Type[]): readonly R[] {
  const known = new Set(actuals.filter((actual) => actual !== unknown));
  if (known.size !== 1) return candidates;
  const [type] = known;
  const assumed = actuals.map(() => type);
  const kept = candidates.filter((routine) => accepts(routine, assumed));
  return kept.length > 0 ? kept : candidates;
}

function findExact<R extends Overload>(overloads: readonly R[], actuals: readonly Type[]): R | undefined {
  return overloads.find(({ args }) => args.length === actuals.length && args.every((arg, at) => arg === actuals[at]));
}

/** The overloads that fit best: none, one, or several that are equally good. */
export function choose<R extends Overload>(overloads: readonly R[], actuals: readonly Type[]): readonly R[] {
  const exact = findExact(overloads, actuals);
  if (exact) return [exact];
  const bases = withBaseTypes(actuals);
  if (bases.some((base, at) => base !== actuals[at])) return choose(overloads, bases);
  spend(overloads.length * actuals.length);
  const viable = overloads.filter((routine) => accepts(routine, actuals));
  if (viable.length <= 1) return viable;
  const closest = keepMost(viable, actuals, (formal, actual) => formal === actual);
  const preferred = keepMost(
    closest,
    actuals,
    (formal, actual) => formal === actual || (isPreferred(formal) && categoryOf(formal) === actual.category),
  );
  return keepByKnownType(keepByCategory(preferred, actuals), actuals);
}

/** Earlier answers, by name and then by each argument's type. It is weak, since enums and records come and go. */
interface Memo {
  readonly next: WeakMap<object, Memo>;
  resolved?: Resolved;
}

/** Longer calls have few overloads, and too many combinations of types to keep. */
const MEMOISED_ARGUMENTS = 2;
const memoRoot: Memo = { next: new WeakMap() };

function descend(memo: Memo, key: object): Memo {
  let child = memo.next.get(key);
  if (!child) {
    child = { next: new WeakMap() };
    memo.next.set(key, child);
  }
  return child;
}

function memoOf(overloads: readonly Routine[], actuals: readonly Type[]): Pick<Memo, 'resolved'> {
  return actuals.length > MEMOISED_ARGUMENTS ? {} : actuals.reduce(descend, descend(memoRoot, overloads));
}

const NO_OVERLOADS: readonly never[] = [];

export function noSingleChoice(kind: 'function' | 'procedure' | 'operator', call: string, choices: number): SqlError {
  const problem = choices === 0 ? 'does not exist' : 'is not unique';
  const message = kind === 'operator' ? `operator ${problem}: ${call}` : `${kind} ${call} ${problem}`;
  const cause =
    choices === 0
      ? `No ${kind} matches the given name and argument types`
      : `Could not choose a best candidate ${kind}`;
  const hint = `${cause}. You might need to add explicit type casts.`;
  return new SqlError(choices === 0 ? SqlState.undefinedFunction : SqlState.ambiguousFunction, message, { hint });
}

export function resolveFunction(name: string, argTypes: readonly Type[]): Resolved {
  const overloads = functionsByName.get(name) ?? NO_OVERLOADS;
  const memo = memoOf(overloads, argTypes);
  if (memo.resolved) return memo.resolved;
  const choices = choose(overloads, argTypes);
  if (choices.length !== 1) {
    if (overloads.length === 0 && isLackingFunction(name)) throw unsupported(`the function ${name}`);
    throw noSingleChoice('function', `${name}(${argTypes.map((type) => type.sqlName).join(', ')})`, choices.length);
  }
  memo.resolved = instantiate(choices[0], argTypes);
  return memo.resolved;
}

/** `added` are those of extensions. */
export function resolveOperator(
  symbol: string,
  argTypes: readonly Type[],
  added: readonly (ScalarRoutine | PausingRoutine)[] = NO_OVERLOADS,
): Resolved<ScalarRoutine | PausingRoutine> {
  const builtin = operatorsBySymbol.get(symbol) ?? NO_OVERLOADS;
  const overloads = added.length === 0 ? builtin : [...builtin, ...added];
  const memo = memoOf(overloads, argTypes);
  if (memo.resolved) return memo.resolved as Resolved<ScalarRoutine | PausingRoutine>;
  // An unknown operand is first tried as the other one's type.
  const alike = argTypes.map((type, at) => (type === unknown ? argTypes[argTypes.length - 1 - at] : type)).map(baseOf);
  const exact = findExact(overloads, alike);
  const choices = exact ? [exact] : choose(overloads, argTypes);
  if (choices.length !== 1) {
    const words = argTypes.map((type) => type.sqlName).toSpliced(argTypes.length - 1, 0, symbol);
    throw noSingleChoice('operator', words.join(' '), choices.length);
  }
  const resolved = instantiate(choices[0], argTypes);
  memo.resolved = resolved;
  return resolved;
}

// What PostgreSQL has and Stint lacks, so that a call is refused as unsupported rather than as misspelt.

const FAMILIES =
  /^(?:pgp_|(?:de)?armor$|pg_|_pg_|has_\w+_privilege$|txid_|lo_|ts_|regexp_|xml|xpath|unicode_|\w+_to_xml|to_reg|\w+(?:range|_description|send)$)/;

const NAMES = new Set(`area box center circle line lseg path point polygon system_user to_ascii`.split(/\s+/));

/** Those behind PostgreSQL's types, operators and aggregates, which are named for a type and then for what they do. */
const INTERNAL =
  /^(?:(?:bool|int[248]{1,2}|float[48]{1,2}|numeric|text|name|bpchar|bytea|oid|uuid|date|time(?:stamp)?(?:tz)?|interval|tsvector|tsquery|jsonb?|array|record)_?(?:in|out|recv|eq|ne|lt|le|gt|ge|cmp|u[mp]|abs|inc|sum|avg|hash|(?:regr_|avg_)?(?:accum|combine))|bt(?:int[248]{1,2}|float[48]{1,2}|text|bool|oid)cmp|hash(?:int[248]|float[48]|text|char|name|oid|_numeric|_array|_range|_record)(?:_?extended)?)$/;

function isLackingFunction(name: string): boolean {
  return NAMES.has(name) || FAMILIES.test(name) || INTERNAL.test(name);
}
