// The tables of pg_catalog that describe types, and what works on them.

import { sliceOver } from '../../base/task.ts';
import { PATTERN_CLASSES } from '../../executor/schema/indexes.ts';
import { functionsByName } from '../../sql/functions/lookup/registry.ts';
import type { KeySource, Oid, Table } from '../../sql/schema/objects.ts';
import { isVector } from '../../sql/types/introspection.ts';
import { arrayOf, BUILTIN_TYPES, builtinTypeByName, Types } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entries, type Entry, PG_CATALOG } from './relation.ts';

/** `heap` is what PostgreSQL's tools expect an ordinary table to use. */
export const ACCESS_METHODS = { heap: 2, btree: 403, memory: derivedOid('memory') };
const COLLATIONS = { default: 100, C: 950, POSIX: 951, ucs_basic: 962 };
const UNDERSCORED = /^(array|enum|date|time|interval|numeric|uuid|json|record|void|pg_)/;

export function collationOf(type: Type, name?: string): Oid {
  if (name !== undefined) return COLLATIONS[name as keyof typeof COLLATIONS];
  const base = type.element ?? type;
  if (base === Types.name) return COLLATIONS.C;
  return base.category === 'S' ? COLLATIONS.default : 0;
}

/** What a key has unless it names another. */
export function columnCollation(source: KeySource, table: Table): string | undefined {
  return 'column' in source ? table.columns[source.column].collation : undefined;
}

/** How PostgreSQL would store a value, which tools show and nothing here depends on. */
export function layoutOf(type: Type): { byValue: boolean; align: string; storage: string } {
  const { length } = type;
  const align =
    length === 8 || type === Types.interval ? 'd' : length === 2 ? 's' : length === 4 || length === -1 ? 'i' : 'c';
  const storage = length !== -1 ? 'p' : type === Types.numeric ? 'm' : 'x';
  return { byValue: length > 0 && length <= 8, align, storage };
}

function familyOf(type: Type): string {
  if (type.category === 'E') return 'enum';
  return type.element && !isVector(type) ? 'array' : type.name;
}

function operatorClassName(type: Type): string {
  return `${type === Types.varchar ? 'text' : familyOf(type)}_ops`;
}

export function operatorClassOf(type: Type): Oid {
  return derivedOid(operatorClassName(type));
}

/** Drivers choose a codec by these names. */
function ioRoutines(family: string): string[] {
  return ['in', 'out', 'recv', 'send'].map((step) => family + (UNDERSCORED.test(family) ? '_' : '') + step);
}

/** Overloads share one oid. */
export const ROUTINE_NAMES: ReadonlyMap<Oid, string> = new Map(
  [...functionsByName.keys(), ...['enum', ...BUILTIN_TYPES.map(familyOf)].flatMap(ioRoutines)].map((name) => [
    derivedOid(name),
    name,
  ]),
);

function describeType(type: Type, namespace: Oid, array: Type | undefined, owner: Oid): Entry {
  const { byValue, align, storage } = layoutOf(type);
  const [typinput, typoutput, typreceive, typsend] = ioRoutines(familyOf(type)).map((name) => derivedOid(name));
  return {
    ...{ typinput, typoutput, typreceive, typsend },
    oid: type.oid,
    typname: type.name,
    typnamespace: namespace,
    typowner: owner,
    typlen: type.length,
    typbyval: byValue,
    typtype: type.category === 'E' ? 'e' : 'PX'.includes(type.category) ? 'p' : 'b',
    typcategory: type.category,
    typispreferred: type.preferred,
    typisdefined: true,
    typdelim: ',',
    typelem: type.element?.oid,
    typarray: array?.oid,
    typalign: align,
    typstorage: storage,
    typtypmod: -1,
    typcollation: collationOf(type),
  };
}

function* types({ schema, ownerOid }: CatalogReader): Entries {
  for (const type of BUILTIN_TYPES)
    yield describeType(type, PG_CATALOG.oid, builtinTypeByName(`_${type.name}`), ownerOid);
  for (const object of schema.objects.values()) {
    if (sliceOver()) yield;
    if (object.kind !== 'type') continue;
    const type = schema.type(object.oid);
    yield describeType(type, object.namespace, arrayOf(type), ownerOid);
    yield describeType(arrayOf(type), object.namespace, undefined, ownerOid);
  }
}

function* enumLabels({ schema }: CatalogReader): Entries {
  for (const object of schema.objects.values()) {
    if (sliceOver()) yield;
    for (const [i, { label, rank }] of object.kind === 'type' ? object.labels.entries() : []) {
      yield { oid: derivedOid(object.oid, rank), enumtypid: object.oid, enumsortorder: i + 1, enumlabel: label };
    }
  }
}

function* routines({ ownerOid }: CatalogReader): Entries {
  for (const [oid, proname] of ROUTINE_NAMES) {
    const kind = functionsByName.get(proname)?.[0].kind;
    const prokind = kind === 'aggregate' || kind === 'window' ? kind[0] : 'f';
    yield { oid, proname, pronamespace: PG_CATALOG.oid, proowner: ownerOid, prokind, proretset: kind === 'set' };
  }
}

function* operatorClasses({ ownerOid }: CatalogReader): Entries {
  const ordered = BUILTIN_TYPES.filter((type) => type.order).map(operatorClassName);
  for (const opcname of new Set([...ordered, 'enum_ops', ...PATTERN_CLASSES])) {
    const place = { oid: derivedOid(opcname), opcname, opcnamespace: PG_CATALOG.oid, opcowner: ownerOid };
    const opcintype = builtinTypeByName(opcname.replace(/(_pattern)?_ops/, ''))?.oid;
    yield { ...place, opcmethod: ACCESS_METHODS.btree, opcintype, opcdefault: !PATTERN_CLASSES.includes(opcname) };
  }
}

export const TYPE_TABLES = [
  catalogRelation(
    1247,
    'pg_type',
    `oid oid, typname name, typnamespace oid, typowner, typlen int2, typbyval bool, typtype char, typcategory,
     typispreferred bool, typisdefined, typdelim char, typrelid oid, typsubscript regproc, typelem oid, typarray,
     typinput regproc, typoutput, typreceive, typsend, typmodin, typmodout, typanalyze, typalign char, typstorage,
     typnotnull bool, typbasetype oid, typtypmod int4, typndims, typcollation oid, typdefaultbin pg_node_tree,
     typdefault text, typacl aclitem[]`,
    types,
  ),
  catalogRelation(3501, 'pg_enum', 'oid oid, enumtypid, enumsortorder float4, enumlabel name', enumLabels),
  catalogRelation(
    1255,
    'pg_proc',
    'oid oid, proname name, pronamespace oid, proowner, prokind char, proretset bool',
    routines,
  ),
  catalogRelation(
    2616,
    'pg_opclass',
    'oid oid, opcmethod, opcname name, opcnamespace oid, opcowner, opcfamily, opcintype, opcdefault bool, opckeytype oid',
    operatorClasses,
  ),
  catalogRelation(2601, 'pg_am', 'oid oid, amname name, amhandler regproc, amtype char', () =>
    Object.entries(ACCESS_METHODS).map(([amname, oid]) => ({ oid, amname, amtype: amname === 'btree' ? 'i' : 't' })),
  ),
  catalogRelation(
    3456,
    'pg_collation',
    `oid oid, collname name, collnamespace oid, collowner, collprovider char, collisdeterministic bool, collencoding int4,
     collcollate text, collctype, colllocale, collicurules, collversion`,
    ({ ownerOid }) =>
      Object.entries(COLLATIONS).map(([collname, oid]) => ({
        ...{ oid, collname, collnamespace: PG_CATALOG.oid, collowner: ownerOid },
        ...{ collprovider: 'c', collisdeterministic: true, collencoding: -1, collcollate: 'C', collctype: 'C' },
      })),
  ),
];
