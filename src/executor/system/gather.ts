// The asking side of `Peers`.

import { awaited, type Task } from '../../base/task.ts';
import type { Backend } from '../backend.ts';
import type { DatabaseRecord } from '../catalog.ts';
import type { PeerReply, Question } from '../peers.ts';

/** All for an administrator. Others see those that they own or have been granted. */
export function visibleDatabases({ database, login }: Backend): Task<DatabaseRecord[]> {
  return awaited(database.executor.catalog.databases(login.userName), 'io');
}

export function* gather(backend: Backend, question: Question): Task<PeerReply[]> {
  const { userName, isAdministrator } = backend.login;
  const { executor, governor } = backend.database;
  const databaseIds = isAdministrator ? undefined : (yield* visibleDatabases(backend)).map(({ id }) => id);
  const replies = yield* awaited(executor.peers.ask({ question, userName, databaseIds }), 'io');
  const { current, clock } = executor.scheduler;
  for (const { cpuUs } of replies) governor.charge(current, cpuUs, clock.nowMs());
  return replies;
}
