// How one node tells another who has logged in. The other believes it only if both know the same user and password.
import { hash } from 'node:crypto';
import type { ClusterCatalog, UserRecord } from '../../catalog/contract.ts';
import { byPasswords, loginByDigest } from '../../catalog/logins.ts';
import { loginFailure } from '../login/authenticator.ts';

/** The value with its user named, and a digest of the user's id and of the verifier that the password was checked against. */
export type WithIdentity<Value> = Omit<Value, 'user'> & {
  readonly userName: string;
  readonly digest: string;
  readonly loginToken?: UserRecord['token'];
};

function digestOf({ id, verifier, canLogIn }: UserRecord): string {
  return hash('sha256', `${id} ${canLogIn} ${verifier}`, 'base64');
}

export function withIdentity<Value extends { user: UserRecord }>({ user, ...rest }: Value): WithIdentity<Value> {
  return { ...rest, userName: user.name, digest: digestOf(user), loginToken: user.token };
}

export function accept<Value>(
  catalog: ClusterCatalog,
  { userName, digest, loginToken, ...rest }: WithIdentity<Value>,
  refusal = loginFailure,
): Value {
  const named = catalog.user(userName);
  const logins = loginToken
    ? [loginByDigest(catalog, loginToken.databaseId, loginToken.digest)]
    : named && byPasswords(named);
  const user = logins?.find((login) => login && digestOf(login) === digest);
  if (!user) throw refusal(userName);
  return { ...rest, user } as Value;
}
