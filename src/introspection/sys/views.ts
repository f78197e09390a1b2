// The views in `sys`: finding one, and reading it.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { Batch, type Rows } from '../../executor/collections/batch.ts';
import type { SystemRead } from '../../executor/frame.ts';
import { formatBytes } from '../../governor/quantity.ts';
import type { SystemRelation } from '../../sql/plan/plan.ts';
import type { Caller } from '../../tenant/caller.ts';
import type { PeerReply } from '../../tenant/peers.ts';
import { events, queries, sessions } from './activity.ts';
import { gatherRows, knownNodes, rowsOf } from './gather.ts';
import { usageHistory } from './history.ts';
import { databases, databaseUsage, grants, nodes, quotaAdvice, tables, tokens, users } from './inventory.ts';
import { usageDaily } from './ledger.ts';
import { droppedDatabases } from './recovery.ts';
import { replication } from './replication.ts';
import { nodeQueryStats, queryStats } from './statistics.ts';
import { databaseOptions, tiers } from './tiers.ts';
import { type RowStream, SYSTEM_SCHEMA, type SystemView } from './view.ts';

export const VIEWS: readonly SystemView[] = [
  nodes,
  users,
  databases,
  databaseUsage,
  tables,
  sessions,
  queries,
  queryStats,
  nodeQueryStats,
  events,
  usageHistory,
  replication,
  grants,
  tokens,
  droppedDatabases,
  tiers,
  databaseOptions,
  usageDaily,
  quotaAdvice,
];

const UNITS_PER_ROW = 20;

export function systemRelation(schema: string, name: string): SystemView | undefined {
  return schema === SYSTEM_SCHEMA ? VIEWS.find((view) => view.name === name) : undefined;
}

/** The rows that the session's user may see, of a relation that `systemRelation` gave. */
export function* systemRows(
  caller: Caller,
  relation: SystemRelation,
  memory: MemoryBudget,
  { positions, testOf }: SystemRead,
): Rows {
  const view: SystemView = relation;
  const isGathered = view.ofDatabase ?? view.ofExecutor;
  const replies = isGathered ? yield* ask(caller, view, testOf?.('node_id')) : [];
  if (replies.some((reply) => reply.isOverLimit)) throw tooLarge(`sys.${view.name}`);
  const bytes = replies.flatMap((reply) => reply.chunks).reduce((total, chunk) => total + chunk.length, 0);
  memory.reserve(bytes);
  try {
    const sent = rowsOf(replies);
    yield* batches(narrowed(view.assemble?.({ caller, memory, replies, positions, testOf }, sent) ?? sent, positions));
  } finally {
    memory.release(bytes);
  }
}

function* ask(caller: Caller, view: SystemView, wantsNode?: (nodeId: string) => boolean): Task<readonly PeerReply[]> {
  const { name, ofClosed, oncePerDatabase = false } = view;
  const nodeIds = wantsNode && (yield* knownNodes(caller)).map(({ id }) => id).filter(wantsNode);
  const question = { kind: 'rows', view: name, withClosed: ofClosed !== undefined, oncePerDatabase } as const;
  return yield* gatherRows(caller, `sys.${name}`, question, nodeIds);
}

function* narrowed(rows: RowStream, positions: readonly number[]): RowStream {
  for (const row of rows) yield Array.isArray(row) ? positions.map((position) => row[position]) : row;
}

export function* batches(rows: RowStream): Rows {
  const batch = new Batch();
  for (const row of rows) {
    if (!Array.isArray(row)) yield row;
    else if (batch.add(row, 0)) yield batch.take();
    if (sliceOver(UNITS_PER_ROW)) yield;
  }
  if (batch.hasRows) yield batch.take();
}

export function tooLarge(title: string): SqlError {
  const message = `${title} holds over ${formatBytes(LIMITS.viewAnswerBytes)} on one executor, which is the limit`;
  const hint = 'For statistics, lower stats_max_statements or stats_window.';
  return new SqlError(SqlState.programLimitExceeded, message, { hint });
}
