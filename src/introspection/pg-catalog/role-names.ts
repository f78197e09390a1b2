// The roles that one statement can name: the database's, and the users of the cluster that its reader may know of.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend, type Task } from '../../base/task.ts';
import type { DatabaseRecord } from '../../catalog/databases.ts';
import type { UserSummary } from '../../catalog/users.ts';
import type { RoleAccess, Wanted } from '../../sql/functions/privileges.ts';
import type { Grant, Oid, SchemaObject } from '../../sql/schema/objects.ts';
import { databaseAcl, explicitAclOf, ownerOf, Privilege, privilegesIn } from '../../sql/schema/privileges.ts';
import {
  type Actor,
  actorOf,
  findRole,
  missingRole,
  NO_ROLE,
  OWNER_ROLE,
  PUBLIC_ROLE,
  roleByName,
  roleNameOf,
} from '../../sql/schema/roles.ts';
import { writeAclItem } from '../../sql/types/aclitem.ts';
import { actorOfUser, roleOfUser } from '../../tenant/actors.ts';
import type { Backend } from '../../tenant/backend.ts';
import { findUser, visibleDatabases, visibleGrants, visibleUsers } from '../sys/gather.ts';
import type { CatalogFrame } from './reader.ts';
import { derivedOid } from './relation.ts';

type Users = ReadonlyMap<Oid, UserSummary>;

/** The users that each session has last listed. Their names are needed again when its rows are written out. */
const lastListed = new WeakMap<Backend, Users>();

export class RoleNames implements RoleAccess {
  private listed: Users | undefined = undefined;
  private databases: readonly DatabaseRecord[] | undefined = undefined;
  private readonly found = new Map<string, UserSummary | undefined>();

  constructor(private readonly frame: CatalogFrame) {}

  private get record(): DatabaseRecord {
    return this.frame.backend.database.record;
  }

  private get known(): Users | undefined {
    return this.listed ?? (this.frame.confinement ? undefined : lastListed.get(this.frame.backend));
  }

  /** A user to whom nothing in the database refers has an oid that comes from their name. */
  oidOfUser({ id, name }: { readonly id: string; readonly name: string }): Oid {
    return roleOfUser(this.frame.schema, this.record, id) ?? derivedOid(name);
  }

  /** The users that the reader may see, with those who may enter the reader's databases. */
  *users(): Task<Users> {
    if (this.listed) return this.listed;
    const { frame } = this;
    const seesAll = frame.backend.login.isAdministrator && !frame.confinement;
    const holders = seesAll ? [] : (yield* visibleGrants(frame)).map(({ user }) => user);
    const users = [...holders, ...(yield* visibleUsers(frame))];
    spend(5 * users.length);
    this.listed = new Map(users.map((user) => [this.oidOfUser(user), user]));
    if (!frame.confinement) lastListed.set(frame.backend, this.listed);
    return this.listed;
  }

  /** Of the roles that can be named without asking the node. */
  nameOf(oid: Oid, withListed = true): string | undefined {
    const { schema, userName, sessionUserName } = this.frame;
    if (oid === NO_ROLE) return userName;
    const name = roleNameOf(schema, this.record.owner, oid) ?? (withListed ? this.known?.get(oid)?.name : undefined);
    return name ?? [userName, sessionUserName].find((own) => derivedOid(own) === oid);
  }

  oidOf(name: string, withListed = true): Oid | undefined {
    const role = roleByName(this.frame.schema, this.record.owner, name);
    return role?.oid ?? (this.nameOf(derivedOid(name), withListed) === name ? derivedOid(name) : undefined);
  }

  *nameFor(oid: Oid): Task<string | undefined> {
    return this.nameOf(oid) ?? (yield* this.users()).get(oid)?.name;
  }

  *oidFor(name: string): Task<Oid> {
    const oid = this.oidOf(name);
    const user = oid === undefined ? yield* this.userNamed(name) : undefined;
    if (oid === undefined && !user) throw missingRole(name);
    return oid ?? this.oidOfUser(user as UserSummary);
  }

  oidInList(name: string): Oid {
    return name === '' ? PUBLIC_ROLE : (this.oidOf(name) ?? derivedOid(name));
  }

  *actorFor(given: string | Oid): Task<Actor> {
    const { schema, userName, actor } = this.frame;
    if (given === userName) return actor;
    if (given === 'public') return actorOf(schema, PUBLIC_ROLE);
    const oid = typeof given === 'string' ? yield* this.oidFor(given) : given;
    const role = findRole(schema, oid);
    if (role && oid !== OWNER_ROLE && role.userId === undefined) return actorOf(schema, oid);
    const name = typeof given === 'string' ? given : yield* this.nameFor(oid);
    const user = name === undefined ? undefined : yield* this.userNamed(name);
    return user ? actorOfUser(schema, this.record, user.id, user.isAdministrator) : actorOf(schema, oid);
  }

  private *userNamed(name: string): Task<UserSummary | undefined> {
    if (this.found.has(name)) return this.found.get(name);
    const user = yield* findUser(this.frame, name);
    if (user) this.found.set(name, user);
    return user;
  }

  aclText(acl: readonly Grant[]): string[] {
    const nameOf = (oid: Oid): string => (oid === PUBLIC_ROLE ? '' : (this.nameOf(oid) ?? String(oid)));
    spend(10 * acl.length);
    return acl.map((grant) =>
      writeAclItem({ ...grant, grantee: nameOf(grant.grantee), grantor: nameOf(grant.grantor) }),
    );
  }

  /** The cell for a list that may be absent. */
  cell(acl: readonly Grant[] | undefined): (() => string[]) | undefined {
    return acl && (() => this.aclText(acl));
  }

  aclCell(object: SchemaObject): (() => string[]) | undefined {
    return this.cell(explicitAclOf(object));
  }

  ownerName(object: SchemaObject): string | undefined {
    return this.nameOf(ownerOf(this.frame.schema, object));
  }

  *hasDatabasePrivilege(actor: Actor, database: string | Oid, wanted: Wanted): Task<boolean | null> {
    const isMeant = ({ id, name }: DatabaseRecord): boolean => name === database || derivedOid(id) === database;
    if (!isMeant(this.record)) this.databases ??= yield* visibleDatabases(this.frame);
    spend(this.databases?.length ?? 0);
    const record = isMeant(this.record) ? this.record : this.databases?.find(isMeant);
    if (!record && typeof database === 'string')
      throw new SqlError(SqlState.invalidCatalogName, `database "${database}" does not exist`);
    if (!record) return null;
    const { userId = '' } = actor;
    const isHere = record === this.record;
    if (actor.isSuperuser || userId === record.ownerId || (isHere && actor.oid === OWNER_ROLE)) return true;
    if (record.granteeIds?.includes(userId) && wanted.privileges !== 0) return true;
    if (record.entrantIds?.includes(userId) && wanted.privileges & Privilege.CONNECT) return true;
    const acl = isHere ? databaseAcl(this.frame.schema) : [];
    // No role's privilege lets a user in.
    const usable = userId === '' ? ~0 : ~Privilege.CONNECT;
    const held = (which: keyof Wanted): number => privilegesIn(acl, OWNER_ROLE, actor, which) & wanted[which] & usable;
    return isHere && (held('privileges') | held('grantable')) !== 0;
  }
}
