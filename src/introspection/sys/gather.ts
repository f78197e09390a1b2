// The asking side of `Peers`.

import { SqlState } from '../../base/errors.ts';
import { awaited, sliceOver, type Task } from '../../base/task.ts';
import type { DatabaseRecord } from '../../catalog/databases.ts';
import type { TokenSummary } from '../../catalog/tokens.ts';
import type { GrantSummary, UserSummary } from '../../catalog/users.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Caller } from '../../tenant/caller.ts';
import type { Gathering, NodeSummary, PeerReply, Question } from '../../tenant/peers.ts';
import type { RowStream } from './view.ts';

/** All for an administrator. Others see those that they own or have been granted. */
export function* visibleDatabases({ backend, cluster, confinement }: Caller): Task<DatabaseRecord[]> {
  if (confinement) return [backend.database.record];
  return yield* awaited(cluster.catalog.databases(backend.login.sessionId), 'call');
}

/** All for an administrator. Others see themselves, and confined code the database's owner. */
export function* visibleUsers(caller: Caller): Task<UserSummary[]> {
  const { backend, cluster, confinement } = caller;
  if (!confinement) return yield* awaited(cluster.catalog.users(backend.login.sessionId), 'call');
  const owner = yield* findUser(caller, backend.database.record.owner);
  return owner ? [owner] : [];
}

/** Who may enter the databases that the caller sees. One who may only enter sees the owner and themselves. */
export function visibleGrants({ backend, cluster, confinement }: Caller): Task<GrantSummary[]> {
  return awaited(cluster.catalog.grants(backend.login.sessionId, confinement?.databaseId), 'call');
}

export function visibleTokens({ backend, cluster, confinement }: Caller): Task<TokenSummary[]> {
  return awaited(cluster.catalog.tokens(backend.login.sessionId, confinement?.databaseId), 'call');
}

/** What the main thread is likely to spend on looking a name up. */
const LOOKUP_US = 100;

/** Anyone who may grant can learn whether a name is a user's. */
export function findUser({ backend, cluster }: Caller, name: string): Task<UserSummary | undefined> {
  backend.database.chargeRelay(LOOKUP_US);
  return awaited(cluster.catalog.userNamed(name), 'call');
}

export function knownNodes({ cluster }: Caller): Task<NodeSummary[]> {
  return awaited(cluster.peers.nodes(), 'call');
}

export function* gather(caller: Caller, question: Question, nodeIds?: readonly string[]): Task<Gathering> {
  const { backend, cluster, confinement } = caller;
  const { scheduler, governor } = backend.database;
  const gathering = yield* awaited(
    cluster.peers.ask({ question: { ...question, confinement }, sessionId: backend.login.sessionId, nodeIds }),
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
    const message = `node ${nodeId} did not answer, so ${view} lacks its rows`;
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
