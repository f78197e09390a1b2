// The access methods, and the classes and families of operators by which they order keys.

import { EXTENSIONS } from '../../sql/functions/extensions/available.ts';
import { BUILTIN_CLASSES } from '../../sql/functions/indexing/builtin-classes.ts';
import { classesIn, classOf, type FoundClass } from '../../sql/functions/lookup/operator-classes.ts';
import type { AccessMethod, OperatorClass } from '../../sql/functions/operator-class.ts';
import type { KeySource, Oid } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { isObjectId } from '../../sql/types/introspection.ts';
import { builtinTypeByName, builtinTypeByOid, Types } from '../../sql/types/registry/builtin.ts';
import { baseOf, type Type } from '../../sql/types/type.ts';
import { CLASS_OIDS } from './classes.ts';
import { COMPARISONS, comparedPairs, operatorOid } from './pg-operator.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entry, PG_CATALOG, systemOwner } from './relation.ts';
import { fixedRows, keyOn, OID, objectRows } from './rows.ts';
import { familyOf } from './type-traits.ts';

/** `heap` is what PostgreSQL's tools expect an ordinary table to use. pg_dump takes an oid above 16383 for a user's. */
export const ACCESS_METHODS = {
  heap: 2,
  btree: 403,
  hash: 405,
  gist: 783,
  gin: 2742,
  brin: 3580,
  spgist: 4000,
  memory: 9000,
};

const [PG_OPCLASS, PG_OPFAMILY] = [2616, 2753];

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

export function operatorClassOf(type: Type): Oid {
  return derivedOid(`${stemOf(type)}_ops`);
}

/** B-trees' classes and families have the oids of their bare names. */
function oidOf(method: AccessMethod, name: string): Oid {
  return derivedOid(method === 'btree' ? name : `${method} ${name}`);
}

export function classOidOf(schema: Schema, method: AccessMethod, source: KeySource, type: Type): Oid {
  const found = classOf(schema, method, source, type);
  return found ? oidOf(method, found.name) : operatorClassOf(type);
}

function familyName(stem: string): string {
  return `${SHARED_FAMILIES[stem] ?? stem}_ops`;
}

function familyOfClass({ method, name }: OperatorClass): string {
  return method === 'btree' || method === 'hash' ? familyName(name.replace(/_ops$/, '')) : name;
}

export function isOperatorClass(method: string, name: string): boolean {
  return BUILTIN_CLASSES.some((each) => each.method === method && (name === each.name || name === familyOfClass(each)));
}

let knownOids: ReadonlySet<Oid> | undefined;

export function isOperatorClassOid(oid: Oid): boolean {
  knownOids ??= new Set(
    [...BUILTIN_CLASSES, ...[...EXTENSIONS.values()].flatMap(({ operatorClasses = [] }) => operatorClasses)].flatMap(
      (each) => [oidOf(each.method, each.name), oidOf(each.method, familyOfClass(each))],
    ),
  );
  return knownOids.has(oid);
}

function namespaceOf({ extension }: FoundClass, schema: Schema): Oid {
  return extension ? schema.get('extension', extension).namespace : PG_CATALOG.oid;
}

function* classes({ schema }: CatalogReader): Iterable<Entry> {
  for (const each of classesIn(schema)) {
    const { method, name, type, isDefault } = each;
    yield {
      ...{ oid: oidOf(method, name), opcname: name, opcnamespace: namespaceOf(each, schema), opcowner: systemOwner },
      ...{ opcmethod: ACCESS_METHODS[method], opcfamily: oidOf(method, familyOfClass(each)), opcdefault: isDefault },
      opcintype: (typeof type === 'string' ? builtinTypeByName(type) : type)?.oid,
    };
  }
}

function* families({ schema }: CatalogReader): Iterable<Entry> {
  const byOid = new Map(classesIn(schema).map((each) => [oidOf(each.method, familyOfClass(each)), each]));
  for (const [oid, each] of byOid) {
    const place = { oid, opfname: familyOfClass(each), opfnamespace: namespaceOf(each, schema), opfowner: systemOwner };
    yield { ...place, opfmethod: ACCESS_METHODS[each.method] };
  }
}

/** The rows of pg_depend by which pg_dump leaves an extension's classes and families to CREATE EXTENSION. */
export const classMemberships = objectRows(
  ['extension'],
  ({ oid: refobjid, name }) =>
    membersOf(name).map(([classid, objid]) => ({
      classid,
      objid,
      refclassid: CLASS_OIDS.extension,
      refobjid,
      deptype: 'e',
    })),
  { objid: keyOn(({ name }) => membersOf(name).map(([, oid]) => oid)), refobjid: OID },
);

function membersOf(extension: string): [catalog: Oid, oid: Oid][] {
  const own = EXTENSIONS.get(extension)?.operatorClasses ?? [];
  const familyOids = new Set(own.map((each) => oidOf(each.method, familyOfClass(each))));
  return [
    ...own.map(({ method, name }): [Oid, Oid] => [PG_OPCLASS, oidOf(method, name)]),
    ...Array.from(familyOids, (oid): [Oid, Oid] => [PG_OPFAMILY, oid]),
  ];
}

function* members(): Iterable<Entry> {
  for (const [left, right] of comparedPairs()) {
    const amopfamily = derivedOid(familyName(stemOf(builtinTypeByOid(left) as Type)));
    if (!isOperatorClassOid(amopfamily)) continue;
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
      Object.entries(ACCESS_METHODS).map(([amname, oid]) => ({
        oid,
        amname,
        amtype: amname === 'heap' || amname === 'memory' ? 't' : 'i',
      })),
    ),
  ),
  catalogRelation(
    PG_OPCLASS,
    'pg_opclass',
    'oid oid, opcmethod, opcname name, opcnamespace oid, opcowner, opcfamily, opcintype, opcdefault bool, opckeytype oid',
    classes,
  ),
  catalogRelation(PG_OPFAMILY, 'pg_opfamily', 'oid oid, opfmethod, opfname name, opfnamespace oid, opfowner', families),
  catalogRelation(
    2602,
    'pg_amop',
    `oid oid, amopfamily, amoplefttype, amoprighttype, amopstrategy int2, amoppurpose char, amopopr oid, amopmethod,
   amopsortfamily`,
    fixedRows(members, ['oid', 'amopopr']),
  ),
];
