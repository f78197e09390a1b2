// OWNER TO.

import type { Node, RoleSpec } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { asKind, requireRelation, requireType, resolveNamespace } from '../../sql/bind/command-names.ts';
import { bodyOf, dottedName, rangeOf, wordsOf } from '../../sql/bind/command-syntax.ts';
import { requireRoutine, routineWord } from '../../sql/bind/routine-names.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { replaceRole } from '../../sql/schema/acl.ts';
import type { Grant, Oid, SchemaObject } from '../../sql/schema/objects.ts';
import {
  explicitAclOf,
  ownerOf,
  Privilege,
  requireDatabasePrivilege,
  requirePrivilege,
} from '../../sql/schema/privileges.ts';
import { actorOf, mayBecome, missingRole, OWNER_ROLE } from '../../sql/schema/roles.ts';
import { requireOwnCollation } from './collations.ts';
import type { SchemaEdit } from './edit.ts';
import { lookUpRole, roleFor, writtenRole } from './role-names.ts';
import { sequencesOwnedBy } from './sequences.ts';
import { requireStatistics } from './statistics.ts';
import { requireOwnSearchObject, searchKindOf } from './text-search.ts';

/**
 * The role that the current one may give things to. A dump turns `check_function_bodies` off to load what refers to
 * things that are not there. An owner who is not there is then passed over too, which gives undefined.
 */
export function* newOwnerFor(edit: SchemaEdit, spec: RoleSpec): Task<Oid | undefined> {
  const { frame, schema } = edit;
  const { actor } = frame;
  const { role, user } = yield* lookUpRole(frame, spec);
  const name = writtenRole(frame, spec);
  const isOutOfReach = user?.isAdministrator && role?.oid !== OWNER_ROLE && !actor.isSuperuser;
  if (role || user) {
    const oid = isOutOfReach ? undefined : yield* roleFor(edit, spec);
    if (oid !== undefined && (actor.ownsDatabase || mayBecome(schema, frame.actor, oid))) return oid;
  }
  const error = role || user ? cannotBecome(name) : missingRole(name);
  if (!actor.ownsDatabase && !actor.isSuperuser) throw error;
  if (frame.getSetting('check_function_bodies') === 'on') throw error;
  frame.notice({ severity: 'WARNING', code: SqlState.warning, message: `${error.message}, so the owner stays` });
  return undefined;
}

function cannotBecome(name: string): SqlError {
  return new SqlError(SqlState.insufficientPrivilege, `must be able to SET ROLE "${name}"`);
}

export function* changeOwner(edit: SchemaEdit, object: SchemaObject, spec: RoleSpec = {}): Task {
  const { schema, frame } = edit;
  edit.ownership.require(object);
  const owner = yield* newOwnerFor(edit, spec);
  if (owner === undefined || owner === ownerOf(schema, object)) return;
  if (object.kind === 'index') {
    const message = `cannot change owner of index "${object.name}"`;
    const hint = "Change the ownership of the index's table instead.";
    frame.notice({ severity: 'WARNING', code: SqlState.wrongObjectType, message, hint });
    return;
  }
  if (object.kind === 'sequence' && object.ownedBy) {
    throw new SqlError(SqlState.featureNotSupported, `cannot change owner of sequence "${object.name}"`, {
      detail: `Sequence "${object.name}" is linked to table "${schema.get('table', object.ownedBy.table).name}".`,
    });
  }
  requireCreation(edit, object, owner);
  setOwner(edit, schema.find(object.oid) as SchemaObject, owner);
}

/** The change must come to nothing that dropping the object and making it again could not. */
function requireCreation({ schema, frame }: SchemaEdit, object: SchemaObject, owner: Oid): void {
  if (frame.actor.isSuperuser || frame.actor.ownsDatabase) return;
  const namespace = 'namespace' in object ? schema.find(object.namespace) : undefined;
  if (namespace) requirePrivilege({ schema, actor: actorOf(schema, owner) }, namespace, Privilege.CREATE);
  else requireDatabasePrivilege(frame, frame.databaseName, Privilege.CREATE);
}

/** The new owner takes the old one's place in every grant, and gets a table's sequences and a range type's constructors. */
export function setOwner(edit: SchemaEdit, object: SchemaObject, owner: Oid): void {
  const old = ownerOf(edit.schema, object);
  const follow = (acl: readonly Grant[] | undefined): readonly Grant[] | undefined =>
    acl && replaceRole(acl, old, owner);
  const columns = Object.entries(object.columnAcls ?? {}).map(([position, acl]) => [position, follow(acl)]);
  edit.ownership.waive(object);
  edit.put({
    ...object,
    owner,
    acl: follow(explicitAclOf(object)),
    columnAcls: object.columnAcls && Object.fromEntries(columns),
  });
  const parts = object.kind === 'type' ? edit.schema.dependentsOn(object.oid) : [];
  for (const part of parts) if ('partOf' in part && part.partOf === object.oid) setOwner(edit, part, owner);
  if (object.kind === 'table')
    for (const sequence of sequencesOwnedBy(edit.schema, object)) setOwner(edit, sequence, owner);
}

/** As GRANT and OWNER TO name it. */
export function objectNamed(names: NameEnvironment, type: string, node: Node | undefined): SchemaObject {
  const word = routineWord(type);
  if (word) return requireRoutine(bodyOf(node, 'ObjectWithArgs') ?? {}, word, names);
  if (type === 'OBJECT_COLLATION') return requireOwnCollation(names, node);
  if (type === 'OBJECT_STATISTIC_EXT') return requireStatistics(names, node);
  const searchKind = searchKindOf(type);
  if (searchKind) return requireOwnSearchObject(names, searchKind, dottedName(node));
  if (type === 'OBJECT_SCHEMA') return resolveNamespace(names, dottedName(node)[0]);
  if (type === 'OBJECT_TYPE' || type === 'OBJECT_DOMAIN') {
    const found = requireType(names, rangeOf(dottedName(node)));
    if (type === 'OBJECT_TYPE' || found.form === 'domain') return found;
    throw new SqlError(SqlState.wrongObjectType, `"${found.name}" is not a domain`);
  }
  if (type !== 'OBJECT_TABLE' && type !== 'OBJECT_SEQUENCE')
    throw unsupported(`owners and privileges of a ${wordsOf(type).toLowerCase()}`);
  const relation = requireRelation(names, bodyOf(node, 'RangeVar'));
  if (relation.kind === 'index') throw new SqlError(SqlState.wrongObjectType, `"${relation.name}" is an index`);
  return type === 'OBJECT_SEQUENCE' ? asKind(relation, 'sequence') : relation;
}
