// The asking side of `Peers`.

import { SqlState } from '../../base/errors.ts';
import { awaited, sliceOver, type Task } from '../../base/task.ts';
import type { DatabaseRecord } from '../../catalog/databases.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Caller } from '../../tenant/caller.ts';
import type { Gathering, NodeSummary, PeerReply, Question } from '../../tenant/peers.ts';
import type { RowStream } from './view.ts';

/** All for an administrator. Others see those that they own or have been granted. */
export function visibleDatabases({ backend, cluster }: Caller): Task<DatabaseRecord[]> {
  return awaited(cluster.catalog.databases(backend.login.sessionId), 'call');
}

export function knownNodes({ cluster }: Caller): Task<NodeSummary[]> {
  return awaited(cluster.peers.nodes(), 'call');
}

export function* gather(caller: Caller, question: Question, nodeIds?: readonly string[]): Task<Gathering> {
  const { backend, cluster } = caller;
  const { scheduler, governor } = backend.database;
  const gathering = yield* awaited(
    cluster.peers.ask({ question, sessionId: backend.login.sessionId, nodeIds }),
    'call',
  );
  const { current, clock } = scheduler;
  for (const { cpuUs } of gathering.replies) governor.charge(current, cpuUs, clock.nowMs());
  return gathering;
}

/** For a view: what a silent node would have sent is left out, with a warning. */
export function* gatherRows(
  caller: Caller,
  view: string,
  question: Question,
  nodeIds: readonly string[] | undefined,
): Task<readonly PeerReply[]> {
  const { replies, silentNodeIds } = yield* gather(caller, question, nodeIds);
  for (const nodeId of silentNodeIds) {
    const message = `node ${nodeId} did not answer, so sys.${view} lacks its rows`;
    const hint = 'sys.nodes shows its state. DROP NODE forgets a node that is down for good.';
    caller.backend.session.client.notice({ severity: 'WARNING', code: SqlState.warning, message, hint });
  }
  return replies;
}

export function* rowsOf(replies: readonly PeerReply[]): RowStream {
  for (const chunk of replies.flatMap((reply) => reply.chunks)) {
    yield* JSON.parse(chunk) as Row[];
    if (sliceOver(chunk.length >> 3)) yield;
  }
}
