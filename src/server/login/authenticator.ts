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
import type { DatabaseRecord } from '../../catalog/databases.ts';
import { byPasswords, byToken, currentLogin, saltOf } from '../../catalog/logins.ts';
import { hasExpired, looksLikeToken } from '../../catalog/tokens.ts';
import {
  findMatch,
  hmac,
  parseVerifier,
  SCRAM_ITERATIONS,
  type ScramKeys,
  type Verifier,
} from '../../catalog/verifier.ts';
import { log } from '../reporting/log.ts';
import { FailedLogins, keyOf } from './failures.ts';
import { TokenIndex } from './token-index.ts';

/** The ways in which one name can log in. All have the salt of `offered`. */
export interface Credentials {
  readonly userName: string;
  readonly offered: Verifier;
  readonly ways: readonly { readonly user: UserRecord; readonly verifier: Verifier }[];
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
  /** Keyed hashes of each user's good passwords. A change to a user replaces its record, and so forgets them. */
  private readonly remembered = new WeakMap<UserRecord, Buffer[]>();
  /** By that hash, so that a pool's first requests are one attempt. */
  private readonly checks = new Map<string, Promise<UserRecord>>();
  /** By address and that hash, the verifier that each wrong password was checked against. */
  private readonly refuted = new LRUCache<string, string>({ max: LIMITS.failedLoginKeys });
  /** For each user and address that have logged in together, the queue of their attempts. */
  private readonly queues = new LRUCache<string, LimitFunction>({ max: LIMITS.failedLoginKeys });

  private readonly tokens: TokenIndex;

  constructor(private readonly catalog: ClusterCatalog) {
    this.tokens = new TokenIndex(catalog);
  }

  /** With a database, they include the user's tokens on it. */
  credentialsOf(userName: string, databaseName?: string): Credentials {
    const { catalog } = this;
    const user = catalog.user(userName);
    const database = databaseName === undefined ? undefined : catalog.database(databaseName);
    const tokens = database?.tokens?.filter((token) => token.userId === user?.id && !hasExpired(token)) ?? [];
    const logins = user
      ? [...byPasswords(user), ...tokens.map((token) => byToken(user, database as DatabaseRecord, token))]
      : [];
    const ways = logins.flatMap((login) =>
      login.verifier ? { user: login, verifier: parseVerifier(login.verifier) } : [],
    );
    const keys = [{ storedKey: this.secret, serverKey: this.secret }];
    const offered = ways[0]?.verifier ?? { iterations: SCRAM_ITERATIONS, salt: saltOf(catalog, userName), keys };
    return { userName, offered, ways: ways.filter(({ verifier }) => verifier.salt.equals(offered.salt)) };
  }

  /** The login as it is now, if it still holds. */
  renew(user: UserRecord): UserRecord | undefined {
    return currentLogin(this.catalog, user);
  }

  /** Takes nothing from `verify` as a failed login. */
  checkProof<Proof>(
    address: string,
    { userName, offered, ways }: Credentials,
    verify: Verify<Proof>,
  ): Promise<{ user: UserRecord; proof: Proof }> {
    return this.inTurn(address, userName, async () => {
      this.failures.check(address, userName, performance.now());
      for (const { user, verifier } of ways) {
        const proof = verify(verifier.keys);
        if (proof !== undefined) return { user, proof };
      }
      if (ways.length === 0) verify(offered.keys);
      const formerKeys =
        this.catalog.user(userName)?.formerVerifiers?.flatMap((former) => parseVerifier(former).keys) ?? [];
      if (verify(formerKeys) === undefined) this.failures.add(address, userName, 1, performance.now());
      throw this.failed(address, userName);
    });
  }

  /** HTTP sends the password with every request, and deriving its key takes milliseconds. A token needs no name. */
  async checkPassword(address: string, userName: string | undefined, password: string): Promise<UserRecord> {
    const holder = looksLikeToken(password) ? this.tokens.loginOf(password) : undefined;
    if (holder && (userName ?? holder.name) === holder.name) return holder;
    if (userName === undefined)
      throw new SqlError(SqlState.invalidPassword, 'the token is unknown, dropped or expired');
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
    const user = this.catalog.user(userName);
    const { offered, ways } = this.credentialsOf(userName);
    const remembered = (user && this.remembered.get(user)) ?? [];
    const known = ways.find((_, index) => remembered[index] && timingSafeEqual(remembered[index], digest));
    if (known) return known.user;
    // Key wrong passwords by address too, or anyone could test for free whether another client has tried one.
    const [attempt, against] = [
      `${address} ${digest.toString('base64')}`,
      `${user?.verifier} ${user?.retainedVerifier}`,
    ];
    if (this.refuted.get(attempt) === against) throw this.failed(address, userName);
    // Counted until it is known to be right, or a burst of guesses would all be judged before the first had failed.
    this.failures.add(address, userName, 1, performance.now());
    const match = await findMatch([offered, ...ways.slice(1).map(({ verifier }) => verifier)], password);
    if (!user || !ways[match]) {
      this.refuted.set(attempt, against);
      throw this.failed(address, userName);
    }
    this.failures.add(address, userName, -1, performance.now());
    remembered[match] = digest;
    this.remembered.set(user, remembered);
    return ways[match].user;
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
