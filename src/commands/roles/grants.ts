// GRANT and REVOKE of privileges within a database.

import type { AccessPriv, GrantStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { requireColumns } from '../../sql/bind/command-names.ts';
import { bodiesOf, namesOf } from '../../sql/bind/command-syntax.ts';
import { addGrant, removeGrant, removeGrantees } from '../../sql/schema/acl.ts';
import type { Grant, Oid, SchemaObject } from '../../sql/schema/objects.ts';
import {
  ALL_PRIVILEGES,
  aclOf,
  actsFor,
  classOf,
  databaseAcl,
  hasPrivilege,
  ownerOf,
  Privilege,
  type PrivilegeClass,
  permissionDenied,
  privilegesIn,
} from '../../sql/schema/privileges.ts';
import { actorOf, OWNER_ROLE, PUBLIC_ROLE } from '../../sql/schema/roles.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { SchemaEdit } from '../ddl/edit.ts';
import { roleAt, roleFor, rolesFor } from '../ddl/role-names.ts';
import { objectsToGrant } from './grant-objects.ts';

/** What one statement does to each list that it names. */
export interface Change {
  readonly isGrant: boolean;
  readonly grantees: readonly Oid[];
  /** WITH GRANT OPTION, or GRANT OPTION FOR. */
  readonly isOption: boolean;
  readonly cascade: boolean;
}

export function* changeOf(edit: SchemaEdit, statement: GrantStmt): Task<Change> {
  const { is_grant: isGrant = false, grant_option: isOption = false, grantor } = statement;
  if (grantor && (yield* roleFor(edit, grantor)) !== edit.frame.actor.oid)
    throw unsupported('a grantor other than the current user');
  const grantees = yield* rolesFor(edit, statement.grantees, true);
  if (isGrant && isOption && grantees.includes(PUBLIC_ROLE))
    throw new SqlError(SqlState.invalidGrantOperation, 'grant options can only be granted to roles');
  return { isGrant, grantees, isOption, cascade: statement.behavior === 'DROP_CASCADE' };
}

/** An item without a name is ALL. */
export function privilegesOf(items: readonly AccessPriv[], allowed: number, noun: string): number {
  return items.reduce((privileges, { priv_name }) => {
    if (priv_name === undefined) return privileges | allowed;
    const name = priv_name === 'temp' ? 'TEMPORARY' : priv_name.toUpperCase();
    if (!Object.hasOwn(Privilege, name))
      throw new SqlError(SqlState.syntaxError, `unrecognized privilege type "${priv_name}"`);
    const bit = Privilege[name as keyof typeof Privilege];
    if (bit & allowed) return privileges | bit;
    throw new SqlError(SqlState.invalidGrantOperation, `invalid privilege type ${name} for ${noun}`);
  }, 0);
}

export function itemsOf({ privileges }: GrantStmt): AccessPriv[] {
  return privileges ? bodiesOf(privileges, 'AccessPriv') : [{}];
}

/** `outer` is the table's list, whose options also hold for a column's. */
export function grantableBy(
  schema: Schema,
  owner: Oid,
  outer: readonly Grant[] = [],
): (acl: readonly Grant[], role: Oid) => number {
  return (acl, role) => privilegesIn(outer.concat(acl), owner, actorOf(schema, role), 'grantable');
}

export function* applyChange(
  acl: readonly Grant[],
  { isGrant, grantees, isOption, cascade }: Change,
  grantor: Oid,
  privileges: number,
  grantable: ReturnType<typeof grantableBy>,
): Task<readonly Grant[]> {
  let list = acl;
  for (const grantee of grantees) {
    if (sliceOver(5 + (list.length >> 2))) yield;
    if (!isGrant) {
      const removed = { grantee, grantor, privileges: isOption ? 0 : privileges, grantable: privileges };
      list = yield* removeGrant(list, removed, cascade, grantable);
      continue;
    }
    if (
      isOption &&
      (privileges & ~grantable(yield* removeGrantees(list, (role) => role === grantee, grantable), grantor)) !== 0
    )
      throw new SqlError(SqlState.invalidGrantOperation, 'grant options cannot be granted back to your own grantor');
    list = addGrant(list, { grantee, grantor, privileges, grantable: isOption ? privileges : 0 });
  }
  if (list.length <= LIMITS.grantsPerObject) return list;
  throw overLimit('the number of grants on one object', list.length, LIMITS.grantsPerObject);
}

/** A list of privileges, with what it takes to judge a change to it. */
interface Subject {
  readonly acl: readonly Grant[];
  /** That of the table, if this is a column's. */
  readonly outer?: readonly Grant[];
  readonly owner: Oid;
  readonly name: string;
  /** Throws if the current role has no privilege on it at all. */
  requireAny(): void;
}

/** The role in whose name the current one grants: the owner, or else the one of its roles that has most of the options. */
function grantorFor(
  { frame: { actor } }: SchemaEdit,
  { acl, outer = [], owner }: Subject,
  wanted: number,
): [Oid, number] {
  if (actsFor(actor, owner)) return [owner, wanted];
  const options = new Map<Oid, number>([[actor.oid, 0]]);
  for (const { grantee, grantable } of outer.concat(acl)) {
    if (actor.roles.has(grantee)) options.set(grantee, (options.get(grantee) ?? 0) | (grantable & wanted));
  }
  const count = (bits: number): number => bits.toString(2).replaceAll('0', '').length;
  return [...options].reduce((best, next) => (count(next[1]) > count(best[1]) ? next : best));
}

/** `isQuiet` is for ALL, and for the columns that a REVOKE on their table reaches. */
function* changed(
  edit: SchemaEdit,
  subject: Subject,
  change: Change,
  wanted: number,
  isQuiet: boolean,
): Task<readonly Grant[]> {
  const [grantor, privileges] = grantorFor(edit, subject, wanted);
  if (privileges === 0) subject.requireAny();
  if (privileges === 0 || (privileges !== wanted && !isQuiet)) {
    const outcome = change.isGrant ? 'were granted' : 'could be revoked';
    edit.frame.notice({
      severity: 'WARNING',
      code: change.isGrant ? SqlState.privilegeNotGranted : SqlState.privilegeNotRevoked,
      message: `${privileges === 0 ? 'no' : 'not all'} privileges ${outcome} for ${subject.name}`,
    });
  }
  return yield* applyChange(
    subject.acl,
    change,
    grantor,
    privileges,
    grantableBy(edit.schema, subject.owner, subject.outer),
  );
}

export function* changePrivileges(edit: SchemaEdit, statement: GrantStmt): Task {
  const objects = yield* objectsToGrant(edit, statement);
  const change = yield* changeOf(edit, statement);
  const items = itemsOf(statement);
  for (const { oid } of objects) {
    const object = edit.schema.find(oid) as SchemaObject;
    const kind = classOf(object) as PrivilegeClass;
    if (kind !== 'table' && items.some(({ cols }) => cols))
      throw new SqlError(SqlState.invalidGrantOperation, 'column privileges are only valid for relations');
    // GRANT ON TABLE may name a sequence, which takes those of the privileges that it has.
    const allowed =
      ALL_PRIVILEGES[kind] | (kind === 'sequence' && statement.objtype === 'OBJECT_TABLE' ? ALL_PRIVILEGES.table : 0);
    const wanted =
      privilegesOf(
        items.filter(({ cols }) => !cols),
        allowed,
        kind === 'table' ? 'relation' : kind,
      ) & ALL_PRIVILEGES[kind];
    const subject = {
      acl: aclOf(edit.schema, object),
      owner: ownerOf(edit.schema, object),
      name: `"${object.name}"`,
      requireAny(): void {
        if (!hasPrivilege(edit.frame, object, ALL_PRIVILEGES[kind])) throw permissionDenied(object);
      },
    };
    const acl = wanted === 0 ? object.acl : yield* changed(edit, subject, change, wanted, !statement.privileges);
    const columnAcls =
      kind === 'table'
        ? yield* changeColumns(edit, object, { ...subject, acl: acl ?? subject.acl }, change, items, wanted)
        : undefined;
    edit.ownership.waive(object);
    edit.put({ ...object, acl, columnAcls });
    if (sliceOver(20)) yield;
  }
}

function* changeColumns(
  edit: SchemaEdit,
  relation: SchemaObject,
  table: Subject,
  change: Change,
  items: readonly AccessPriv[],
  ofTable: number,
): Task<SchemaObject['columnAcls']> {
  if (relation.kind !== 'table' && relation.kind !== 'view') return undefined;
  const acls = { ...relation.columnAcls };
  const wanted = new Map<number, number>();
  const revoked = change.isGrant ? 0 : ofTable & ALL_PRIVILEGES.column;
  if (revoked !== 0) for (const position of Object.keys(acls)) wanted.set(Number(position), revoked);
  for (const item of items) {
    const privileges = item.cols ? privilegesOf([item], ALL_PRIVILEGES.column, 'column') : 0;
    for (const name of namesOf(item.cols)) {
      const [position] = requireColumns(relation, [name], ` of relation "${relation.name}"`);
      wanted.set(position, (wanted.get(position) ?? 0) | privileges);
      if (sliceOver(relation.columns.length >> 3)) yield;
    }
  }
  for (const [position, privileges] of wanted) {
    const own = acls[position] ?? [];
    const requireAny = (): void => {
      if (privilegesIn(own, table.owner, edit.frame.actor, 'privileges') === 0) table.requireAny();
    };
    const name = `column "${relation.columns[position].name}" of relation ${table.name}`;
    const acl = yield* changed(
      edit,
      { acl: own, outer: table.acl, owner: table.owner, name, requireAny },
      change,
      privileges,
      true,
    );
    if (acl.length > 0) acls[position] = acl;
    else delete acls[position];
    if (sliceOver(10)) yield;
  }
  return Object.keys(acls).length > 0 ? acls : undefined;
}

/** For the current database. Who may enter it is not decided here. */
export function* changeDatabasePrivileges(edit: SchemaEdit, statement: GrantStmt): Task {
  const change = yield* changeOf(edit, statement);
  const wanted = privilegesOf(itemsOf(statement), ALL_PRIVILEGES.database, 'database');
  const name = `"${edit.frame.databaseName}"`;
  const subject = { acl: databaseAcl(edit.schema), owner: OWNER_ROLE, name, requireAny(): void {} };
  edit.put({ ...roleAt(edit, OWNER_ROLE), acl: yield* changed(edit, subject, change, wanted, !statement.privileges) });
}
