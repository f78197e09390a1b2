// Passes over all the rows of a locked table: to check them, index them, or store them afresh.

import { ByteWriter } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { isPause, type Task } from '../../base/task.ts';
import { tableKeyParts, writeKey } from '../../executor/rows/key-codec.ts';
import { tableCodec } from '../../executor/rows/row-codec.ts';
import { requireSnapshotIsNewest } from '../../executor/schema/transaction-schema.ts';
import { Exclusion, isCheckedByExclusion } from '../../executor/write/exclusion.ts';
import { IndexWriter } from '../../executor/write/index-writer.ts';
import { newestRows } from '../../executor/write/newest-rows.ts';
import { TableWriter } from '../../executor/write/table-writer.ts';
import { nextRowid } from '../../executor/write/target.ts';
import { buildTerms } from '../../executor/write/term-builder.ts';
import { TermWriter } from '../../executor/write/term-writer.ts';
import { describeKey, fieldsOf, refuseEmptyPeriod } from '../../executor/write/violations.ts';
import { layoutOfIndex } from '../../sql/functions/lookup/operator-classes.ts';
import type { Index, Storage, Table } from '../../sql/schema/objects.ts';
import { leavesOf } from '../../sql/schema/partitions.ts';
import { ownerOf } from '../../sql/schema/privileges.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import { withPages } from '../../storage/pages/miss.ts';
import type { SchemaEdit } from './edit.ts';

/** Gives the first table, of `table` and its partitions, that holds a row which passes the test. */
export function* findLeafWith(
  edit: SchemaEdit,
  table: Table,
  units: number,
  test: (row: Row) => boolean | Task<boolean>,
): Task<Table | undefined> {
  for (const leaf of leavesOf(edit.schema, edit.table(table))) {
    for (const row of newestRows(edit, leaf, units)) {
      if (isPause(row)) {
        yield row;
        continue;
      }
      const outcome = test(row);
      if (typeof outcome === 'boolean' ? outcome : yield* outcome) return leaf;
    }
  }
  return undefined;
}

function duplicated(edit: SchemaEdit, table: Table, index: Index, values: readonly Value[]): SqlError {
  const described = describeKey(edit.frame, table, index.parts, values);
  return new SqlError(SqlState.uniqueViolation, `could not create unique index "${index.name}"`, {
    ...fieldsOf(edit.frame, table),
    constraint: index.name,
    detail: described ? `Key ${described} is duplicated.` : 'Duplicate keys exist.',
  });
}

/** The table's expressions must not gain the rights of whoever rebuilds it. */
function asOwner({ frame, schema }: SchemaEdit, table: Table): SchemaEdit['frame'] {
  return frame.asStoredCode(ownerOf(schema, table));
}

export function* buildIndex(edit: SchemaEdit, index: Index, tree: Storage): Task {
  const { transaction } = edit;
  const table = edit.schema.get('table', index.table);
  const frame = asOwner(edit, table);
  requireSnapshotIsNewest(transaction, frame.view, table.storage);
  const keyParts = tableKeyParts(table, edit.schema);
  const layout = layoutOfIndex(index, table, edit.schema);
  if (layout.kind === 'inverted') {
    const terms = yield* TermWriter.compile(index, layout.parts, table, edit.names);
    return yield* buildTerms(
      frame,
      terms,
      table,
      newestRows(edit, table, 10),
      (key, value) => void transaction.add(tree, key, value),
    );
  }
  const writer = yield* IndexWriter.compile(index, tree, table, edit.names);
  const key = new ByteWriter();
  const entry = new ByteWriter();
  for (const row of newestRows(edit, table, writer.units)) {
    if (isPause(row)) {
      yield row;
      continue;
    }
    if (writer.callsRoutines) yield* writer.prepare(frame, row);
    if (
      index.unique &&
      writer.writeValues(frame, row, entry) === 'unique' &&
      (yield* withPages(() => writer.holderOf(transaction.latest, entry)))
    ) {
      throw duplicated(edit, table, index, writer.valuesOf(frame, row));
    }
    writeKey(keyParts, table.key, row, key.reset());
    if (writer.writeEntry(frame, row, key, entry)) transaction.add(tree, entry, key);
  }
  if (isCheckedByExclusion(index)) yield* checkExcluded(edit, table, writer);
}

function* checkExcluded(edit: SchemaEdit, table: Table, entries: IndexWriter): Task {
  const { schema } = edit;
  const frame = asOwner(edit, table);
  const { index } = entries;
  const keyParts = tableKeyParts(table, schema);
  const exclusion = new Exclusion(entries, { table, tree: table.storage, codec: tableCodec(table, schema) }, schema);
  const key = new ByteWriter();
  for (const row of newestRows(edit, table, entries.units)) {
    if (isPause(row)) {
      yield row;
      continue;
    }
    if (entries.callsRoutines) yield* entries.prepare(frame, row);
    const candidate = exclusion.candidateOf(frame, row);
    if (!candidate) continue;
    refuseEmptyPeriod(table, index, candidate.values);
    writeKey(keyParts, table.key, row, key.reset());
    const rival = yield* exclusion.findStored(frame, candidate, key);
    if (!rival) continue;
    if (!index.parts[0].operator) throw duplicated(edit, table, index, candidate.values);
    const [own, other] = [candidate, rival].map(({ values }) => describeKey(edit.frame, table, index.parts, values));
    throw new SqlError(SqlState.exclusionViolation, `could not create exclusion constraint "${index.name}"`, {
      ...fieldsOf(frame, table),
      constraint: index.name,
      detail: own ? `Key ${own} conflicts with key ${other}.` : 'Key conflicts exist.',
    });
  }
}

/** Whether the index is the primary key by which the table's own tree is ordered. */
export function ordersTable(
  table: Table,
  { constraint, unique, parts }: Pick<Index, 'constraint' | 'unique' | 'parts'>,
): boolean {
  if (constraint !== 'primary' || !unique || parts.length !== table.key.length) return false;
  return parts.every((part, i) => 'column' in part && part.column === table.key[i]);
}

export function storageFor(
  edit: SchemaEdit,
  table: Table,
  index: Pick<Index, 'constraint' | 'unique' | 'parts'>,
): Storage | undefined {
  return table.partitioning || ordersTable(table, index)
    ? undefined
    : edit.newStorage(table.storage.residence, table.namespace);
}

/** One that may call a routine gives a task. */
type Conversion = (row: Row, table: Table) => Row | Task<Row>;

/**
 * Moves the rows of tables into new trees, under the definitions that they have now.
 * `originals` are those that the rows were stored under, and `convert` takes a row from one to the other.
 */
export function* rewriteTables(edit: SchemaEdit, originals: readonly Table[], convert: Conversion): Task {
  const { schema, transaction } = edit;
  for (const original of originals) {
    requireSnapshotIsNewest(transaction, edit.frame.view, original.storage);
    const table = edit.changeTable(original, ({ columns, storage }) => ({
      columns: columns.map((column) => ({ ...column, missing: undefined })),
      storage: edit.newStorage(storage.residence, original.namespace),
    }));
    if (table.partitioning) continue;
    for (const index of schema.indexesOf(table)) {
      if (index.storage) transaction.clear(index.storage);
      edit.put({ ...index, storage: storageFor(edit, table, index) });
    }
    yield* copyRows(edit, original, table, convert);
    transaction.clear(original.storage);
    for (const index of schema.indexesOf(table)) if (index.storage) yield* buildIndex(edit, index, index.storage);
  }
}

function* copyRows(edit: SchemaEdit, original: Table, table: Table, convert: Conversion): Task {
  const writer = yield* TableWriter.compile(table, edit.names);
  for (const old of newestRows(edit, original, 50)) {
    if (isPause(old)) {
      yield old;
      continue;
    }
    const converted = convert(old, table);
    const row = Array.isArray(converted) ? converted : yield* converted;
    for (const [position, { hidden, notNull }] of table.columns.entries()) {
      if (hidden === 'rowid') row[position] ??= nextRowid(edit.transaction, table);
      else if (hidden) row[position] = null;
      else if (notNull && !notNull.unchecked && row[position] === null) throw containsNulls(edit, table, position);
    }
    if (yield* withPages(() => writer.load(asOwner(edit, table), row))) continue;
    const primary = edit.schema.indexesOf(table).find((index) => ordersTable(table, index)) as Index;
    throw duplicated(
      edit,
      table,
      primary,
      table.key.map((position) => row[position]),
    );
  }
}

export function containsNulls(edit: SchemaEdit, table: Table, position: number): SqlError {
  const column = table.columns[position].name;
  const message = `column "${column}" of relation "${table.name}" contains null values`;
  return new SqlError(SqlState.notNullViolation, message, { ...fieldsOf(edit.frame, table), column });
}
