// What a started statement gives: its command, and rows that are read in one go or a few at a time.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Rows } from '../../executor/collections/batch.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Client, ResultFormats, ResultShape } from './contract.ts';

export type RowSink = Pick<Client, 'rows'>;

export const ALL_ROWS = Number.POSITIVE_INFINITY;

const ALL_TEXT: ResultFormats = [];

export class Result {
  /** Absent where the tag has no count. Where there are rows, it counts those of the last `read`. */
  rowCount: number | undefined = undefined;
  isFinished = false;
  /** What the simple protocol sends its columns as. */
  formats = ALL_TEXT;
  /** Whether it reads only `sys`, so that reading further rows needs no admission. */
  readsOnlySystem = false;
  /** The part of a batch that the last `read` had no room for. */
  private rest: Row[] | undefined = undefined;

  constructor(
    readonly command: string,
    readonly columns?: readonly ResultColumn[],
    protected rows?: Rows,
  ) {}

  counting(rowCount: number): this {
    this.rowCount = rowCount;
    return this;
  }

  /** Reads up to `limit` rows, which go to the sink if there is a `shape` and are otherwise only counted. */
  *read(limit: number, sink: RowSink, shape: ResultShape | undefined): Task {
    const { rows } = this;
    let count = 0;
    while (rows && count < limit) {
      let batch = this.rest;
      this.rest = undefined;
      if (!batch) {
        const step = rows.next();
        if (step.done) break;
        if (!Array.isArray(step.value)) {
          yield step.value;
          continue;
        }
        batch = step.value;
      }
      if (batch.length > limit - count) this.rest = batch.splice(limit - count);
      count += batch.length;
      if (shape) yield* sink.rows(batch, shape);
    }
    if (rows && this.rowCount !== undefined) this.rowCount = count;
    this.isFinished = count < limit;
    const rest = this.isFinished ? this.afterLastRow() : undefined;
    if (rest) yield* rest;
  }

  /** Ends the statement's work, or gives the task that will. */
  protected afterLastRow(): Task | undefined {
    return undefined;
  }

  /** For a few rows that the session itself needs. */
  *take(limit: number): Task<Row[]> {
    const taken: Row[] = [];
    const sink: RowSink = {
      *rows(batch): Task {
        if (sliceOver(taken.push(...batch))) yield;
      },
    };
    yield* this.read(limit, sink, { columns: this.columns ?? [], formats: [] });
    return taken;
  }

  /** May be called at any point, and again. */
  close(): void {
    this.rest = undefined;
    this.rows?.return();
  }
}

/** Throws if a result is no longer what the client was told to expect. */
export function checkResultShape(told: Result['columns'], columns: Result['columns']): void {
  if (told === columns) return;
  const isSame = (a: ResultColumn, b: ResultColumn): boolean =>
    a.name === b.name && a.type.oid === b.type.oid && a.typmod === b.typmod;
  if (told && told.length === columns?.length && told.every((column, i) => isSame(column, columns[i]))) return;
  // Drivers look for this routine name in the error, and prepare the statement again when they find it.
  const fields = { routine: 'RevalidateCachedQuery' };
  throw new SqlError(SqlState.featureNotSupported, 'cached plan must not change result type', fields);
}

export function textColumns(...names: string[]): ResultColumn[] {
  return names.map((name) => ({ name, type: Types.text, typmod: -1 }));
}

export function* listed(rows: Row[]): Rows {
  if (rows.length > 0) yield rows;
}
