// The sizes of a database and its tables. A copy is kept in a file, so that a view need not open every store.
// 1. The file is rewritten each minute in which the database works, and when it closes. After a crash it may be stale.

import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import type { Index, Table } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Store } from '../../storage/contract.ts';
import type { SchemaCache } from '../ddl/cache.ts';

interface Summary {
  readonly memoryPages: number;
  readonly diskPages: number;
  /** As in `sys.tables`, without the database. */
  readonly tables: Row[];
}

const FILE = 'summary.json';
const NO_SESSION = 0;
const UNITS_PER_FILE = 300;

export function readSummary(directory: string): Summary {
  spend(UNITS_PER_FILE);
  try {
    return JSON.parse(readFileSync(join(directory, FILE), 'utf8'));
  } catch {
    // It has not been used yet, or a crash came before the file was synced. Its next use writes another.
    return { memoryPages: 0, diskPages: 0, tables: [] };
  }
}

export function* storeSummary(directory: string, store: Store, schemas: SchemaCache): Task {
  const { memoryPages, diskPages } = store.usage();
  const summary: Summary = { memoryPages, diskPages, tables: yield* tableRows(store, schemas) };
  const path = join(directory, FILE);
  writeFileSync(`${path}.new`, JSON.stringify(summary));
  renameSync(`${path}.new`, path);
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
