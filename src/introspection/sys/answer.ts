// The answering side of `Peers`.

import { invariant } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { DatabaseRecord } from '../../catalog/databases.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Database } from '../../tenant/database.ts';
import type { Login } from '../../tenant/login.ts';
import { databaseDirectory, type NodeShare } from '../../tenant/node.ts';
import type { PeerReply, PeerRequest } from '../../tenant/peers.ts';
import { readSummaries } from '../../tenant/summary.ts';
import { historyPage } from './history.ts';
import { deliverSignal } from './signals.ts';
import { UNLISTED_VIEWS } from './unlisted.ts';
import type { ExecutorState, RowStream, SystemView, Viewer } from './view.ts';
import { VIEWS } from './views.ts';

const ROWS_PER_CHUNK = 16;
const UNITS_PER_ROW = 50;
const SUMMARIES_PER_READ = 16;

export function* answer(executor: ExecutorState, request: PeerRequest): Task<PeerReply> {
  const { question } = request;
  const visible = request.databaseIds && new Set<string | undefined>(request.databaseIds);
  const entered = new Set(request.enteredIds);
  const { confinement } = question;
  const isWithin = (id: string | undefined): boolean => !confinement || id === confinement.databaseId;
  const isHeld = (id: string | undefined): boolean => isWithin(id) && (visible?.has(id) ?? true);
  const isVisible = (id: string | undefined): boolean => isHeld(id) && confinement?.sessionId === undefined;
  const databases = [...executor.databases.values()].filter(
    ({ record: { id } }) => isHeld(id) || (isWithin(id) && entered.has(id)),
  );
  const page = question.kind === 'history' ? yield* historyPage(executor, question, isVisible) : undefined;
  const isOwn = ({ userName, sessionId }: Login): boolean =>
    userName === request.userName && sessionId === (confinement?.sessionId ?? sessionId);
  const viewer = { isAdministrator: request.isAdministrator && !confinement, sees: isVisible, isOwn };
  const chunks = yield* encode(page?.lines ?? rowsFor(request, executor, databases, viewer));
  const { scheduler } = executor;
  const cpuUs = scheduler.unbilledUs(scheduler.clock.nowMs()) + scheduler.current.cpuUs;
  const databaseIds = databases.map(({ record }) => record.id);
  return { nodeId: executor.node.id, chunks: chunks ?? [], isOverLimit: !chunks, databaseIds, next: page?.next, cpuUs };
}

function* rowsFor(
  { question, userName }: PeerRequest,
  executor: ExecutorState,
  databases: readonly Database[],
  viewer: Viewer,
): RowStream {
  if (question.kind === 'kill' || question.kind === 'signal')
    return yield* deliverSignal(question, databases, userName, viewer);
  const view = 'view' in question && [...VIEWS, ...UNLISTED_VIEWS].find(({ name }) => name === question.view);
  invariant(view, 'the view exists');
  if (question.kind === 'closed') return yield* closedRows(view, question.databases, executor.node);
  yield* view.ofExecutor?.(executor, viewer) ?? [];
  for (const database of databases) {
    if (view.isBySession || viewer.sees(database.record.id)) yield* view.ofDatabase?.(database, viewer, executor) ?? [];
    if (sliceOver()) yield;
  }
}

function* closedRows(view: SystemView, records: readonly DatabaseRecord[], node: NodeShare): RowStream {
  if (!view.ofClosed) return;
  for (let at = 0; at < records.length; at += SUMMARIES_PER_READ) {
    const batch = records.slice(at, at + SUMMARIES_PER_READ);
    const directories = batch.map(({ id }) => databaseDirectory(node.dataDirectory, id));
    const summaries = yield* readSummaries(directories);
    for (const [index, record] of batch.entries())
      yield* view.ofClosed(record, summaries[index], node.id, directories[index]);
  }
}

/** Undefined if there is too much. */
function* encode(rows: RowStream): Task<string[] | undefined> {
  const chunks: string[] = [];
  const pending: Row[] = [];
  let bytes = 0;
  for (const row of rows) {
    if (!Array.isArray(row)) {
      yield row;
      continue;
    }
    if (pending.push(row) === ROWS_PER_CHUNK) {
      const chunk = JSON.stringify(pending.splice(0));
      chunks.push(chunk);
      bytes += chunk.length;
    }
    if (bytes > LIMITS.viewAnswerBytes) return undefined;
    if (sliceOver(UNITS_PER_ROW)) yield;
  }
  if (pending.length > 0) chunks.push(JSON.stringify(pending));
  return chunks;
}
