// What depends on what. The schema's edges become PostgreSQL's, in which defaults, constraints, row types and the
// queries of views are objects of their own. pg_dump and `stint dump` order their output by these rows.

import { referencedIndex } from '../../executor/schema/indexes.ts';
import { declaresType, typeOidOf } from '../../sql/schema/declared-types.ts';
import { type Edge, edgesOf, positionsIn } from '../../sql/schema/edges.ts';
import {
  attributeNumbers,
  type Column,
  type Index,
  isRelation,
  type Oid,
  queryOf,
  type SchemaObject,
  type Table,
} from '../../sql/schema/objects.ts';
import { familyOf } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Use } from '../../sql/schema/tree.ts';
import { CLASS_OIDS, classOf, DESCRIBED_KINDS } from './classes.ts';
import { CONSTRAINT_OID, type Constraint, constraintRows, keyOnConstraints } from './constraints.ts';
import { classMemberships } from './pg-opclass.ts';
import { templateMemberships } from './pg-text-search.ts';
import { triggerCopyDependencies } from './pg-trigger.ts';

import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entries, type Entry, partOid } from './relation.ts';
import { type Key, keyOn, OID, objectRows } from './rows.ts';

/** An object or one of its columns, as `classid`, `objid` and `objsubid` give it. */
export type Address = readonly [classOid: Oid, oid: Oid, column: number];

function dependency(
  [classid, objid, objsubid]: Address,
  [refclassid, refobjid, refobjsubid]: Address,
  deptype: string,
): Entry {
  return { classid, objid, objsubid, refclassid, refobjid, refobjsubid, deptype };
}

const numberings = new WeakMap<Table, number[]>();

function numberAt(object: SchemaObject, position: number): number {
  if (object.kind !== 'table') return position + 1;
  if (!numberings.has(object)) numberings.set(object, attributeNumbers(object));
  return (numberings.get(object) as number[])[position];
}

function addressOf(object: SchemaObject, position?: number): Address {
  if (position === undefined) return [classOf(object), object.oid, 0];
  return [CLASS_OIDS.relation, 'classOid' in object ? object.classOid : object.oid, numberAt(object, position)];
}

/** An oid that is no object's own is that of a row type or an array. */
function addressOfUse({ object: oid, position }: Use, schema: Schema): Address {
  const object = schema.find(oid);
  return object ? addressOf(object, position) : [CLASS_OIDS.type, oid, 0];
}

export function ruleOid(view: SchemaObject): Oid {
  return partOid(view.oid, 0);
}

/** A need of some of a relation's columns says all that a need of the relation does. */
function narrowest<Need extends Use>(uses: readonly Need[]): Need[] {
  const withColumns = new Set(uses.flatMap(({ object, position }) => (position === undefined ? [] : object)));
  const distinct = new Map(uses.map((use) => [`${use.object} ${use.position}`, use]));
  return [...distinct.values()].filter(({ object, position }) => position !== undefined || !withColumns.has(object));
}

function* ofIndex(index: Index, schema: Schema): Iterable<Entry> {
  const self = addressOf(index);
  const edges = edgesOf(index).filter(({ object }) => object !== index.parent);
  const isPlain = index.parts.some((part) => 'column' in part);
  if (index.constraintOid) yield dependency(self, [CLASS_OIDS.constraint, index.constraintOid, 0], 'i');
  else if (!isPlain && positionsIn(index.parts).length > 0)
    yield dependency(self, addressOfUse({ object: index.table }, schema), 'a');
  for (const edge of index.constraintOid ? [] : narrowest(edges))
    yield dependency(self, addressOfUse(edge, schema), edge.automatic ? 'a' : 'n');
  if (!index.parent) return;
  yield dependency(self, addressOfUse({ object: index.parent }, schema), 'P');
  yield dependency(self, addressOfUse({ object: index.table }, schema), 'S');
}

function policyEdges(policy: SchemaObject): Edge[] {
  const [table, ...needs] = edgesOf(policy);
  return [table, ...narrowest(needs)];
}

function typeOfEdge(object: SchemaObject, { automatic, object: needed, position }: Edge, schema: Schema): string {
  if (!automatic) return 'n';
  if ('extension' in object) return 'e';
  if ('partOf' in object) return 'i';
  const isIdentity = object.kind === 'sequence' && schema.get('table', needed).columns[position ?? 0].identity;
  return isIdentity ? 'i' : 'a';
}

function* ofObject(object: SchemaObject, { schema }: CatalogReader): Iterable<Entry> {
  if (object.kind === 'index') return yield* ofIndex(object, schema);
  const ofQuery = new Set(queryOf(object)?.uses.map((use) => use.object));
  const columnTypes = object.kind === 'view' ? object.columns.map(({ type }) => type) : [];
  for (const [position, type] of columnTypes.entries())
    if (schema.declarationOf(type)) yield dependency(addressOf(object, position), [CLASS_OIDS.type, type, 0], 'n');
  for (const type of columnTypes) ofQuery.add(type);
  for (const edge of object.kind === 'policy' ? policyEdges(object) : edgesOf(object)) {
    const { from } = edge;
    const isOfExpression =
      from.kind === 'column' && object.kind === 'table' && edge.object !== object.columns[from.position].type;
    if (from.kind === 'default' || from.kind === 'constraint' || isOfExpression) continue;
    if (from.kind === 'object' && ofQuery.has(edge.object) && edge.object !== (object as Table).namespace) continue;
    const self = addressOf(object, from.kind === 'column' ? from.position : undefined);
    yield dependency(self, addressOfUse(edge, schema), typeOfEdge(object, edge, schema));
  }
}

/** The parts of an object that have oids of their own, other than a table's constraints. */
function* ofParts(object: SchemaObject, { schema }: CatalogReader): Iterable<Entry> {
  const self = addressOf(object);
  if (declaresType(object)) {
    const type: Address = [CLASS_OIDS.type, typeOidOf(object), 0];
    yield dependency([CLASS_OIDS.type, object.arrayOid as Oid, 0], type, 'i');
    if (isRelation(object)) yield dependency(type, self, 'i');
    if ('classOid' in object) yield dependency([CLASS_OIDS.relation, object.classOid, 0], type, 'i');
  }
  const query = queryOf(object);
  if (query) {
    const rule: Address = [CLASS_OIDS.rule, ruleOid(object), 0];
    yield dependency(rule, self, 'i');
    for (const use of narrowest(query.uses)) yield dependency(rule, addressOfUse(use, schema), 'n');
  }
  if (object.kind === 'type' && object.form === 'domain') {
    for (const { oid } of [...object.checks, ...(object.notNull ? [object.notNull] : [])])
      yield dependency([CLASS_OIDS.constraint, oid, 0], self, 'a');
    for (const { oid, expression } of object.checks)
      for (const use of expression.uses)
        yield dependency([CLASS_OIDS.constraint, oid, 0], addressOfUse(use, schema), 'n');
  }
  for (const [position, column] of (object.kind === 'table' || object.kind === 'view'
    ? (object.columns as readonly Column[])
    : []
  ).entries()) {
    const source = column.default ?? column.generated;
    if (!source || column.hidden) continue;
    const value: Address = [CLASS_OIDS.default, partOid(object.oid, numberAt(object, position)), 0];
    yield dependency(value, addressOf(object, position), column.generated ? 'i' : 'a');
    for (const read of source.columns) yield dependency(value, addressOf(object, read), 'n');
    for (const use of source.uses) yield dependency(value, addressOfUse(use, schema), 'n');
  }
}

function* ofConstraint(
  { oid, table, columns, inherits, index, check, foreignKey }: Constraint,
  { schema }: CatalogReader,
): Entries {
  const self: Address = [CLASS_OIDS.constraint, oid, 0];
  const positions = [...columns, ...(index?.included ?? [])];
  for (const position of positions.length > 0 ? positions : [undefined])
    yield dependency(self, addressOf(table, position), 'a');
  for (const position of check ? columns : []) yield dependency(self, addressOf(table, position), 'n');
  for (const use of check?.expression.uses ?? []) yield dependency(self, addressOfUse(use, schema), 'n');
  if (inherits && (index ?? foreignKey)) {
    yield dependency(self, [CLASS_OIDS.constraint, inherits, 0], 'P');
    yield dependency(self, addressOf(table), 'S');
  }
  if (!foreignKey) return;
  for (const position of foreignKey.parentColumns)
    yield dependency(self, addressOfUse({ object: foreignKey.parent, position }, schema), 'n');
  const referenced = referencedIndex(foreignKey, schema);
  if (referenced) yield dependency(self, addressOf(referenced), 'n');
}

/** The objects that may have a row whose `refobjid` is this. */
const NEEDED: Key = {
  find(oid, { schema }) {
    const needed = schema.find(oid as Oid) ?? schema.declarationOf(oid as Oid);
    if (!needed) return [];
    const oids = new Set([oid as Oid, needed.kind === 'index' ? needed.table : needed.oid]);
    const dependents = [...oids].flatMap((one) => schema.dependentsOn(one));
    return [needed, ...(needed.kind === 'index' ? [schema.find(needed.table)] : []), ...dependents].flatMap((object) =>
      object?.kind === 'table' && object.foreignKeys.length + object.checks.length > 0
        ? familyOf(schema, object)
        : object,
    );
  },
};

/** A composite type's columns and an index's constraint have oids that the schema does not know as objects. */
const NEEDED_BY_OBJECT: Key = {
  ...NEEDED,
  ...keyOn((object: SchemaObject) => (object.kind === 'index' ? object.constraintOid : undefined)),
};
const DEPENDENT: Key = {
  ...OID,
  ...keyOn((object: SchemaObject) => ('classOid' in object ? object.classOid : undefined)),
};

export const PART_OWNER: Key = {
  *valuesOf(object, catalog) {
    for (const { objid } of ofParts(object, catalog)) yield objid as Oid;
  },
};

/** What is built in needs nothing. */
function ownOnly(describe: typeof ofObject): typeof ofObject {
  return (object, catalog) => (catalog.schema.find(object.oid) === object ? describe(object, catalog) : []);
}

export const pgDepend = catalogRelation(
  2608,
  'pg_depend',
  'classid oid, objid, objsubid int4, refclassid oid, refobjid, refobjsubid int4, deptype char',
  objectRows(DESCRIBED_KINDS, ownOnly(ofObject), { objid: DEPENDENT, refobjid: NEEDED_BY_OBJECT }),
  objectRows(['table', 'view', 'type'], ownOnly(ofParts), { objid: PART_OWNER, refobjid: NEEDED }),
  triggerCopyDependencies,
  classMemberships,
  templateMemberships,
  constraintRows(ofConstraint, {
    objid: CONSTRAINT_OID,
    refobjid: { ...NEEDED, ...keyOnConstraints(({ inherits }) => inherits ?? null) },
  }),
);

function describeRule(view: SchemaObject, { schema }: CatalogReader): Entry[] {
  if (!queryOf(view) || !schema.find(view.oid)) return [];
  const rule = {
    oid: ruleOid(view),
    rulename: '_RETURN',
    ev_class: view.oid,
    ev_type: '1',
    ev_enabled: 'O',
    is_instead: true,
  };
  return [{ ...rule, ev_qual: '{}', ev_action: '{}' }];
}

/** A view's query is its only rule. */
export const pgRewrite = catalogRelation(
  CLASS_OIDS.rule,
  'pg_rewrite',
  'oid oid, rulename name, ev_class oid, ev_type char, ev_enabled, is_instead bool, ev_qual pg_node_tree, ev_action',
  objectRows(['view', 'table'], describeRule, { ev_class: OID, oid: keyOn((view) => queryOf(view) && ruleOid(view)) }),
);
