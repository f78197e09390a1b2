// The access methods, and the classes and families of operators by which they order keys.

import { spend } from '../../base/task.ts';
import { PATTERN_CLASSES } from '../../executor/schema/indexes.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import { isObjectId } from '../../sql/types/introspection.ts';
import { BUILTIN_TYPES, builtinTypeByName, builtinTypeByOid, Types } from '../../sql/types/registry/builtin.ts';
import { baseOf, type Type } from '../../sql/types/type.ts';
import { COMPARISONS, comparedPairs, operatorOid } from './pg-operator.ts';
import { catalogRelation, derivedOid, type Entry, PG_CATALOG, systemOwner } from './relation.ts';
import { fixedRows } from './rows.ts';
import { familyOf } from './type-traits.ts';

/** `heap` is what PostgreSQL's tools expect an ordinary table to use. pg_dump takes an oid above 16383 for a user's. */
export const ACCESS_METHODS = { heap: 2, btree: 403, memory: 9000 };

/** Any other class is the only one of its family, and shares its name. */
// biome-ignore format: a table
const SHARED_FAMILIES: Readonly<Record<string, string | undefined>> = {
  int2: 'integer', int4: 'integer', int8: 'integer', float4: 'float', float8: 'float', date: 'datetime',
  timestamp: 'datetime', timestamptz: 'datetime', name: 'text', varchar: 'text', varchar_pattern: 'text_pattern',
  inet: 'network', cidr: 'network',
};

/** The name of a type's default class, without `_ops`. */
function stemOf(declared: Type): string {
  const type = baseOf(declared);
  if (type === Types.varchar) return 'text';
  if (type.name === 'cidr') return 'inet';
  return isObjectId(type) ? 'oid' : type.fields ? 'record' : familyOf(type).replace(/^any/, '');
}

export function defaultOperatorClass(type: Type): string {
  return `${stemOf(type)}_ops`;
}

export function operatorClassOf(type: Type): Oid {
  return derivedOid(defaultOperatorClass(type));
}

function familyName(stem: string): string {
  return `${SHARED_FAMILIES[stem] ?? stem}_ops`;
}

function classStems(): Set<string> {
  const ordered = BUILTIN_TYPES.filter((type) => type.order && !'PX'.includes(type.category)).map(stemOf);
  return new Set([...ordered, 'enum', 'record', 'varchar', ...PATTERN_CLASSES.map((name) => name.replace('_ops', ''))]);
}

export function isOperatorClass(name: string): boolean {
  return [...classStems()].some((stem) => name === `${stem}_ops` || name === familyName(stem));
}

export function isOperatorClassOid(oid: Oid): boolean {
  spend(200);
  return [...classStems()].some((stem) => oid === derivedOid(`${stem}_ops`) || oid === derivedOid(familyName(stem)));
}

function* classes(): Iterable<Entry> {
  for (const stem of classStems()) {
    const opcname = `${stem}_ops`;
    const typeName = stem.replace('_pattern', '').replace('varchar', 'text');
    yield {
      ...{ oid: derivedOid(opcname), opcname, opcnamespace: PG_CATALOG.oid, opcowner: systemOwner },
      ...{ opcmethod: ACCESS_METHODS.btree, opcfamily: derivedOid(familyName(stem)), opcdefault: typeName === stem },
      opcintype: (builtinTypeByName(typeName) ?? builtinTypeByName(`any${typeName}`))?.oid,
    };
  }
}

function* families(): Iterable<Entry> {
  for (const opfname of new Set([...classStems()].map(familyName))) {
    const place = { oid: derivedOid(opfname), opfname, opfnamespace: PG_CATALOG.oid, opfowner: systemOwner };
    yield { ...place, opfmethod: ACCESS_METHODS.btree };
  }
}

function* members(): Iterable<Entry> {
  for (const [left, right] of comparedPairs()) {
    const amopfamily = derivedOid(familyName(stemOf(builtinTypeByOid(left) as Type)));
    for (const [i, symbol] of COMPARISONS.slice(0, -1).entries()) {
      const amopopr = operatorOid(symbol, left, right);
      yield {
        ...{ oid: amopopr, amopfamily, amoplefttype: left, amoprighttype: right, amopstrategy: i + 1 },
        ...{ amoppurpose: 's', amopopr, amopmethod: ACCESS_METHODS.btree },
      };
    }
  }
}

export const OPERATOR_CLASS_TABLES = [
  catalogRelation(
    2601,
    'pg_am',
    'oid oid, amname name, amhandler regproc, amtype char',
    fixedRows(() =>
      Object.entries(ACCESS_METHODS).map(([amname, oid]) => ({ oid, amname, amtype: amname === 'btree' ? 'i' : 't' })),
    ),
  ),
  catalogRelation(
    2616,
    'pg_opclass',
    'oid oid, opcmethod, opcname name, opcnamespace oid, opcowner, opcfamily, opcintype, opcdefault bool, opckeytype oid',
    fixedRows(classes, ['oid', 'opcname']),
  ),
  catalogRelation(
    2753,
    'pg_opfamily',
    'oid oid, opfmethod, opfname name, opfnamespace oid, opfowner',
    fixedRows(families, ['oid']),
  ),
  catalogRelation(
    2602,
    'pg_amop',
    `oid oid, amopfamily, amoplefttype, amoprighttype, amopstrategy int2, amoppurpose char, amopopr oid, amopmethod,
   amopsortfamily`,
    fixedRows(members, ['oid', 'amopopr']),
  ),
];
