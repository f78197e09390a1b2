// The access methods, and the classes of operators by which they order keys.

import { PATTERN_CLASSES } from '../../executor/schema/indexes.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import { BUILTIN_TYPES, builtinTypeByName, Types } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';
import { catalogRelation, derivedOid, type Entry, PG_CATALOG, systemOwner } from './relation.ts';
import { fixedRows } from './rows.ts';
import { familyOf } from './type-traits.ts';

/** `heap` is what PostgreSQL's tools expect an ordinary table to use. */
export const ACCESS_METHODS = { heap: 2, btree: 403, memory: derivedOid('memory') };

function operatorClassName(type: Type): string {
  return `${type === Types.varchar ? 'text' : familyOf(type)}_ops`;
}

export function operatorClassOf(type: Type): Oid {
  return derivedOid(operatorClassName(type));
}

function* operatorClasses(): Iterable<Entry> {
  const ordered = BUILTIN_TYPES.filter((type) => type.order).map(operatorClassName);
  for (const opcname of new Set([...ordered, 'enum_ops', ...PATTERN_CLASSES])) {
    const place = { oid: derivedOid(opcname), opcname, opcnamespace: PG_CATALOG.oid, opcowner: systemOwner };
    const opcintype = builtinTypeByName(opcname.replace(/(_pattern)?_ops/, ''))?.oid;
    yield { ...place, opcmethod: ACCESS_METHODS.btree, opcintype, opcdefault: !PATTERN_CLASSES.includes(opcname) };
  }
}

export const pgOpclass = catalogRelation(
  2616,
  'pg_opclass',
  'oid oid, opcmethod, opcname name, opcnamespace oid, opcowner, opcfamily, opcintype, opcdefault bool, opckeytype oid',
  fixedRows(operatorClasses, ['oid', 'opcname']),
);

export const pgAm = catalogRelation(
  2601,
  'pg_am',
  'oid oid, amname name, amhandler regproc, amtype char',
  fixedRows(() =>
    Object.entries(ACCESS_METHODS).map(([amname, oid]) => ({ oid, amname, amtype: amname === 'btree' ? 'i' : 't' })),
  ),
);
