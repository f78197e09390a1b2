// Where the HTTP door has its requests run.
import { without } from '../../base/churn.ts';
import type { UserRecord } from '../../catalog/contract.ts';
import type { HttpClient, SqlRequest } from '../threads/protocol.ts';
import type { Registration, Router, SessionRequest } from '../threads/router.ts';
import type { ExecutorThread } from '../threads/thread.ts';
import { ConnectionQueues } from './connection-queues.ts';
import { badRequest, clientGone } from './error-responses.ts';
import { HttpSessions } from './sessions.ts';

/** Whoever waits for a response. */
export interface Recipient extends HttpClient {
  readonly hasHungUp: boolean;
  /** Set by whoever runs the request, for as long as it runs. */
  onHangUp: (() => void) | undefined;
  /** Hears of each call to another node, which adds to the request's cost. */
  relayed?(): void;
}

export interface SessionClaim {
  readonly token: string;
  readonly user: UserRecord;
  /** Present if the request names a database as well as a session. */
  readonly databaseName?: string;
}

/** Running a request gives the last bytes of its response, after any that were delivered. */
export interface RequestRunner {
  runOnce(sessionRequest: SessionRequest, request: SqlRequest, recipient: Recipient): Promise<Uint8Array>;
  /** Gives the session's token. */
  open(sessionRequest: SessionRequest): Promise<string>;
  run(claim: SessionClaim, request: SqlRequest, recipient: Recipient): Promise<Uint8Array>;
  close(claim: SessionClaim): Promise<void>;
}

/** Runs requests on this node's executors. */
export class LocalRunner implements RequestRunner {
  private readonly sessions: HttpSessions;
  private readonly queues: ConnectionQueues;

  constructor(
    private readonly router: Router,
    nodeId: string,
  ) {
    this.sessions = new HttpSessions(nodeId);
    this.queues = new ConnectionQueues(router);
  }

  async runOnce(
    sessionRequest: SessionRequest,
    { sql, format, params, settings, variant }: SqlRequest,
    recipient: Recipient,
  ): Promise<Uint8Array> {
    const registration = await this.registerInTurn(sessionRequest, recipient);
    const { executor, target } = registration;
    const { sessionId, userId, userName, isAdministrator, clientAddress, parameters, defaults, token } = target.login;
    try {
      attend(executor, sessionId, recipient);
      const last = await executor.call(
        'runOnce',
        target.database,
        sessionId,
        userId,
        userName,
        isAdministrator,
        clientAddress,
        parameters,
        defaults,
        token,
        sql,
        format,
        params,
        settings,
        variant,
      );
      return Buffer.from(last, 'latin1');
    } finally {
      dismiss(executor, sessionId, recipient);
      registration.leave();
    }
  }

  async open(sessionRequest: SessionRequest): Promise<string> {
    return this.sessions.open(await this.router.register(sessionRequest));
  }

  run({ token, user, databaseName }: SessionClaim, request: SqlRequest, recipient: Recipient): Promise<Uint8Array> {
    return this.sessions.use(token, user, (registration) => {
      if (databaseName !== undefined && this.router.find(user, databaseName).id !== registration.target.database.id) {
        throw badRequest(`the session does not belong to the database "${databaseName}"`);
      }
      return runInSession(registration, request, recipient);
    });
  }

  async close({ token, user }: SessionClaim): Promise<void> {
    this.sessions.close(token, user);
  }

  private registerInTurn(sessionRequest: SessionRequest, recipient: Recipient): Promise<Registration> {
    const { router, queues } = this;
    const { id } = router.find(sessionRequest.user, sessionRequest.databaseName);
    const turn = queues.join(id, recipient);
    if (!turn) return router.register(sessionRequest);
    return turn.then(() => {
      const registering = recipient.hasHungUp ? Promise.reject(clientGone()) : router.register(sessionRequest);
      return registering.finally(() => queues.advance(id));
    });
  }
}

async function runInSession(
  { executor, target }: Registration,
  { sql, format, params, settings }: SqlRequest,
  recipient: Recipient,
): Promise<Uint8Array> {
  const { sessionId } = target.login;
  try {
    attend(executor, sessionId, recipient);
    return Buffer.from(
      await executor.call('runInSession', sessionId, sql, format, params, settings, undefined),
      'latin1',
    );
  } finally {
    dismiss(executor, sessionId, recipient);
  }
}

/** Joins a recipient to the session that is about to run its request. */
function attend(executor: ExecutorThread, sessionId: number, recipient: Recipient): void {
  if (recipient.hasHungUp) throw clientGone();
  recipient.onHangUp = () => executor.tell('abandon', sessionId);
  executor.httpClients.set(sessionId, recipient);
}

function dismiss(executor: ExecutorThread, sessionId: number, recipient: Recipient): void {
  recipient.onHangUp = undefined;
  executor.httpClients = without(executor.httpClients, sessionId);
}
