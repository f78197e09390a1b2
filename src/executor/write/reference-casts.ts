// Foreign keys whose two sides order their values differently. A child's value counts as what it is cast to.

import { SqlError } from '../../base/errors.ts';
import { findCast } from '../../sql/functions/lookup/casts.ts';
import type { CallFrame, Cast } from '../../sql/functions/routine.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { baseOf, type Row, type Type, type Value } from '../../sql/types/type.ts';
import { orderOf } from '../rows/key-codec.ts';

/** For each column, the cast to the parent's type, where one is needed. */
export type KeyCasts = readonly (Cast | undefined)[];

/** Undefined if there is none, or if it depends on the session. */
export function castToParent(child: Type, parent: Type): Cast | undefined {
  const cast = findCast(baseOf(child), baseOf(parent), 'implicit');
  return (cast?.volatility ?? 'immutable') === 'immutable' ? cast : undefined;
}

export function keyCasts(children: readonly Type[], parents: readonly Type[]): KeyCasts | undefined {
  const casts = children.map((type, slot) =>
    type.order === parents[slot].order ? undefined : castToParent(type, parents[slot]),
  );
  return casts.some(Boolean) ? casts : undefined;
}

function apply(frame: CallFrame, cast: Cast | undefined, value: Value): Value {
  return value !== null && cast?.convert ? cast.convert(frame, value as never) : value;
}

export function asParentValues(frame: CallFrame, casts: KeyCasts | undefined, values: Row): Row {
  return casts ? values.map((value, slot) => apply(frame, casts[slot], value)) : values;
}

export function refersTo(frame: CallFrame, cast: Cast, child: Value, parent: Value): boolean {
  const converted = apply(frame, cast, child);
  return converted !== null && parent !== null && orderOf(cast.to).compare(converted, parent) === 0;
}

/** Whether values that differ still do after the cast, so that an index of the child can find a parent's children. */
export function keepsValuesApart(cast: Cast | undefined): boolean {
  if (!cast || cast.from === Types.bpchar || cast.from === Types.date) return true;
  return cast.from.order === Types.int8.order && cast.to === Types.numeric;
}

/** The values of the children of a parent, under casts that keep values apart. Undefined if no child can have them. */
export function asChildValues(frame: CallFrame, casts: KeyCasts, values: Row): Row | undefined {
  try {
    const own = casts.map((cast, slot) => apply(frame, cast && findCast(cast.to, cast.from, 'explicit'), values[slot]));
    return casts.every((cast, slot) => !cast || refersTo(frame, cast, own[slot], values[slot])) ? own : undefined;
  } catch (error) {
    // The parent's value is outside the range of the child's type.
    if (error instanceof SqlError) return undefined;
    throw error;
  }
}
