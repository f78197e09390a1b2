// The asking side of `Peers`.

import { awaited, type Task } from '../../base/task.ts';
import type { Backend } from '../backend.ts';
import type { DatabaseRecord } from '../catalog.ts';
import type { PeerReply, Question } from '../peers.ts';

/** All for an administrator. Others see those that they own, and the one that they are in. */
export function* visibleDatabases({ database, login }: Backend): Task<DatabaseRecord[]> {
  const records = yield* awaited(database.executor.catalog.databases(), 'io');
  return records.filter(
    ({ id, owner }) => login.isAdministrator || owner === login.userName || id === database.record.id,
  );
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
