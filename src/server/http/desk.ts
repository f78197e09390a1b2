// Where the HTTP door has its requests run.
import { without } from '../../base/churn.ts';
import type { UserRecord } from '../../cluster/catalog.ts';
import type { Applicant, Router, Seat } from '../router.ts';
import type { Deliver, SqlRequest } from '../threads/protocol.ts';
import { badRequest, clientGone } from './errors.ts';
import { HttpSessions } from './sessions.ts';

/** Whoever waits for a response. */
export interface Recipient {
  readonly deliver: Deliver;
  readonly hasHungUp: boolean;
  /** Set by whoever runs the request, for as long as it runs. */
  onHangUp: (() => void) | undefined;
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

  async runOnce(applicant: Applicant, request: SqlRequest, recipient: Recipient): Promise<Uint8Array> {
    const seat = await this.router.seat(applicant);
    return runAt('runOnce', seat, request, recipient).finally(seat.leave);
  }

  async open(applicant: Applicant): Promise<string> {
    return this.sessions.open(await this.router.seat(applicant));
  }

  run({ token, user, databaseName }: SessionClaim, request: SqlRequest, recipient: Recipient): Promise<Uint8Array> {
    return this.sessions.use(token, user.name, (seat) => {
      if (databaseName !== undefined && this.router.find(user, databaseName).id !== seat.target.database.id) {
        throw badRequest(`the session does not belong to the database "${databaseName}"`);
      }
      return runAt('runInSession', seat, request, recipient);
    });
  }

  async close({ token, user }: SessionClaim): Promise<void> {
    this.sessions.close(token, user.name);
  }
}

async function runAt(
  method: 'runOnce' | 'runInSession',
  { executor, target }: Seat,
  request: SqlRequest,
  recipient: Recipient,
): Promise<Uint8Array> {
  if (recipient.hasHungUp) throw clientGone();
  const { sessionId } = target.login;
  recipient.onHangUp = () => executor.tell('abandon', sessionId);
  executor.deliveries.set(sessionId, recipient.deliver);
  try {
    const last =
      method === 'runOnce' ? executor.call(method, target, request) : executor.call(method, sessionId, request);
    return Buffer.from(await last, 'latin1');
  } finally {
    recipient.onHangUp = undefined;
    executor.deliveries = without(executor.deliveries, sessionId);
  }
}
