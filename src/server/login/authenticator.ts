// Checks passwords for both doors.
// 1. An unknown user costs and looks the same as a wrong password.
// 2. A remembered password counts only while the user's verifier is the one that it was checked against.
import { randomBytes, timingSafeEqual } from 'node:crypto';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { ClusterCatalog, UserRecord } from '../../cluster/catalog.ts';
import {
  hmac,
  matchesPassword,
  parseVerifier,
  SALT_BYTES,
  SCRAM_ITERATIONS,
  type Verifier,
} from '../../cluster/verifier.ts';

export function loginFailure(userName: string): SqlError {
  return new SqlError(SqlState.invalidPassword, `password authentication failed for user "${userName}"`);
}

export class Authenticator {
  private readonly secret = randomBytes(32);
  /** A keyed hash of each user's last good password. A change to a user replaces its record, and so forgets it. */
  private readonly remembered = new WeakMap<UserRecord, Buffer>();

  constructor(private readonly catalog: ClusterCatalog) {}

  /** For an unknown name, a verifier that is the same each time and that no password matches. */
  credentialsOf(userName: string): { user: UserRecord | undefined; verifier: Verifier } {
    const user = this.catalog.user(userName);
    if (user) return { user, verifier: parseVerifier(user.verifier) };
    const salt = hmac(this.secret, `salt of ${userName}`).subarray(0, SALT_BYTES);
    return { user, verifier: { iterations: SCRAM_ITERATIONS, salt, storedKey: this.secret, serverKey: this.secret } };
  }

  /** HTTP sends the password with every request, and deriving its key takes milliseconds. */
  async checkPassword(userName: string, password: string): Promise<UserRecord> {
    const digest = hmac(this.secret, `password ${password}`);
    const known = this.catalog.user(userName);
    const remembered = known && this.remembered.get(known);
    if (remembered && timingSafeEqual(remembered, digest)) return known;
    const { user, verifier } = this.credentialsOf(userName);
    if (!(await matchesPassword(verifier, password)) || !user) throw loginFailure(userName);
    this.remembered.set(user, digest);
    return user;
  }
}
