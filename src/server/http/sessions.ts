// The sessions that span HTTP requests, as the main thread knows them.
// 1. A session is found only by its random token, and only by the user or the token that opened it.
// 2. It runs one request at a time, and expires only between requests.
import { v4 as uuid } from 'uuid';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { UserRecord } from '../../catalog/contract.ts';
import type { Registration } from '../threads/router.ts';

/** The SQLSTATEs with which a session is ended: by an operator, a crash or a timeout. */
const ENDINGS = /^(57P..|25P0[34])$/;

interface Entry {
  readonly registration: Registration;
  readonly expiry: NodeJS.Timeout;
  busy: boolean;
}

export class HttpSessions {
  private readonly entries = new Map<string, Entry>();

  constructor(private readonly nodeId: string) {}

  /** Takes over the registration, and gives the session's token. */
  async open(registration: Registration): Promise<string> {
    if (this.entries.size >= LIMITS.httpSessions) {
      registration.executor.tell('countRefusals', registration.target.database.id, 'max_connections', 1);
      registration.leave();
      throw new SqlError(
        SqlState.tooManyConnections,
        `the node has its limit of ${LIMITS.httpSessions} HTTP sessions`,
        {
          reason: 'max_connections',
          hint: 'Close sessions with DELETE /v1/sessions/:id when you are done with them.',
        },
      );
    }
    const token = `${this.nodeId}_${registration.target.database.id}_${uuid()}`;
    const expire = (): void => void (entry.busy || this.remove(token));
    const entry: Entry = { registration, busy: false, expiry: setTimeout(expire, LIMITS.httpSessionIdleMs).unref() };
    this.entries.set(token, entry);
    try {
      await registration.executor.call('openHttpSession', registration.target);
      return token;
    } catch (error) {
      this.remove(token);
      throw error;
    }
  }

  async use<Result>(
    token: string,
    user: UserRecord,
    request: (registration: Registration) => Promise<Result>,
  ): Promise<Result> {
    const entry = this.find(token, user);
    if (entry.busy) throw new SqlError(SqlState.objectInUse, 'the session is still running another request');
    entry.busy = true;
    try {
      await entry.registration.settled();
      return await request(entry.registration);
    } catch (error) {
      if (error instanceof SqlError && ENDINGS.test(error.code)) this.remove(token);
      throw error;
    } finally {
      entry.busy = false;
      if (this.entries.has(token)) entry.expiry.refresh();
    }
  }

  close(token: string, user: UserRecord): void {
    this.find(token, user);
    this.remove(token);
  }

  private find(token: string, user: UserRecord): Entry {
    const entry = this.entries.get(token);
    const login = entry?.registration.target.login;
    if (entry && login?.userName === user.name && login.token?.digest === user.token?.digest) return entry;
    throw unknownSession();
  }

  private remove(token: string): void {
    const entry = this.entries.get(token);
    if (!entry) return;
    this.entries.delete(token);
    clearTimeout(entry.expiry);
    void entry.registration
      .settled()
      .then((executor) => executor.tell('closeHttpSession', entry.registration.target.login.sessionId));
    entry.registration.leave();
  }
}

export function nodeOfToken(token: string): string {
  return token.split('_', 1)[0];
}

/** Any node can then tell which database pays for a request. */
export function databaseIdOfToken(token: string): string {
  return token.split('_', 2)[1] ?? '';
}

export function unknownSession(): SqlError {
  return new SqlError(SqlState.connectionDoesNotExist, 'there is no such session', {
    hint: `It may have been closed, or been idle for ${LIMITS.httpSessionIdleMs / 1000} s. Open another with POST /v1/sessions.`,
  });
}
