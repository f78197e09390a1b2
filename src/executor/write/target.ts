// All that is compiled for writing one table, once for each schema: its rules, its routing and its writer.

import type { Task } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import type { Table } from '../../sql/schema/objects.ts';
import { lineageOf, type Router, routerOf } from '../../sql/schema/partitions.ts';
import { SchemaMemo } from '../../sql/schema/schema.ts';
import type { Row, Value } from '../../sql/types/type.ts';
import type { Transaction } from '../../storage/contract.ts';
import type { WriteFrame } from '../frame.ts';
import { ROWID_COUNTER } from '../schema/layout.ts';
import { TEMPORARY_ROWID_COUNTER } from '../schema/session-temporaries.ts';
import { Exclusion, isCheckedByExclusion } from './exclusion.ts';
import { type Reference, referencesFrom, referencesTo } from './reference.ts';
import { compileSources, compileStored, evaluateInSteps, type RowFunction } from './stored-expression.ts';
import { TableWriter } from './table-writer.ts';
import { type RelationTriggers, triggersOf } from './triggers.ts';
import { checkViolation, noPartition, nullViolation, partitionViolation } from './violations.ts';

export interface WriteTarget {
  readonly table: Table;
  readonly writer: TableWriter;
  readonly exclusions: readonly Exclusion[];
  /** The position of the rowid column, or -1. */
  readonly rowid: number;
  readonly generated: readonly (RowFunction & { readonly position: number })[];
  readonly required: readonly number[];
  /** By name, which is the order in which PostgreSQL tries them. */
  readonly checks: readonly (RowFunction & { readonly name: string })[];
  /** Foreign keys of this table, and to it. */
  readonly outgoing: readonly Reference[];
  readonly incoming: readonly Reference[];
  readonly routing: { readonly key: readonly RowFunction[]; readonly router: Router } | undefined;
  /** If so, `table` only stands in for it, and its INSTEAD OF triggers take the rows. */
  readonly isView: boolean;
  readonly triggers: RelationTriggers | undefined;
  /** Whether a generated column or a check calls a stored routine, so that `finishRowInSteps` is needed. */
  readonly callsRoutines: boolean;
  /** What it is a partition of. */
  readonly parent: WriteTarget | undefined;
  /** Of `sliceOver`, for writing one row. */
  readonly units: number;
}

const targets = new SchemaMemo<Table, WriteTarget>();

export function* targetOf(names: NameEnvironment, table: Table): Task<WriteTarget> {
  return targets.get(names.schema, table) ?? targets.set(names.schema, table, yield* compileTarget(names, table));
}

function* compileTarget(names: NameEnvironment, table: Table): Task<WriteTarget> {
  const { schema } = names;
  const { columns, partitioning, partitionOf } = table;
  const parent = partitionOf && (yield* targetOf(names, schema.get('table', partitionOf.parent)));
  const named = schema.find(table.oid);
  const view = named?.kind === 'view' ? named : undefined;
  const generated = [];
  for (const [position, { generated: stored, type, typmod }] of columns.entries()) {
    if (stored === undefined) continue;
    generated.push({ position, ...(yield* compileStored(stored, table, names, schema.type(type), typmod)) });
  }
  const checks = [...(parent?.checks ?? [])];
  for (const { name, expression, unenforced } of table.checks) {
    if (!unenforced) checks.push({ name, ...(yield* compileStored(expression, table, names)) });
  }
  const keyed = table.skipsForeignKeys ? [] : lineageOf(schema, table);
  const writer = yield* TableWriter.compile(table, names);
  return {
    table,
    writer,
    exclusions: writer.indexes.flatMap((each) =>
      isCheckedByExclusion(each.index) ? new Exclusion(each, writer, schema) : [],
    ),
    rowid: columns.findIndex((column) => column.hidden === 'rowid'),
    generated,
    required: columns.flatMap((column, position) => (column.notNull ? position : [])),
    checks: checks.sort((a, b) => (a.name < b.name ? -1 : 1)),
    outgoing: keyed.flatMap((member) => referencesFrom(schema, member)).filter(({ key }) => !key.unenforced),
    incoming: keyed.flatMap((member) => referencesTo(schema, member)).filter(({ key }) => !key.unenforced),
    routing: partitioning && {
      key: yield* compileSources(partitioning.key, table, names),
      router: routerOf(schema, table),
    },
    triggers: yield* triggersOf(names, view ?? table),
    isView: view !== undefined,
    callsRoutines: [...generated, ...checks].some(({ inSteps }) => inSteps),
    parent,
    units: [...generated, ...checks].reduce((sum, { units }) => sum + units, writer.units),
  };
}

/** One counter serves all tables, so a row keeps its id when it moves between partitions. */
export function nextRowid(transaction: Transaction, table: Table): number {
  const counter = isTemporary(table.oid) ? TEMPORARY_ROWID_COUNTER : ROWID_COUNTER;
  const rowid = ((transaction.readCounter(counter) as number | undefined) ?? 0) + 1;
  transaction.writeCounter(counter, rowid);
  return rowid;
}

/** Computes the generated columns, and checks what can be checked of a row on its own. */
export function finishRow(frame: WriteFrame, { table, generated, required, checks }: WriteTarget, row: Row): void {
  for (const { position, evaluate } of generated) row[position] = evaluate(row, frame);
  for (const position of required) if (row[position] === null) throw nullViolation(frame, table, position, row);
  for (const { name, evaluate } of checks)
    if (evaluate(row, frame) === false) throw checkViolation(frame, table, name, row);
}

export function* finishRowInSteps(
  frame: WriteFrame,
  { table, generated, required, checks }: WriteTarget,
  row: Row,
): Task {
  for (const column of generated) row[column.position] = yield* evaluateInSteps(column, row, frame);
  for (const position of required) if (row[position] === null) throw nullViolation(frame, table, position, row);
  for (const check of checks)
    if ((yield* evaluateInSteps(check, row, frame)) === false) throw checkViolation(frame, table, check.name, row);
}

function partitionKeyOf(frame: WriteFrame, { routing }: WriteTarget, row: Row): Value[] {
  return routing?.key.map((part) => part.evaluate(row, frame)) ?? [];
}

/** Makes the calls that may pause, after which `partitionKeyOf` knows their values. */
function* prepareKey(frame: WriteFrame, { routing }: WriteTarget, row: Row): Task {
  for (const part of routing?.key ?? []) yield* evaluateInSteps(part, row, frame);
}

/** Follows the row down from `target`, to a table that stores rows or to one with no partition for it. */
export function* descend(frame: WriteFrame, target: WriteTarget, row: Row): Task<WriteTarget> {
  for (let reached = target; ; ) {
    if (reached.routing?.key.some(callsRoutines)) yield* prepareKey(frame, reached, row);
    const partition = reached.routing?.router.route(partitionKeyOf(frame, reached, row));
    if (!partition) return reached;
    reached = targets.get(frame.names.schema, partition) ?? (yield* targetOf(frame.names, partition));
  }
}

/** Whether the row is within the bounds of the table, and of all above it. */
export function* belongsIn(frame: WriteFrame, target: WriteTarget, row: Row): Task<boolean> {
  for (let { table, parent } = target; parent; { table, parent } = parent) {
    if (parent.routing?.key.some(callsRoutines)) yield* prepareKey(frame, parent, row);
    if (parent.routing?.router.route(partitionKeyOf(frame, parent, row)) !== table) return false;
  }
  return true;
}

function callsRoutines(part: RowFunction): boolean {
  return part.callsRoutines === true;
}

/** The table that is to store a row written to `target`. */
export function* leafFor(frame: WriteFrame, target: WriteTarget, row: Row): Task<WriteTarget> {
  if (target.parent && !(yield* belongsIn(frame, target, row))) throw partitionViolation(frame, target.table, row);
  const leaf = yield* descend(frame, target, row);
  if (leaf.routing) throw noPartition(frame, leaf.table, partitionKeyOf(frame, leaf, row));
  return leaf;
}
