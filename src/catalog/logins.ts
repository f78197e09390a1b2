// A user as one login knows them: their record, narrowed to the password or token that was proved.
// Rights are judged on that, and it lasts for as long as the catalog still has that password or token.

import type { ClusterCatalog, UserRecord } from './contract.ts';
import type { DatabaseRecord } from './databases.ts';
import { hasExpired, type TokenRecord } from './tokens.ts';
import { hmac, parseVerifier, SALT_BYTES } from './verifier.ts';

/** A token has none of an administrator's rights, whoever's it is. */
export function byToken(user: UserRecord, { id, name }: DatabaseRecord, token: TokenRecord): UserRecord {
  const { digest, isReadOnly, expiresAtUnixMs, verifier } = token;
  return {
    ...user,
    isAdministrator: false,
    verifier,
    token: { databaseId: id, databaseName: name, digest, isReadOnly, expiresAtUnixMs },
  };
}

/** One for each password that lets the user in: the current one, and one that is retained. */
export function byPasswords(user: UserRecord): UserRecord[] {
  return user.retainedVerifier ? [user, { ...user, verifier: user.retainedVerifier }] : [user];
}

/** Nothing if the database has no such token, or it has expired. */
export function loginByDigest(catalog: ClusterCatalog, databaseId: string, digest: string): UserRecord | undefined {
  const database = catalog.databaseById(databaseId);
  const token = database?.tokens?.find((each) => each.digest === digest);
  const user = token && !hasExpired(token) ? catalog.userById(token.userId) : undefined;
  return user && byToken(user, database as DatabaseRecord, token as TokenRecord);
}

/** The same login by the catalog as it is now, or nothing if what it proved no longer holds. */
export function currentLogin(catalog: ClusterCatalog, { id, verifier, token }: UserRecord): UserRecord | undefined {
  if (token) return loginByDigest(catalog, token.databaseId, token.digest);
  const user = catalog.userById(id);
  return user?.verifier === verifier ? user : user && byPasswords(user).find((each) => each.verifier === verifier);
}

/**
 * A user keeps one salt through their passwords and tokens. A name that has never had a password has one too, the same
 * each time and on every node, so that nobody can tell it from a user's.
 */
export function saltOf(catalog: ClusterCatalog, userName: string): Buffer {
  const user = catalog.user(userName);
  const verifier = user?.verifier ?? user?.formerVerifiers?.[0];
  if (verifier) return parseVerifier(verifier).salt;
  return hmac(Buffer.from(catalog.secret), `salt of ${userName}`).subarray(0, SALT_BYTES);
}
