// What an address of pg_depend stands for, as `pg_describe_object` and `pg_identify_object` say it.

import { sliceOver, type Task } from '../../base/task.ts';
import type { ObjectIdentity } from '../../sql/functions/object-information.ts';
import { asRelation } from '../../sql/schema/declared-types.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import { isRelation, nounOf, type Oid, type Relation, type SchemaObject } from '../../sql/schema/objects.ts';
import { inputTypesOf } from '../../sql/schema/routines.ts';
import { builtinTypeByOid } from '../../sql/types/registry/builtin.ts';
import { CLASS_OIDS, classOf } from './classes.ts';
import { constraintAt } from './constraints.ts';
import { formatType, fullName, shortestName } from './names.ts';
import { attributesOf } from './pg-attribute.ts';
import { PART_OWNER } from './pg-depend.ts';
import type { CatalogReader } from './reader.ts';
import { partOid } from './relation.ts';
import { findObjects } from './rows.ts';

function ofRelation(
  catalog: CatalogReader,
  relation: Relation,
  number = 0,
  noun = nounOf(relation),
): ObjectIdentity | undefined {
  const whole = {
    type: noun,
    schema: quoteName(catalog.namespace(relation.namespace).name),
    name: quoteName(relation.name),
    identity: fullName(catalog, relation),
    description: `${noun} ${shortestName(catalog, catalog.schema.declarationNamed(relation.namespace, relation.name) ?? relation)}`,
  };
  if (number === 0) return whole;
  const name = attributesOf(relation, catalog.schema).find((attribute) => attribute.number === number)?.column.name;
  if (name === undefined) return undefined;
  const identity = `${whole.identity}.${quoteName(name)}`;
  return { ...whole, type: `${whole.type} column`, identity, description: `column ${name} of ${whole.description}` };
}

/** For a constraint, rule, trigger or policy. */
function onRelation(catalog: CatalogReader, type: string, name: string, relation: Relation): ObjectIdentity {
  const { identity, description } = ofRelation(catalog, relation) as ObjectIdentity;
  return {
    type,
    identity: `${quoteName(name)} on ${identity}`,
    description: `${type.split(' ').at(-1)} ${name} on ${description}`,
  };
}

function qualifiedType(catalog: CatalogReader, oid: Oid): string {
  const type = catalog.schema.type(oid);
  const declared = catalog.schema.declarationOf(oid);
  if (declared) return fullName(catalog, declared) + (type.element ? '[]' : '');
  const { name, sqlName } = type.element ?? type;
  return name === sqlName && name !== 'numeric' && name !== 'interval' ? `pg_catalog.${type.sqlName}` : type.sqlName;
}

function ofType(catalog: CatalogReader, oid: Oid): ObjectIdentity | undefined {
  const type = catalog.schema.findType(oid);
  if (!type) return undefined;
  const namespace = builtinTypeByOid(oid) ? undefined : catalog.schema.declarationOf(oid)?.namespace;
  const schema = namespace ? quoteName(catalog.namespace(namespace).name) : 'pg_catalog';
  const description = `type ${formatType(catalog, oid, null)}`;
  return { type: 'type', schema, name: quoteName(type.name), identity: qualifiedType(catalog, oid), description };
}

function ofObject(catalog: CatalogReader, object: SchemaObject, number: number): ObjectIdentity | undefined {
  if (isRelation(object)) return ofRelation(catalog, object, number);
  if (object.kind === 'trigger')
    return onRelation(catalog, 'trigger', object.name, catalog.find(object.relation) as Relation);
  if (object.kind === 'policy') return onRelation(catalog, 'policy', object.name, catalog.table(object.table));
  if (object.kind === 'routine') {
    const schema = quoteName(catalog.namespace(object.namespace).name);
    const identity = `${schema}.${quoteName(object.name)}(${inputTypesOf(object).map((oid) => qualifiedType(catalog, oid))})`;
    return {
      type: object.form,
      schema,
      identity,
      description: `function ${catalog.nameOf('regprocedure', object.oid)}`,
    };
  }
  const type = object.kind === 'namespace' ? 'schema' : object.kind;
  return {
    type,
    name: quoteName(object.name),
    identity: quoteName(object.name),
    description: `${type} ${object.name}`,
  };
}

/** For a default, a view's rule, a domain's constraint or a composite type's relation. */
function ofPart(
  catalog: CatalogReader,
  owner: SchemaObject,
  classOid: Oid,
  oid: Oid,
  column: number,
): ObjectIdentity | undefined {
  if (owner.kind === 'type') {
    const schema = quoteName(catalog.namespace(owner.namespace).name);
    const identity = fullName(catalog, owner);
    if (classOid === CLASS_OIDS.relation && owner.form === 'composite')
      return ofRelation(catalog, asRelation(owner), column, 'composite type');
    const found = owner.form === 'domain' && [...owner.checks, owner.notNull].find((one) => one?.oid === oid);
    if (!found) return undefined;
    return {
      type: 'domain constraint',
      schema,
      identity: `${quoteName(found.name)} on ${identity}`,
      description: `constraint ${found.name}`,
    };
  }
  if (!isRelation(owner)) return undefined;
  if (classOid === CLASS_OIDS.rule) return onRelation(catalog, 'rule', '_RETURN', owner);
  const attribute = attributesOf(owner, catalog.schema).find(({ number }) => partOid(owner.oid, number) === oid);
  const target = classOid === CLASS_OIDS.default && attribute && ofRelation(catalog, owner, attribute.number);
  if (!target) return undefined;
  return {
    type: 'default value',
    identity: `for ${target.identity}`,
    description: `default value for ${target.description}`,
  };
}

export function* identify(
  catalog: CatalogReader,
  classOid: Oid,
  oid: Oid,
  number: number,
): Task<ObjectIdentity | undefined> {
  if (sliceOver(50)) yield;
  if (classOid === CLASS_OIDS.type) return ofType(catalog, oid);
  const object = catalog.find(oid);
  if (object && classOf(object) === classOid) return ofObject(catalog, object, number);
  const constraint = classOid === CLASS_OIDS.constraint ? yield* constraintAt(catalog, oid) : undefined;
  if (constraint && constraint.table.kind === 'table') {
    const schema = quoteName(catalog.namespace(constraint.table.namespace).name);
    return { ...onRelation(catalog, 'table constraint', constraint.name, constraint.table), schema };
  }
  const [owner] =
    (yield* findObjects(catalog, ['table', 'view', 'type'], PART_OWNER, { column: 'objid', values: [oid] })) ?? [];
  return owner && ofPart(catalog, owner, classOid, oid, number);
}
