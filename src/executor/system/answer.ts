// The answering side of `Peers`.

import { invariant } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Database } from '../database.ts';
import type { Executor } from '../executor.ts';
import type { PeerReply, PeerRequest } from '../peers.ts';
import { deliverSignal } from './signals.ts';
import { type RowStream, SYSTEM_SCHEMA } from './view.ts';
import { systemRelation } from './views.ts';

const ROWS_PER_CHUNK = 16;
const UNITS_PER_ROW = 50;

export function* answer(executor: Executor, request: PeerRequest): Task<PeerReply> {
  const { question, userName } = request;
  const visible = request.databaseIds && new Set<string | undefined>(request.databaseIds);
  const isVisible = (id: string | undefined): boolean => visible?.has(id) ?? true;
  const databases = [...executor.databases.values()].filter(({ record }) => isVisible(record.id));
  const rows =
    question.kind === 'rows'
      ? viewRows(question.view, executor, databases, isVisible)
      : deliverSignal(question, databases, userName);
  const chunks = yield* encode(rows);
  const { scheduler } = executor;
  const cpuUs = scheduler.unbilledUs(scheduler.clock.nowMs()) + scheduler.current.cpuUs;
  return { chunks: chunks ?? [], isOverLimit: !chunks, databaseIds: databases.map(({ record }) => record.id), cpuUs };
}

function* viewRows(
  name: string,
  executor: Executor,
  databases: readonly Database[],
  isVisible: (id: string | undefined) => boolean,
): RowStream {
  const view = systemRelation(SYSTEM_SCHEMA, name);
  invariant(view, `sys.${name} exists`);
  yield* view.ofExecutor?.(executor, isVisible) ?? [];
  for (const database of databases) {
    yield* view.ofDatabase?.(database) ?? [];
    if (sliceOver()) yield;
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
