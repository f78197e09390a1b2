// Turns a catalog of format 1, which knew users by name only, into format 2.
// A user's id is computed from what format 1 stored. So any node can finish a migration that another began, and a user
// gets the same id here as in a backup of format 1 that holds the same password.
import { v5 as uuidFrom } from 'uuid';
import type { Entry, UserRecord } from './contract.ts';
import type { DatabaseRecord } from './databases.ts';
import { newSecret } from './mirrored-catalog.ts';

export const OLD_FORMAT = 1;
const ID_NAMESPACE = '6f1c0a52-3b7e-4d19-9c44-81e5d2a7b0f3';

type OldDatabase = Omit<DatabaseRecord, 'ownerId' | 'granteeIds'> & { readonly grantees?: readonly string[] };
type OldEntry =
  | { readonly kind: 'user'; readonly user: Omit<UserRecord, 'id'> }
  | { readonly kind: 'database'; readonly database: OldDatabase };

export interface Conversion {
  readonly entry: Entry;
  /** Where the entry was stored, if it is not under the same key now. */
  readonly oldKey?: string;
}

export function idOfOldUser({ name, verifier }: Pick<UserRecord, 'name' | 'verifier'>): string {
  return uuidFrom(`${name}:${verifier}`, ID_NAMESPACE);
}

/** What remains to be done to a catalog that may be partly converted. Users come first. */
export function conversionsOf(stored: readonly (Entry | OldEntry)[]): Conversion[] {
  const users = stored.flatMap((entry) =>
    entry.kind === 'user' ? { ...entry.user, id: idOfOldUser(entry.user) } : [],
  );
  const converted = stored.flatMap((entry) => (entry.kind === 'login' ? entry.user : []));
  const ids = new Map([...users, ...converted].map(({ name, id }) => [name, id]));
  const databases = stored.flatMap((entry) => {
    if (entry.kind !== 'database' || 'ownerId' in entry.database) return [];
    const { grantees = [], ...rest } = entry.database;
    // The owner of `system` may have been dropped.
    return { ...rest, ownerId: ids.get(rest.owner) ?? '', granteeIds: grantees.flatMap((name) => ids.get(name) ?? []) };
  });
  return [
    ...users.map((user): Conversion => ({ entry: { kind: 'login', user }, oldKey: `user/${user.name}` })),
    ...databases.map((database): Conversion => ({ entry: { kind: 'database', database } })),
    ...(stored.some(({ kind }) => kind === 'secret') ? [] : [{ entry: newSecret() }]),
  ];
}
