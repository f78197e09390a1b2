// Where the HTTP door has its requests run.
import { without } from '../../base/churn.ts';
import type { UserRecord } from '../../catalog/contract.ts';
import type { Applicant, Router, Seat } from '../router.ts';
import type { Deliver, SqlRequest } from '../threads/protocol.ts';
import type { ExecutorThread } from '../threads/thread.ts';
import { badRequest, clientGone } from './errors.ts';
import { HttpSessions } from './sessions.ts';

/** Whoever waits for a response. */
export interface Recipient {
  readonly deliver: Deliver;
  readonly hasHungUp: boolean;
  /** Set by whoever runs the request, for as long as it runs. */
  onHangUp: (() => void) | undefined;
  /** Hears of each call to another node, which adds to the request's cost. */
  relayed?(): void;
}

export interface SessionClaim {
  readonly token: string;
  readonly user: UserRecord;
  /** If the request names one too. */
  readonly databaseName?: string;
}

/** Running a request gives the last bytes of its response, after any that were delivered. */
export interface Desk {
  runOnce(applicant: Applicant, request: SqlRequest, recipient: Recipient): Promise<Uint8Array>;
  /** Gives the session's token. */
  open(applicant: Applicant): Promise<string>;
  run(claim: SessionClaim, request: SqlRequest, recipient: Recipient): Promise<Uint8Array>;
  close(claim: SessionClaim): Promise<void>;
}

/** Runs them on this node's executors. */
export class LocalDesk implements Desk {
  private readonly sessions: HttpSessions;

  constructor(
    private readonly router: Router,
    nodeId: string,
  ) {
    this.sessions = new HttpSessions(nodeId);
  }

  async runOnce(
    applicant: Applicant,
    { sql, format, params, settings }: SqlRequest,
    recipient: Recipient,
  ): Promise<Uint8Array> {
    const seat = await this.router.seat(applicant);
    const { executor, target } = seat;
    const { sessionId, userName, isAdministrator, clientAddress, parameters } = target.login;
    try {
      attend(executor, sessionId, recipient);
      const last = await executor.call(
        'runOnce',
        target.database,
        sessionId,
        userName,
        isAdministrator,
        clientAddress,
        parameters,
        sql,
        format,
        params,
        settings,
      );
      return Buffer.from(last, 'latin1');
    } finally {
      dismiss(executor, sessionId, recipient);
      seat.leave();
    }
  }

  async open(applicant: Applicant): Promise<string> {
    return this.sessions.open(await this.router.seat(applicant));
  }

  run({ token, user, databaseName }: SessionClaim, request: SqlRequest, recipient: Recipient): Promise<Uint8Array> {
    return this.sessions.use(token, user.name, (seat) => {
      if (databaseName !== undefined && this.router.find(user, databaseName).id !== seat.target.database.id) {
        throw badRequest(`the session does not belong to the database "${databaseName}"`);
      }
      return runInSession(seat, request, recipient);
    });
  }

  async close({ token, user }: SessionClaim): Promise<void> {
    this.sessions.close(token, user.name);
  }
}

async function runInSession(
  { executor, target }: Seat,
  { sql, format, params, settings }: SqlRequest,
  recipient: Recipient,
): Promise<Uint8Array> {
  const { sessionId } = target.login;
  try {
    attend(executor, sessionId, recipient);
    return Buffer.from(await executor.call('runInSession', sessionId, sql, format, params, settings), 'latin1');
  } finally {
    dismiss(executor, sessionId, recipient);
  }
}

/** Joins a recipient to the session that is about to run its request. */
function attend(executor: ExecutorThread, sessionId: number, recipient: Recipient): void {
  if (recipient.hasHungUp) throw clientGone();
  recipient.onHangUp = () => executor.tell('abandon', sessionId);
  executor.deliveries.set(sessionId, recipient.deliver);
}

function dismiss(executor: ExecutorThread, sessionId: number, recipient: Recipient): void {
  recipient.onHangUp = undefined;
  executor.deliveries = without(executor.deliveries, sessionId);
}
