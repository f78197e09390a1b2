// Choosing among stored routines, and between them and the built-in functions of the same name.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { spend } from '../../../base/task.ts';
import { isInput, type StoredRoutine } from '../../schema/routines.ts';
import type { Schema } from '../../schema/schema.ts';
import type { Oid } from '../../schema/tree.ts';
import { isPolymorphic, rangeKindOf } from '../../types/pseudo.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { baseOf, type Type } from '../../types/type.ts';
import type { Formal } from '../routine.ts';
import { findCommonType } from './casts.ts';
import { choose, noSingleChoice, type Overload } from './resolve.ts';

/** The arguments of a call, as they were written. */
export interface CallShape {
  readonly types: readonly Type[];
  /** Those of the last arguments. */
  readonly names: readonly string[];
  /** Whether the last was written after VARIADIC. */
  readonly passesArray: boolean;
  /** CALL gives an argument for each output too. */
  readonly hasOutputs: boolean;
}

/** One way to read a call. */
export interface Candidate extends Overload {
  readonly routine: StoredRoutine;
  /** For each argument, the position of its parameter. */
  readonly places: readonly number[];
  /** The position of the variadic parameter, if the call lists its elements. */
  readonly gathered: number | undefined;
}

const { anyelement, anyarray, anyenum, anynonarray, anycompatible, anycompatiblearray, anycompatiblenonarray } = Types;
const COMPATIBLE = [
  anycompatible,
  anycompatiblearray,
  anycompatiblenonarray,
  Types.anycompatiblerange,
  Types.anycompatiblemultirange,
];

/** What the two families of polymorphic types stand for in a call. */
export interface Substitution {
  readonly element: Type | undefined;
  readonly common: Type | undefined;
  readonly ranges?: Type['ranges'];
  readonly commonRanges?: Type['ranges'];
}

/** Undefined if the arguments disagree. */
export function substitutionFor(formals: readonly Type[], actuals: readonly Type[]): Substitution | undefined {
  const [same, compatible]: Type[][] = [[], []];
  const pairs: Partial<Record<'ranges' | 'commonRanges', Type['ranges']>> = {};
  for (const [i, formal] of formals.entries()) {
    if (!isPolymorphic(formal.oid) || actuals[i] === Types.unknown) continue;
    let type = formal === anyarray || formal === anycompatiblearray ? baseOf(actuals[i]).element : actuals[i];
    const kind = rangeKindOf(formal);
    if (kind) {
      const family = COMPATIBLE.includes(formal) ? 'commonRanges' : 'ranges';
      const actual = baseOf(actuals[i]);
      pairs[family] ??= actual.ranges;
      type = pairs[family]?.[kind] === actual ? actual.ranges?.subtype : undefined;
    }
    if (!type) return undefined;
    (COMPATIBLE.includes(formal) ? compatible : same).push(type);
  }
  const element = same.at(0);
  const common = findCommonType(compatible);
  if (!common || same.some(({ oid }) => oid !== element?.oid)) return undefined;
  if (pairs.commonRanges && baseOf(pairs.commonRanges.subtype) !== baseOf(common)) return undefined;
  if (formals.includes(anyenum) && element?.category !== 'E') return undefined;
  if (formals.includes(anynonarray) && element?.element) return undefined;
  return formals.includes(anycompatiblenonarray) && common.element ? undefined : { element, common, ...pairs };
}

export function concreteType(formal: Type, { element, common, ranges, commonRanges }: Substitution): Type {
  if (!isPolymorphic(formal.oid)) return formal;
  const kind = rangeKindOf(formal);
  const isCommon = COMPATIBLE.includes(formal);
  const type = kind ? (isCommon ? commonRanges : ranges)?.[kind] : isCommon ? common : element;
  if (!type) {
    throw new SqlError(
      SqlState.datatypeMismatch,
      'could not determine polymorphic type because input has type unknown',
    );
  }
  if (formal !== anyarray && formal !== anycompatiblearray) return type;
  if (!type.element) return arrayOf(type);
  throw new SqlError(SqlState.undefinedObject, `could not find array type for data type ${type.sqlName}`);
}

/** The type of each listed argument of a variadic parameter. Undefined if the parameter is no array. */
export function variadicElement(type: Type): Type | undefined {
  if (type === anyarray) return anyelement;
  return type === anycompatiblearray ? anycompatible : type.element;
}

function candidateOf(routine: StoredRoutine, shape: CallShape, schema: Schema): Candidate | undefined {
  const { parameters } = routine;
  const { types, names, passesArray, hasOutputs } = shape;
  spend(5 + parameters.length);
  if (types.length > parameters.length && !parameters.some(({ mode }) => mode === 'variadic')) return undefined;
  const open = [...parameters.keys()].filter(
    (at) => isInput(parameters[at]) || (hasOutputs && routine.form === 'procedure'),
  );
  const last = open[open.length - 1];
  const gathers = parameters[last]?.mode === 'variadic' && !passesArray;
  const gathered = gathers && types.length >= open.length ? last : undefined;
  if ((gathers && names.length > 0) || (types.length > open.length && !gathers)) return undefined;
  const positional = types.length - names.length;
  const places = types.map((_, i) =>
    i < positional ? (open[i] ?? last) : (open.find((at) => parameters[at].name === names[i - positional]) ?? -1),
  );
  if (places.some((at, i) => i >= positional && (at < 0 || places.indexOf(at) < i))) return undefined;
  const given = new Set(places);
  if (open.some((at) => !given.has(at) && !parameters[at].default)) return undefined;
  const formals = places.map((at) => {
    const type = schema.type(parameters[at].type);
    return at === gathered ? (variadicElement(type) as Type) : type;
  });
  return {
    routine,
    places,
    gathered,
    args: formals.map((type): Formal => (isPolymorphic(type.oid) ? 'any' : type)),
    declared: formals.map(({ oid }): Oid => oid).join(),
    agrees: (actuals) => substitutionFor(formals, actuals) !== undefined,
  };
}

/**
 * `ranks` holds the overloads of each schema of the search path in turn, and `builtins` come before them all. Undefined
 * means that a built-in function fits best, or that no stored routine fits at all.
 */
export function chooseStored(
  call: string,
  ranks: readonly (readonly StoredRoutine[])[],
  builtins: readonly Overload[],
  shape: CallShape,
  schema: Schema,
): Candidate | undefined {
  const hidden = new Set(
    builtins.map(({ args }) => args.map((arg) => (typeof arg === 'string' ? arg : arg.oid)).join()),
  );
  const candidates: Candidate[] = [];
  for (const routines of ranks) {
    const own = routines.flatMap((routine) => candidateOf(routine, shape, schema) ?? []);
    const plain = new Set(own.flatMap(({ declared, gathered }) => (gathered === undefined ? declared : [])));
    for (const candidate of own) {
      const { declared = '', gathered } = candidate;
      if (!hidden.has(declared) && (gathered === undefined || !plain.has(declared))) candidates.push(candidate);
    }
    for (const { declared = '' } of own) hidden.add(declared);
  }
  const best = choose<Overload>([...builtins, ...candidates], shape.types);
  const chosen = candidates.find((candidate) => best.includes(candidate));
  if (!chosen) return undefined;
  if (best.length === 1 && !candidates.some((other) => other !== chosen && other.declared === chosen.declared))
    return chosen;
  throw noSingleChoice(shape.hasOutputs ? 'procedure' : 'function', call, 2);
}
