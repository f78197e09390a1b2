// Finds casts: the declared ones, and those that follow from the shape of a type.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { mayRestart, type Task, UnpausedWork } from '../../../base/task.ts';
import { unitsToFormat } from '../../types/array-members.ts';
import { type ArrayValue, mapElements } from '../../types/array-shape.ts';
import { approximateBytes, checkCompositeBytes } from '../../types/array-size.ts';
import { countedFromZero, isObjectId, isVector } from '../../types/introspection.ts';
import { recordOf, Types } from '../../types/registry/builtin.ts';
import { baseOf, type Datum, type Field, type Type, type Value } from '../../types/type.ts';
import { checkValueSize } from '../../types/value-errors.ts';
import { EXTENSIONS } from '../extensions/available.ts';
import type { CallFrame, Cast, CastContext, Volatility } from '../routine.ts';
import { inStepsIfLong } from '../stepwise.ts';
import { declaredCasts } from './registry.ts';

const STRENGTH: Record<CastContext, number> = { implicit: 0, assignment: 1, explicit: 2 };

const declared = new Map<Type, Map<Type, Cast>>();
for (const cast of [...declaredCasts, ...[...EXTENSIONS.values()].flatMap(({ casts = [] }) => casts)])
  declared.set(cast.from, (declared.get(cast.from) ?? new Map()).set(cast.to, cast));

/** The text of a date depends on the session, and the labels of an enum can change. */
function textVolatility(type: Type): Volatility {
  if (type.domain) return textVolatility(type.domain.base);
  if (type.element) return textVolatility(type.element);
  if (type.ranges) return textVolatility(type.ranges.subtype);
  if (isObjectId(type)) return 'stable';
  return type.category === 'D' || type.category === 'E' || type.fields ? 'stable' : 'immutable';
}

function throughText(from: Type, to: Type, context: CastContext): Cast {
  const convert = (call: CallFrame, value: Datum): Value => {
    const text = from.format(value, call);
    checkValueSize(text.length);
    return to.parse(text, call);
  };
  const volatility = textVolatility(to.category === 'S' ? from : to);
  const cast = { from, to, context, volatility, convert };
  // The text of JSON is the value itself.
  const isSliced = to.sliced ? from.category === 'S' : from.sliced && from.category !== 'U';
  if (!isSliced) return cast;
  const inSteps = inStepsIfLong(function* (call, value: Datum): Task<Value> {
    const text = from.sliced ? yield* from.sliced.format(value, call) : from.format(value, call);
    checkValueSize(text.length);
    return to.sliced ? yield* to.sliced.parse(text, call) : to.parse(text, call);
  });
  if (to.category === 'U') return { ...cast, convert: inSteps, mayBeLong: true };
  // Where no pause is possible, as in a scan's bounds, an array may take all the steps of one call.
  const either = (call: CallFrame, value: never): Value => (mayRestart() ? inSteps(call, value) : convert(call, value));
  return { ...cast, convert: either, mayBeLong: true };
}

/** Casts an array by its one part, or a record by its part for each field. */
function byParts(from: Type, to: Type, found: readonly (Cast | undefined)[]): Cast | undefined {
  const parts = found.filter((part): part is Cast => part !== undefined && !part.takesTypmod);
  if (parts.length < found.length) return undefined;
  const context = parts.reduce<CastContext>((a, { context: b }) => (STRENGTH[a] > STRENGTH[b] ? a : b), 'implicit');
  if (parts.every((part) => !part.convert)) return { from, to, context };
  const convert = (call: CallFrame, values: ArrayValue): Value => {
    const work = new UnpausedWork();
    let sizeBytes = 0;
    return mapElements(values, (value, at) => {
      const part = parts[from.element ? 0 : at];
      work.add(part.to.category === 'S' ? unitsToFormat(part.from) : 1);
      const converted = value === null || !part.convert ? value : part.convert(call, value as never);
      sizeBytes += approximateBytes(converted);
      checkCompositeBytes(sizeBytes);
      return converted;
    });
  };
  const volatility = parts.some((part) => part.volatility === 'stable') ? 'stable' : 'immutable';
  return { from, to, context, volatility, convert };
}

function fromVector(from: Type, to: Type): Cast | undefined {
  const cast = byParts(from, to, [castBetween(from.element as Type, to.element as Type)]);
  const convert = (call: CallFrame, values: ArrayValue): Value =>
    countedFromZero((cast?.convert?.(call, values as never) ?? values) as ArrayValue);
  return cast && { ...cast, convert };
}

/** A domain gives its base type a length or precision. Its constraints are the binder's to add. */
function convertInto({ domain }: Type, { convert }: Cast): Cast['convert'] {
  const modifier = domain && domain.typmod >= 0 && domain.base.modifier;
  if (!modifier) return convert;
  return (call, value) => {
    const converted = convert ? convert(call, value) : value;
    return converted === null ? null : modifier.apply(converted, domain.typmod, false);
  };
}

function castBetween(from: Type, to: Type): Cast | undefined {
  if (from === to || (from.fields && to === Types.record)) return { from, to, context: 'implicit' };
  if (from.domain || to.domain) {
    const between = castBetween(baseOf(from), baseOf(to));
    if (!between) return undefined;
    const convert = convertInto(to, between);
    // A call that is made again with pauses would skip what is wrapped around it.
    return { ...between, from, to, convert, mayBeLong: between.mayBeLong && convert === between.convert };
  }
  const cast = declared.get(from)?.get(to);
  if (cast) return cast;
  if (from === Types.unknown) return throughText(from, to, 'implicit');
  if (to.category === 'S') return throughText(from, to, 'assignment');
  if (from.category === 'S') return throughText(from, to, 'explicit');
  if (to === from.ranges?.multirange) return { from, to, context: 'explicit' };
  if (isVector(from) && to.element && !isVector(to)) return fromVector(from, to);
  if (from.element && to.element && !isVector(to)) return byParts(from, to, [castBetween(from.element, to.element)]);
  const targets = to.fields;
  if (!targets || (from.declaredBy && to.declaredBy) || from.fields?.length !== targets.length) return undefined;
  return byParts(
    from,
    to,
    from.fields.map((field, at) => castBetween(field.type, targets[at].type)),
  );
}

export function findCast(from: Type, to: Type, context: CastContext): Cast | undefined {
  const cast = castBetween(from, to);
  return cast && STRENGTH[cast.context] <= STRENGTH[context] ? cast : undefined;
}

function commonRecord(a: readonly Field[], b: readonly Field[]): Type | undefined {
  if (a.length !== b.length) return undefined;
  const fields = a.map(({ name, type }, at) => ({ name, type: findCommonType([type, b[at].type]) }));
  return fields.every((field): field is Field => field.type !== undefined) ? recordOf(fields) : undefined;
}

/** The type that the others should be cast to, or the first two that are of different categories. */
function candidateOf(types: readonly Type[]): Type | [Type, Type] {
  if (types[0]?.domain && types.every((type) => type === types[0])) return types[0];
  let best = Types.unknown;
  for (const type of types.map(baseOf)) {
    if (type === best || type === Types.unknown) continue;
    if (best === Types.unknown) best = type;
    else if (type.category !== best.category && !(best.fields && type.fields)) return [best, type];
    else if (best.declaredBy && type.declaredBy) continue;
    else if (best.fields && type.fields) best = commonRecord(best.fields, type.fields) ?? best;
    else if (!best.preferred && findCast(best, type, 'implicit') && !findCast(type, best, 'implicit')) best = type;
  }
  return best === Types.unknown ? Types.text : best;
}

export function findCommonType(types: readonly Type[]): Type | undefined {
  const best = candidateOf(types);
  return !Array.isArray(best) && types.every((type) => findCast(type, best, 'implicit')) ? best : undefined;
}

/** The type of a UNION, CASE or the like, which `construct` names for the error. */
export function commonType(types: readonly Type[], construct: string): Type {
  const best = candidateOf(types);
  if (Array.isArray(best)) {
    const [a, b] = best;
    throw new SqlError(SqlState.datatypeMismatch, `${construct} types ${a.sqlName} and ${b.sqlName} cannot be matched`);
  }
  const misfit = types.find((type) => type !== best && !findCast(type, best, 'implicit'));
  if (!misfit) return best;
  throw new SqlError(SqlState.cannotCoerce, `${construct} could not convert type ${misfit.sqlName} to ${best.sqlName}`);
}
