// The rules of access: who may use a database, and what each change of users, owners and grants comes to.
// 1. Rights are checked against the catalog as it is when the change is made, not as it was at login.
// 2. Nobody can take away their own login or SUPERUSER, so there is always an administrator.
// 3. To anyone but an administrator, a database that they may not use looks the same as one that does not exist.

import { v4 as uuid } from 'uuid';
import { SqlError, SqlState, unsupported } from '../base/errors.ts';
import type { CatalogEdit, ClusterCatalog, UserRecord } from './contract.ts';
import { type DatabaseRecord, SYSTEM_DATABASE, SYSTEM_DATABASE_ALIAS } from './databases.ts';
import { type DefaultsChange, decideDefaults, mayChangeDefaults, withoutDefaultsOf } from './defaults.ts';
import { addToken, dropToken, type TokenChange } from './tokens.ts';
import type { AccessChange, UserAttributes } from './users.ts';
import { parseVerifier } from './verifier.ts';

const FORMER_VERIFIERS = 3;

type Change<Kind> = AccessChange & { kind: Kind };

export function mayUse(user: UserRecord, database: DatabaseRecord): boolean {
  if (user.token && user.token.databaseId !== database.id) return false;
  return user.isAdministrator || isHeldBy(database, user.id);
}

export function hasEveryRight(user: Pick<UserRecord, 'id' | 'isAdministrator'>, database: DatabaseRecord): boolean {
  return user.isAdministrator || database.ownerId === user.id || (database.granteeIds?.includes(user.id) ?? false);
}

/** Owning `system` gives no right: the first administrator does, and may be demoted or dropped. */
function isHeldBy({ name, ownerId, granteeIds, entrantIds }: DatabaseRecord, userId: string): boolean {
  return (
    name !== SYSTEM_DATABASE && (ownerId === userId || !!granteeIds?.includes(userId) || !!entrantIds?.includes(userId))
  );
}

export function denied(message: string, hint?: string): SqlError {
  return new SqlError(SqlState.insufficientPrivilege, `permission denied${message}`, { hint });
}

export function asAdministrator(user: UserRecord): UserRecord {
  if (user.isAdministrator) return user;
  throw denied(`: user "${user.name}" is not an administrator`);
}

export function databaseFor(catalog: ClusterCatalog, user: UserRecord, name: string): DatabaseRecord {
  const database = catalog.database(name === SYSTEM_DATABASE_ALIAS ? SYSTEM_DATABASE : name);
  if (database && mayUse(user, database)) return database;
  if (user.isAdministrator) throw new SqlError(SqlState.invalidCatalogName, `database "${name}" does not exist`);
  throw denied(` for database "${name}"`, 'Name a database that you own or have been granted.');
}

/** In `change`, a password has already been replaced by its verifier. */
export function decideAccess(catalog: ClusterCatalog, actor: UserRecord, change: AccessChange): CatalogEdit {
  if (actor.token) throw denied(': a token cannot change users, rights, tokens or stored settings');
  if (change.kind === 'create token' || change.kind === 'drop token') return decideToken(catalog, actor, change);
  if (change.kind === 'grant' || change.kind === 'revoke') return decideGrant(catalog, actor, change);
  if (change.kind === 'alter user') return alterUser(catalog, actor, change);
  if (change.kind === 'set default') return setDefault(catalog, actor, change);
  if (!actor.isAdministrator) throw denied(`: only an administrator can ${change.kind}`);
  switch (change.kind) {
    case 'create user':
      return createUser(catalog, change);
    case 'drop users':
      return dropUsers(catalog, actor, change);
    case 'change owner': {
      const database = tenant(catalog, actor, change.database);
      const { name: owner, id: ownerId } = userNamed(catalog, change.owner);
      return { databases: [withoutStrayTokens({ ...database, owner, ownerId })] };
    }
    default:
      return renameDatabase(catalog, actor, change as Change<'rename database'>);
  }
}

function userNamed(catalog: ClusterCatalog, name: string): UserRecord {
  const user = catalog.user(name);
  if (!user) throw new SqlError(SqlState.undefinedObject, `role "${name}" does not exist`);
  return user;
}

/** Whoever got into `system` would be beyond every limit. */
function tenant(catalog: ClusterCatalog, actor: UserRecord, name: string): DatabaseRecord {
  const database = databaseFor(catalog, actor, name);
  if (database.name !== SYSTEM_DATABASE) return database;
  throw new SqlError(SqlState.wrongObjectType, `database "${name}" is for administrators only, and cannot be changed`);
}

export function withAttributes(user: UserRecord, { password, ...switches }: UserAttributes): UserRecord {
  const changed = {
    ...user,
    ...switches,
    ...(password !== undefined && { verifier: password, retainedVerifier: undefined }),
  };
  if (user.verifier === null || user.verifier === changed.verifier) return changed;
  return { ...changed, formerVerifiers: [user.verifier, ...(user.formerVerifiers ?? [])].slice(0, FORMER_VERIFIERS) };
}

function createUser(catalog: ClusterCatalog, { name, id = uuid(), attributes }: Change<'create user'>): CatalogEdit {
  if (catalog.user(name)) throw new SqlError(SqlState.duplicateObject, `role "${name}" already exists`);
  if (catalog.userById(id)) throw new SqlError(SqlState.duplicateObject, `a role with the id ${id} already exists`);
  // Basic login ends the name at the first colon.
  if (name.includes(':')) throw new SqlError(SqlState.invalidName, 'the name of a user must not hold a colon');
  return { users: [withAttributes({ id, name, isAdministrator: false, canLogIn: true, verifier: null }, attributes)] };
}

function alterUser(
  catalog: ClusterCatalog,
  actor: UserRecord,
  { name, attributes, oldPassword }: Change<'alter user'>,
): CatalogEdit {
  const { isAdministrator, canLogIn, password } = attributes;
  if (!actor.isAdministrator && (name !== actor.name || isAdministrator !== undefined || canLogIn !== undefined)) {
    throw denied(' to alter role', 'You can change only your own password.');
  }
  if (name === actor.name && (isAdministrator === false || canLogIn === false || password === null)) {
    throw denied(' to alter role', 'Only another administrator can take away your login or SUPERUSER.');
  }
  const user = userNamed(catalog, name);
  const changed = withAttributes(user, attributes);
  if (!oldPassword) return { users: [changed] };
  return {
    users: [{ ...changed, retainedVerifier: oldPassword === 'retain' ? retainedOf(user, changed) : undefined }],
  };
}

function retainedOf({ name, verifier }: UserRecord, changed: UserRecord): string {
  if (!verifier || !changed.verifier) {
    throw new SqlError(
      SqlState.invalidParameterValue,
      `RETAIN CURRENT PASSWORD needs both a current password of "${name}" and a new one`,
    );
  }
  if (parseVerifier(verifier).salt.equals(parseVerifier(changed.verifier).salt)) return verifier;
  throw unsupported('RETAIN CURRENT PASSWORD with a password that is already hashed');
}

/** Whoever may use a database has tokens of their own on it. Its owner and the administrators manage everyone's. */
export function managesTokens(user: UserRecord, database: DatabaseRecord): boolean {
  return !user.token && (user.isAdministrator || database.ownerId === user.id);
}

function decideToken(catalog: ClusterCatalog, actor: UserRecord, change: TokenChange): CatalogEdit {
  const database = tenant(catalog, actor, change.database);
  const managesAll = managesTokens(actor, database);
  if (change.kind === 'drop token') return dropToken(database, change, managesAll ? undefined : actor);
  if (change.text === undefined) asAdministrator(actor);
  if (!managesAll && change.user !== actor.name) throw denied(' to create a token for another user');
  const user = catalog.user(change.user);
  if (!user || !isHeldBy(database, user.id)) {
    const hint = 'A token is for the owner of the database, or for a user who has been granted it.';
    throw new SqlError(SqlState.undefinedObject, `database "${database.name}" has no user "${change.user}"`, { hint });
  }
  // A database that is restored beside its original must not take over the original's clients.
  const isHeld = ({ tokens }: DatabaseRecord): boolean =>
    !!tokens?.some(({ digest }) => digest === change.token.digest);
  if (change.text === undefined && catalog.databases().some(isHeld)) return {};
  return addToken(database, { ...change.token, name: change.name, userId: user.id });
}

/** So that a later grant does not bring old tokens back to life. */
function withoutStrayTokens(database: DatabaseRecord): DatabaseRecord {
  return { ...database, tokens: database.tokens?.filter(({ userId }) => isHeldBy(database, userId)) };
}

function setDefault(catalog: ClusterCatalog, actor: UserRecord, change: DefaultsChange): CatalogEdit {
  const database = change.database === undefined ? undefined : tenant(catalog, actor, change.database);
  mayChangeDefaults(actor, change, database);
  return decideDefaults(change, change.user === undefined ? undefined : userNamed(catalog, change.user), database);
}

function dropUsers(catalog: ClusterCatalog, actor: UserRecord, change: Change<'drop users'>): CatalogEdit {
  const names = change.missingOk ? change.names.filter((name) => catalog.user(name)) : change.names;
  const droppedUsers = names.map((name) => userNamed(catalog, name));
  for (const { id, name } of droppedUsers) {
    if (name === actor.name) throw new SqlError(SqlState.objectInUse, 'current user cannot be dropped');
    const held = catalog.databases().find((record) => isHeldBy(record, id));
    if (!held) continue;
    const message = `role "${name}" cannot be dropped because some objects depend on it`;
    const detail = `${held.ownerId === id ? 'owner of' : 'privileges for'} database ${held.name}`;
    throw new SqlError(SqlState.dependentObjectsStillExist, message, { detail });
  }
  return { droppedUsers, databases: withoutDefaultsOf(droppedUsers, catalog.databases()) };
}

function decideGrant(catalog: ClusterCatalog, actor: UserRecord, change: Change<'grant' | 'revoke'>): CatalogEdit {
  const records = change.databases.map((name) => tenant(catalog, actor, name));
  const foreign = records.find(({ ownerId }) => !actor.isAdministrator && ownerId !== actor.id);
  if (foreign) throw new SqlError(SqlState.insufficientPrivilege, `must be owner of database ${foreign.name}`);
  const ids = new Set(change.users.map((name) => userNamed(catalog, name).id));
  const databases = records.map((record) => {
    const others = (record.granteeIds ?? []).filter((id) => !ids.has(id));
    const entrantIds = (record.entrantIds ?? []).filter((id) => !ids.has(id));
    if (!change.isEntryOnly || change.kind === 'revoke')
      return { ...record, granteeIds: change.kind === 'grant' ? [...others, ...ids] : others, entrantIds };
    const entering = [...ids].filter((id) => id !== record.ownerId && !record.granteeIds?.includes(id));
    return { ...record, entrantIds: [...entrantIds, ...entering] };
  });
  return { databases: databases.map(withoutStrayTokens) };
}

function renameDatabase(catalog: ClusterCatalog, actor: UserRecord, change: Change<'rename database'>): CatalogEdit {
  const { name } = change;
  const database = tenant(catalog, actor, change.database);
  if (name === SYSTEM_DATABASE_ALIAS || catalog.database(name)) {
    throw new SqlError(SqlState.duplicateDatabase, `database "${name}" already exists`);
  }
  return { databases: [{ ...database, name }] };
}
