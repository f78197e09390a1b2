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
