// The types that only a routine's signature can have. No value is ever of one.

import { SqlError, SqlState } from '../../base/errors.ts';
import { voidType } from './text.ts';
import type { Type } from './type.ts';

function pseudoType(name: string, oid: number, length = 4): Type<string> {
  const refuse = (): never => {
    throw new SqlError(SqlState.featureNotSupported, `cannot accept a value of type ${name}`);
  };
  return { ...voidType, oid, name, sqlName: name, length, parse: refuse, receive: refuse };
}

const polymorphicTypes = {
  anyelement: pseudoType('anyelement', 2283),
  anyarray: pseudoType('anyarray', 2277, -1),
  anynonarray: pseudoType('anynonarray', 2776),
  anyenum: pseudoType('anyenum', 3500),
  anyrange: pseudoType('anyrange', 3831, -1),
  anymultirange: pseudoType('anymultirange', 4537, -1),
  anycompatiblerange: pseudoType('anycompatiblerange', 5080, -1),
  anycompatiblemultirange: pseudoType('anycompatiblemultirange', 4538, -1),
  anycompatible: pseudoType('anycompatible', 5077),
  anycompatiblearray: pseudoType('anycompatiblearray', 5078, -1),
  anycompatiblenonarray: pseudoType('anycompatiblenonarray', 5079),
};

export const pseudoTypes = {
  ...polymorphicTypes,
  trigger: pseudoType('trigger', 2279),
  cstring: pseudoType('cstring', 2275, -2),
  internal: pseudoType('internal', 2281, 8),
  any: { ...pseudoType('any', 2276), sqlName: '"any"' },
};

const POLYMORPHIC_OIDS = new Set(Object.values(polymorphicTypes).map(({ oid }) => oid));

export function isPolymorphic(oid: number): boolean {
  return POLYMORPHIC_OIDS.has(oid);
}

/** Which of a pair of range types a polymorphic type stands for, if either. */
export function rangeKindOf({ oid, name }: Type): 'range' | 'multirange' | undefined {
  if (!isPolymorphic(oid) || !name.endsWith('range')) return undefined;
  return name.endsWith('multirange') ? 'multirange' : 'range';
}
