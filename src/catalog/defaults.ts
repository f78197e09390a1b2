// The settings with which sessions begin: those of a database, of a user, and of a user in one database.
// 1. A value was checked by the session that stored it.
// 2. What a tenant has stored never reaches an administrator's session.

import { SqlError, SqlState } from '../base/errors.ts';
import { LIMITS, overLimit } from '../base/limits.ts';
import type { CatalogEdit, UserRecord } from './contract.ts';
import type { DatabaseRecord } from './databases.ts';

/** In the order in which they were first set, each under the name that SHOW gives it. */
export type StoredSettings = readonly (readonly [name: string, value: string])[];

export interface DatabaseDefaults {
  /** Absent for those of every user. The name is for showing. */
  readonly user?: { readonly id: string; readonly name: string };
  readonly settings: StoredSettings;
}

/** It names a database, a user, or both. */
export interface DefaultsChange {
  readonly kind: 'set default';
  readonly database?: string;
  readonly user?: string;
  /** Absent for RESET ALL. */
  readonly name?: string;
  /** Absent for RESET. */
  readonly value?: string;
}

/** `source` is pg_settings' word for where the value came from. */
export type SessionDefault = readonly [name: string, value: string, source: string];

/** Later ones win. Undefined if there are none. */
export function sessionDefaults(
  user: UserRecord,
  { defaults = [], ownerId }: DatabaseRecord,
): SessionDefault[] | undefined {
  const isReadOnly = user.token?.isReadOnly;
  if (defaults.length === 0 && !user.settings && !isReadOnly) return undefined;
  const heldFor = (id: string | undefined): StoredSettings =>
    defaults.find((entry) => entry.user?.id === id)?.settings ?? [];
  const layers = [
    ['database', user.isAdministrator && ownerId !== user.id ? [] : heldFor(undefined)],
    ['user', user.settings ?? []],
    ['database user', heldFor(user.id)],
    // So that drivers can see it. The session enforces it whatever the setting says.
    ['user', isReadOnly ? ([['default_transaction_read_only', 'on']] as const) : []],
  ] as const;
  return layers.flatMap(([source, settings]) => settings.map(([name, value]) => [name, value, source] as const));
}

export function changedSettings(
  settings: StoredSettings | undefined,
  { name, value }: Pick<DefaultsChange, 'name' | 'value'>,
): StoredSettings {
  if (name === undefined) return [];
  const entries = new Map(settings);
  if (value === undefined) entries.delete(name);
  else entries.set(name, value);
  return [...entries];
}

/** Every node keeps every record in memory, and a login carries the values to its executor. */
function checkSize(stored: StoredSettings | readonly DatabaseDefaults[], { value }: DefaultsChange): void {
  const characters = JSON.stringify(stored).length;
  if (value === undefined || characters <= LIMITS.storedSettingCharacters) return;
  throw overLimit('the length of the stored settings', characters, LIMITS.storedSettingCharacters);
}

export function mayChangeDefaults(
  actor: Pick<UserRecord, 'id' | 'name' | 'isAdministrator'>,
  change: DefaultsChange,
  database?: DatabaseRecord,
): void {
  if (
    actor.isAdministrator ||
    (change.user === undefined ? database?.ownerId === actor.id : change.user === actor.name)
  )
    return;
  const message =
    change.user === undefined ? `must be owner of database ${change.database}` : 'permission denied to alter role';
  throw new SqlError(SqlState.insufficientPrivilege, message);
}

export function decideDefaults(
  change: DefaultsChange,
  user: UserRecord | undefined,
  database: DatabaseRecord | undefined,
): CatalogEdit {
  if (!database) {
    const settings = changedSettings(user?.settings, change);
    checkSize(settings, change);
    return { users: [{ ...(user as UserRecord), settings: settings.length > 0 ? settings : undefined }] };
  }
  const old = database.defaults?.find((entry) => entry.user?.id === user?.id);
  const entry = { user: user && { id: user.id, name: user.name }, settings: changedSettings(old?.settings, change) };
  const defaults = [
    ...(database.defaults ?? []).filter((other) => other !== old),
    ...(entry.settings.length > 0 ? [entry] : []),
  ];
  checkSize(defaults, change);
  return { databases: [{ ...database, defaults }] };
}

/** The records that held settings of these users, without them. */
export function withoutDefaultsOf(
  users: readonly UserRecord[],
  databases: readonly DatabaseRecord[],
): DatabaseRecord[] {
  const stays = ({ user }: DatabaseDefaults): boolean => !users.some(({ id }) => id === user?.id);
  return databases
    .filter(({ defaults = [] }) => !defaults.every(stays))
    .map((database) => ({ ...database, defaults: database.defaults?.filter(stays) }));
}
