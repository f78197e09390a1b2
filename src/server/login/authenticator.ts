// Checks passwords for both doors.
// 1. An unknown user costs and looks the same as a wrong password.
// 2. A remembered password counts only while the user's record is the one that it was checked against.
// 3. No guess is judged before the failures that came earlier have been counted.
import { randomBytes, timingSafeEqual } from 'node:crypto';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { ClusterCatalog, UserRecord } from '../../cluster/catalog.ts';
import {
  hmac,
  matchesPassword,
  parseVerifier,
  SALT_BYTES,
  SCRAM_ITERATIONS,
  type Verifier,
} from '../../cluster/verifier.ts';
import { log } from '../log.ts';
import { FailedLogins } from './failures.ts';

export function loginFailure(userName: string): SqlError {
  return new SqlError(SqlState.invalidPassword, `password authentication failed for user "${userName}"`);
}

export class Authenticator {
  private readonly secret = randomBytes(32);
  private readonly failures = new FailedLogins();
  /** A keyed hash of each user's last good password. A change to a user replaces its record, and so forgets it. */
  private readonly remembered = new WeakMap<UserRecord, Buffer>();
  /** By that hash, so that a pool's first requests are one attempt. */
  private readonly checks = new Map<string, Promise<UserRecord>>();

  constructor(private readonly catalog: ClusterCatalog) {}

  /** For a name that has no password, a verifier that is the same each time and that nothing matches. */
  credentialsOf(userName: string): { user: UserRecord | undefined; verifier: Verifier } {
    const user = this.catalog.user(userName);
    if (user?.verifier) return { user, verifier: parseVerifier(user.verifier) };
    const salt = hmac(this.secret, `salt of ${userName}`).subarray(0, SALT_BYTES);
    const verifier = { iterations: SCRAM_ITERATIONS, salt, storedKey: this.secret, serverKey: this.secret };
    return { user: undefined, verifier };
  }

  isCurrent(user: UserRecord): boolean {
    return this.catalog.user(user.name) === user;
  }

  /** Gives what `verify` does, and takes nothing from it as a failed login. */
  checkProof<Proof>(address: string, userName: string, verify: () => Proof | undefined): Proof {
    this.failures.check(address, userName, performance.now());
    const proof = verify();
    if (proof !== undefined) return proof;
    this.failures.add(address, userName, 1, performance.now());
    throw this.failed(address, userName);
  }

  /** HTTP sends the password with every request, and deriving its key takes milliseconds. */
  async checkPassword(address: string, userName: string, password: string): Promise<UserRecord> {
    const digest = hmac(this.secret, `password of ${userName}:${password}`);
    const key = digest.toString('base64');
    const underWay = this.checks.get(key);
    if (underWay) return underWay;
    this.failures.check(address, userName, performance.now());
    const user = this.catalog.user(userName);
    const remembered = user && this.remembered.get(user);
    if (remembered && timingSafeEqual(remembered, digest)) return user;
    // Counted until it is known to be right, or a burst of guesses would all be judged before the first had failed.
    this.failures.add(address, userName, 1, performance.now());
    if (this.checks.size >= LIMITS.pendingLogins) {
      throw new SqlError(SqlState.tooManyConnections, `over ${LIMITS.pendingLogins} logins are under way`);
    }
    const check = this.derive(address, userName, password, digest).finally(() => this.checks.delete(key));
    this.checks.set(key, check);
    return check;
  }

  private async derive(address: string, userName: string, password: string, digest: Buffer): Promise<UserRecord> {
    const { user, verifier } = this.credentialsOf(userName);
    if (!(await matchesPassword(verifier, password)) || !user) throw this.failed(address, userName);
    this.failures.add(address, userName, -1, performance.now());
    this.remembered.set(user, digest);
    return user;
  }

  private failed(address: string, userName: string): SqlError {
    log.warn({ client: address, user: userName.slice(0, 200) }, 'login failed');
    return loginFailure(userName);
  }
}
