// Checks passwords for both doors.
// 1. An unknown user costs and looks the same as a wrong password.
// 2. A remembered password counts only while the user's record is the one that it was checked against.
// 3. No guess is judged before the failures that came earlier have been counted.
// 4. A client that repeats a password known to be wrong is not guessing, and uses up nobody's tries.
import { randomBytes, timingSafeEqual } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { ClusterCatalog, UserRecord } from '../../catalog/contract.ts';
import {
  hmac,
  matchesPassword,
  parseVerifier,
  SALT_BYTES,
  SCRAM_ITERATIONS,
  type ScramKeys,
  type Verifier,
} from '../../catalog/verifier.ts';
import { log } from '../reporting/log.ts';
import { FailedLogins, keyOf } from './failures.ts';

export interface Credentials {
  readonly userName: string;
  /** Absent if the name has no password. */
  readonly user: UserRecord | undefined;
  readonly verifier: Verifier;
}

/** Gives nothing unless the client has proved that it knows the password of one of the keys. */
type Verify<Proof> = (keys: readonly ScramKeys[]) => Proof | undefined;

export function loginFailure(userName: string): SqlError {
  return new SqlError(SqlState.invalidPassword, `password authentication failed for user "${userName}"`);
}

function hasChangedSalt(user: UserRecord | undefined): boolean {
  if (!user?.verifier || !user.formerVerifiers) return false;
  const { salt } = parseVerifier(user.verifier);
  return user.formerVerifiers.some((former) => !parseVerifier(former).salt.equals(salt));
}

export class Authenticator {
  private readonly secret = randomBytes(32);
  private readonly failures = new FailedLogins();
  /** A keyed hash of each user's last good password. A change to a user replaces its record, and so forgets it. */
  private readonly remembered = new WeakMap<UserRecord, Buffer>();
  /** By that hash, so that a pool's first requests are one attempt. */
  private readonly checks = new Map<string, Promise<UserRecord>>();
  /** By address and that hash, the verifier that each wrong password was checked against. */
  private readonly refuted = new LRUCache<string, string>({ max: LIMITS.failedLoginKeys });
  /** For each user and address that have logged in together, the queue of their attempts. */
  private readonly queues = new LRUCache<string, LimitFunction>({ max: LIMITS.failedLoginKeys });

  constructor(private readonly catalog: ClusterCatalog) {}

  /** For a name that has no password, a verifier that is the same each time, on every node, and that nothing matches. */
  credentialsOf(userName: string): Credentials {
    const user = this.catalog.user(userName);
    if (user?.verifier) return { userName, user, verifier: parseVerifier(user.verifier) };
    const salt = hmac(Buffer.from(this.catalog.secret), `salt of ${userName}`).subarray(0, SALT_BYTES);
    const keys = [{ storedKey: this.secret, serverKey: this.secret }];
    return { userName, user: undefined, verifier: { iterations: SCRAM_ITERATIONS, salt, keys } };
  }

  isCurrent(user: UserRecord): boolean {
    return this.catalog.user(user.name) === user;
  }

  /** Gives what `verify` does, and takes nothing from it as a failed login. */
  checkProof<Proof>(address: string, credentials: Credentials, verify: Verify<Proof>): Promise<Proof> {
    const { userName, user, verifier } = credentials;
    return this.inTurn(address, userName, async () => {
      this.failures.check(address, userName, performance.now());
      const proof = verify(verifier.keys);
      if (proof !== undefined) return proof;
      const formerKeys = user?.formerVerifiers?.flatMap((former) => parseVerifier(former).keys) ?? [];
      if (verify(formerKeys) === undefined) this.failures.add(address, userName, 1, performance.now());
      throw this.failed(address, userName);
    });
  }

  /** HTTP sends the password with every request, and deriving its key takes milliseconds. */
  async checkPassword(address: string, userName: string, password: string): Promise<UserRecord> {
    const digest = hmac(this.secret, `password of ${userName}:${password}`);
    const key = digest.toString('base64');
    const underWay = this.checks.get(key);
    if (underWay) return underWay;
    if (this.checks.size >= LIMITS.pendingLogins) {
      throw new SqlError(SqlState.tooManyConnections, `over ${LIMITS.pendingLogins} logins are under way`);
    }
    const check = this.inTurn(address, userName, () => this.judgePassword(address, userName, password, digest));
    this.checks.set(key, check);
    return check.finally(() => this.checks.delete(key));
  }

  private async judgePassword(
    address: string,
    userName: string,
    password: string,
    digest: Buffer,
  ): Promise<UserRecord> {
    this.failures.check(address, userName, performance.now());
    const { user, verifier } = this.credentialsOf(userName);
    const remembered = user && this.remembered.get(user);
    if (remembered && timingSafeEqual(remembered, digest)) return user;
    // Key wrong passwords by address too, or anyone could test for free whether another client has tried one.
    const [attempt, against] = [`${address} ${digest.toString('base64')}`, user?.verifier ?? ''];
    if (this.refuted.get(attempt) === against) throw this.failed(address, userName);
    // Counted until it is known to be right, or a burst of guesses would all be judged before the first had failed.
    this.failures.add(address, userName, 1, performance.now());
    if (!(await matchesPassword(verifier, password)) || !user) {
      this.refuted.set(attempt, against);
      throw this.failed(address, userName);
    }
    this.failures.add(address, userName, -1, performance.now());
    this.remembered.set(user, digest);
    return user;
  }

  /**
   * After a password has been set with another salt, a proof from the old one looks like a guess. So at an address
   * where the user has logged in, attempts then wait for their turns instead of being refused, at the same rate.
   */
  private async inTurn<Result>(address: string, userName: string, judge: () => Promise<Result>): Promise<Result> {
    const key = keyOf(address, userName);
    const queue = hasChangedSalt(this.catalog.user(userName)) ? this.queues.get(key) : undefined;
    const deadlineMs = performance.now() + LIMITS.loginMs;
    const waitMs = (): number => this.failures.waitMs(address, userName, performance.now());
    const waitAndJudge = async (): Promise<Result> => {
      while (waitMs() > 0 && performance.now() + waitMs() < deadlineMs) await sleep(waitMs());
      return judge();
    };
    const result = await (queue && queue.pendingCount < LIMITS.failedLoginsPerUser ? queue(waitAndJudge) : judge());
    if (!this.queues.get(key)) this.queues.set(key, pLimit(1));
    return result;
  }

  private failed(address: string, userName: string): SqlError {
    log.warn({ client: address, user: userName.slice(0, 200) }, 'login failed');
    return loginFailure(userName);
  }
}
