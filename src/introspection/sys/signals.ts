// KILL QUERY, pg_cancel_backend and pg_terminate_backend, which reach a session on any executor.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { originOf } from '../../monitor/events.ts';
import { queryId } from '../../monitor/query.ts';
import { type Backend, terminated } from '../../tenant/backend.ts';
import type { Caller } from '../../tenant/caller.ts';
import type { Database } from '../../tenant/database.ts';
import type { Question } from '../../tenant/peers.ts';
import { gather } from './gather.ts';
import { type RowStream, type Viewer, visibleBackends } from './view.ts';

type Signal = Extract<Question, { kind: 'kill' | 'signal' }>;

export function* killQuery(caller: Caller, nodeId: string, queryNumber: number): Task {
  if (yield* send(caller, { kind: 'kill', nodeId: nodeId.toLowerCase(), queryNumber })) return;
  throw new SqlError(SqlState.undefinedObject, `query "${queryId(nodeId, queryNumber)}" is not running`, {
    hint: 'It may have ended. sys.queries lists the queries that you can kill.',
  });
}

/** False if the user can see no such session. */
export function signalSession(caller: Caller, sessionId: number, signal: 'cancel' | 'terminate'): Task<boolean> {
  return send(caller, { kind: 'signal', sessionId, signal });
}

function* send(caller: Caller, signal: Signal): Task<boolean> {
  const { replies, silentNodeIds } = yield* gather(caller, signal);
  const [silent] = silentNodeIds;
  if (silent !== undefined) {
    const hint = 'The signal may yet arrive. If the node is lost, its queries end with it.';
    throw new SqlError(SqlState.cannotConnectNow, `node ${silent} did not answer`, { hint });
  }
  return replies.some(({ chunks }) => chunks.length > 0);
}

/** Gives one row if the target is here. */
export function* deliverSignal(
  signal: Signal,
  databases: readonly Database[],
  userName: string,
  viewer: Viewer,
): RowStream {
  for (const database of databases) {
    const target = visibleBackends(database, viewer).find((backend) => isTarget(signal, backend));
    if (target) {
      if (signal.kind === 'signal' && signal.signal === 'terminate') terminate(target, userName);
      else target.cancel(`It was killed by the user "${userName}".`);
      yield [];
      return;
    }
    if (sliceOver(1 + database.backends.size)) yield;
  }
}

function isTarget(signal: Signal, { login, query, database }: Backend): boolean {
  if (signal.kind === 'signal') return login.sessionId === signal.sessionId;
  return query?.number === signal.queryNumber && database.node.id === signal.nodeId;
}

function terminate({ database, login, query, session }: Backend, byUser: string): void {
  const message = `session ${login.sessionId} was terminated by the user "${byUser}"`;
  database.events.add({ reason: 'killed', message, ...originOf(login), queryNumber: query?.number });
  session.terminate(terminated());
}
