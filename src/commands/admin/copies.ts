// What administrators do to the copies of a database, and the warnings that they get about them.

import { type Notice, SqlError, SqlState } from '../../base/errors.ts';
import type { Options } from '../../governor/options.ts';
import type { PromoteNode } from '../../sql/parse/extensions.ts';
import type { Caller } from '../../tenant/caller.ts';
import type { Promoted } from '../../tenant/replication.ts';

export async function promoteNode({ nodeId, database }: PromoteNode, { backend, cluster }: Caller): Promise<Notice> {
  const { replication } = cluster;
  if (!replication) throw new SqlError(SqlState.objectNotInPrerequisiteState, 'this node is not part of a cluster');
  return noticeOf(nodeId, await replication.promote(backend.login.sessionId, nodeId, database));
}

function noticeOf(nodeId: string, promoted: Promoted): Notice {
  if (promoted.kind === 'unneeded') {
    const message = `node ${nodeId} is the primary, and no commit was given up`;
    return { severity: 'NOTICE', code: SqlState.successfulCompletion, message };
  }
  if (promoted.kind === 'alone') {
    return warning(`node ${nodeId} is the primary, and goes on without the other copies until they are back`);
  }
  const { position, recordedPosition } = promoted;
  const message = `node ${nodeId} is the primary, with the commits up to ${position}; the last on record was ${recordedPosition}`;
  return { ...warning(message), hint: 'A node that comes back with later commits keeps them in its displaced folder.' };
}

/** It is no error, since a backup from a larger cluster must still restore. */
export function minCopiesWarning({ min_copies, replicas, replication }: Options, isLone: boolean): Notice | undefined {
  if (min_copies <= 1) return undefined;
  if (isLone) return warning('min_copies has no effect until this node joins a cluster');
  if (replication !== 'sync') return warning("min_copies has no effect unless replication is 'sync'");
  if (min_copies <= replicas + 1) return undefined;
  return warning(`writes will be refused: min_copies is ${min_copies}, and replicas = ${replicas} gives fewer copies`);
}

function warning(message: string): Notice {
  return { severity: 'WARNING', code: SqlState.warning, message };
}
