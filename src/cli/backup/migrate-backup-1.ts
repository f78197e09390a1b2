// Reads the descriptions of a backup of format 1, in which users had no ids.
import { v4 as uuid } from 'uuid';
import type { Description } from '../../catalog/description.ts';
import { idOfOldUser } from '../../catalog/migrate-catalog-1.ts';

export const OLD_VERSION = 1;

/** For one file. Nothing shows who a user without a password was, so no existing user is taken for them. */
export function oldDescriptionReader(): (old: Description) => Description {
  const ids = new Map<string, string>();
  return (old) => {
    const users = old.users.map((user) => {
      const id = ids.get(user.name) ?? (user.verifier === null ? uuid() : idOfOldUser(user));
      ids.set(user.name, id);
      return { ...user, id };
    });
    return { ...old, users };
  };
}
