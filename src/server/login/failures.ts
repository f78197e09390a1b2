// Slows the guessing of passwords. Failures are counted by client address, and by user name at that address,
// so nobody can lock a user out from another machine.
import { LRUCache } from 'lru-cache';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';

/** No user's name is longer, and a key should not be. */
const NAME_CHARACTERS = 64;

/** Each failure is remembered for `intervalMs`, one after another, and `burst` of them may be outstanding. */
class FailureCounts {
  /** When each key's last failure will be forgotten. */
  private readonly clearAtMs = new LRUCache<string, number>({ max: LIMITS.failedLoginKeys });

  constructor(
    private readonly burst: number,
    private readonly intervalMs: number,
  ) {}

  waitMs(key: string, nowMs: number): number {
    return (this.clearAtMs.get(key) ?? nowMs) - nowMs - (this.burst - 1) * this.intervalMs;
  }

  add(key: string, count: number, nowMs: number): void {
    const clearAtMs = Math.max(nowMs, this.clearAtMs.get(key) ?? 0) + count * this.intervalMs;
    if (clearAtMs > nowMs) this.clearAtMs.set(key, clearAtMs);
    else this.clearAtMs.delete(key);
  }
}

export class FailedLogins {
  private readonly byUser = new FailureCounts(LIMITS.failedLoginsPerUser, 1000);
  private readonly byAddress = new FailureCounts(LIMITS.failedLoginsPerAddress, 20);

  waitMs(address: string, userName: string, nowMs: number): number {
    return Math.max(this.byUser.waitMs(keyOf(address, userName), nowMs), this.byAddress.waitMs(address, nowMs));
  }

  /** Throws while the client must wait, whether or not its password is right this time. */
  check(address: string, userName: string, nowMs: number): void {
    const waitMs = this.waitMs(address, userName, nowMs);
    if (waitMs <= 0) return;
    const fields = { reason: 'failed_logins', retryAfterMs: Math.ceil(waitMs) } as const;
    throw new SqlError(SqlState.tooManyConnections, `too many failed logins from ${address}`, fields);
  }

  /** A count of -1 takes back a failure that was assumed. */
  add(address: string, userName: string, count: 1 | -1, nowMs: number): void {
    this.byUser.add(keyOf(address, userName), count, nowMs);
    this.byAddress.add(address, count, nowMs);
  }
}

export function keyOf(address: string, userName: string): string {
  return `${address} ${userName.slice(0, NAME_CHARACTERS)}`;
}
