// The sizes of a database and its tables. A copy is kept in a file, so that a view need not open every store.
// 1. The file is rewritten each minute in which the database works, and when it closes. After a crash it may be stale.

import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { LIMITS } from '../base/limits.ts';
import { awaited, sliceOver, type Task } from '../base/task.ts';
import type { SchemaCache } from '../executor/schema/cache.ts';
import type { Index, Table } from '../sql/schema/objects.ts';
import type { Schema } from '../sql/schema/schema.ts';
import type { Row } from '../sql/types/type.ts';
import type { Store } from '../storage/contract.ts';
import type { HistoryState } from '../storage/past.ts';
import { folderBytes } from './folder-size.ts';

export interface Summary {
  readonly memoryPages: number;
  readonly diskPages: number;
  /** Of the files in the database's folder. They are measured afresh if the file does not say. */
  readonly fileBytes?: number;
  readonly history?: HistoryState;
  /** As in `sys.tables`, without the database. */
  readonly tables: Row[];
}

const FILE = 'summary.json';
const NO_SESSION = 0;
const UNITS_PER_FILE = 20;
const UNUSED: Summary = { memoryPages: 0, diskPages: 0, tables: [] };

/** However many sessions read the views, they hold only a few threads of libuv's pool. */
const reading = pLimit(LIMITS.transfersInFlight);

export function* readSummaries(directories: readonly string[]): Task<Summary[]> {
  const read = (directory: string): Promise<string> => readFile(join(directory, FILE), 'utf8').catch(() => '');
  const summaries: Summary[] = [];
  for (const [index, text] of (yield* awaited(reading.map(directories, read), 'io')).entries()) {
    const summary = parseSummary(text);
    summaries.push({ ...summary, fileBytes: summary.fileBytes ?? (yield* folderBytes(directories[index])) });
    if (sliceOver(UNITS_PER_FILE + (text.length >> 3))) yield;
  }
  return summaries;
}

export function* readSummary(directory: string): Task<Summary> {
  return (yield* readSummaries([directory]))[0];
}

/** A database may not have been used yet, or a crash came before its file was synced. Its next use writes another. */
function parseSummary(text: string): Summary {
  try {
    return text ? JSON.parse(text) : UNUSED;
  } catch {
    return UNUSED;
  }
}

export function* summaryOf(store: Store, schemas: SchemaCache): Task<Summary> {
  const { memoryPages, diskPages } = store.usage();
  return { memoryPages, diskPages, tables: yield* tableRows(store, schemas) };
}

/** One at a time for each directory. */
export function* writeSummary(directory: string, sizes: Summary): Task {
  const summary: Summary = { ...sizes, fileBytes: yield* folderBytes(directory) };
  const path = join(directory, FILE);
  yield* awaited(writeFile(`${path}.new`, JSON.stringify(summary)), 'io');
  yield* awaited(rename(`${path}.new`, path), 'io');
}

export function* tableRows(store: Store, schemas: SchemaCache): Task<Row[]> {
  const schema = yield* newestSchema(store, schemas);
  const rows: Row[] = [];
  for (const object of schema.objects.values()) {
    if (object.kind === 'table' || object.kind === 'index') rows.push(tableRow(object, schema, store));
    if (sliceOver(10)) yield;
  }
  return rows;
}

function* newestSchema(store: Store, schemas: SchemaCache): Task<Schema> {
  const transaction = store.begin('read committed', NO_SESSION);
  const view = transaction.openView();
  try {
    return (yield* schemas.load(view)).schema;
  } finally {
    view.release();
    transaction.rollback();
  }
}

/** A primary key that orders its table's own tree has that table's rows, and no pages of its own. */
function tableRow(object: Table | Index, schema: Schema, store: Store): Row {
  const table = object.kind === 'table' ? object : schema.get('table', object.table);
  const tree = object.storage ?? table.storage;
  const { entries, pages } = store.sizeOf(tree);
  const kind = object.kind === 'table' && object.partitionOf ? 'partition' : object.kind;
  const namespace = schema.get('namespace', object.namespace).name;
  return [object.name, kind, tree.residence, entries, object.storage ? pages : 0, namespace, table.name];
}
