// ALTER COLUMN ... TYPE and SET EXPRESSION, which give a column new values.

import type { AlterTableCmd, ColumnDef, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { referencesFrom, referencesTo } from '../../executor/write/reference.ts';
import { evaluateInSteps, rowFunctionOf } from '../../executor/write/stored-expression.ts';
import { requireColumn } from '../../sql/bind/command-names.ts';
import { bodyOf } from '../../sql/bind/command-syntax.ts';
import { findCast } from '../../sql/functions/lookup/casts.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import { defaultOf } from '../../sql/planner.ts';
import { expressionsIn, positionsIn } from '../../sql/schema/edges.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import { type Column, type CompositeType, type Index, queryOf, type Table } from '../../sql/schema/objects.ts';
import { familyOf, typeOfSource } from '../../sql/schema/partitions.ts';
import type { StoredExpression } from '../../sql/schema/tree.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';
import { chooseClass } from './access-methods.ts';
import { fillColumn } from './alter-column.ts';
import { checkIdentityType, generationFrom, plainColumn } from './columns.ts';
import { checkOf, validateCheck } from './constraints.ts';
import { describe, refuseIfPartitionKey, usersOf, whole } from './dependencies.ts';
import type { SchemaEdit } from './edit.ts';
import { checkOperators } from './exclusions.ts';
import { restated, rowExpression } from './expressions.ts';
import { checkKeyTypes, validateForeignKey } from './foreign-keys.ts';
import { predicateOf, valueSourceOf } from './indexes.ts';
import { changeSequence } from './sequences.ts';
import { rewriteTables } from './table-rows.ts';

export interface TypeChange {
  readonly position: number;
  readonly type: Type;
  readonly typmod: number;
  readonly collation: Column['collation'];
  /** The column's new value, from the row as it was before the statement. */
  readonly conversion: Expression;
  readonly keepsValues: boolean;
}

export function readTypeChange(edit: SchemaEdit, table: Table, { name, def }: AlterTableCmd): TypeChange {
  const definition = bodyOf(def, 'ColumnDef') as ColumnDef;
  const position = requireColumn(table, name);
  const old = table.columns[position];
  if (table.partitionOf) throw new SqlError(SqlState.invalidTableDefinition, `cannot alter inherited column "${name}"`);
  if (old.generated && definition.raw_default) {
    throw new SqlError(
      SqlState.invalidColumnDefinition,
      'cannot specify USING when altering type of generated column',
      {
        detail: `Column "${name}" is a generated column.`,
      },
    );
  }
  refuseIfPartitionKey(edit.schema, table, position, 'alter');
  const { type: typeOid, typmod, collation } = plainColumn(edit, { ...definition, colname: old.name }, false);
  const type = edit.schema.type(typeOid);
  const conversion = conversionOf(edit, table, old, definition.raw_default, type, typmod);
  const keepsValues = !definition.raw_default && keepsBytes(edit.schema.type(old.type), old.typmod, type, typmod);
  return { position, type, typmod, collation, conversion, keepsValues };
}

/** All the changes of one statement take one pass over the rows, and constraints are checked only after it. */
export function* changeTypes(edit: SchemaEdit, table: Table, changes: readonly TypeChange[]): Task {
  const { schema } = edit;
  const originals = familyOf(schema, table);
  for (const change of changes) yield* retypeColumn(edit, originals, change);
  let rewrites = changes.some((change) => !change.keepsValues);
  for (const member of familyOf(schema, edit.table(table))) {
    for (const { position } of changes) checkDefault(edit, member, position);
    yield* retypeGenerated(edit, member, changes);
    yield* retypeChecks(edit, member, changes);
    yield* retypeStatistics(edit, member);
    for (const { position } of changes) {
      for (const index of schema.indexesOf(member))
        rewrites = (yield* retypeIndex(edit, member, index, position)) || rewrites;
    }
  }
  if (rewrites) {
    const conversions = changes.map(({ conversion }) => rowFunctionOf(conversion, table));
    yield* rewriteTables(edit, originals, function* (old) {
      const row = old.slice();
      for (const [i, conversion] of conversions.entries()) {
        row[changes[i].position] = yield* evaluateInSteps(conversion, old, edit.frame);
        spend(conversion.units);
      }
      return row;
    });
  }
  for (const member of originals) {
    for (const { position, keepsValues } of changes) yield* recheck(edit, edit.table(member), position, keepsValues);
  }
}

export function* setExpression(edit: SchemaEdit, table: Table, { name, def }: AlterTableCmd): Task {
  const position = requireColumn(table, name);
  if (!table.columns[position].generated) {
    const message = `column "${name}" of relation "${table.name}" is not a generated column`;
    throw new SqlError(SqlState.objectNotInPrerequisiteState, message);
  }
  yield* edit.changeColumn(table, position, { generated: generationFrom(edit, table, position, def as Node) });
  yield* fillColumn(edit, edit.table(table), position);
  for (const member of familyOf(edit.schema, edit.table(table))) yield* recheck(edit, member, position, false);
}

function* retypeColumn(
  edit: SchemaEdit,
  originals: readonly Table[],
  { position, type, typmod, collation }: TypeChange,
): Task {
  const [table] = originals;
  const old = table.columns[position];
  const current = edit.table(table).columns[position];
  if (current.type !== old.type || current.typmod !== old.typmod)
    throw new SqlError(SqlState.featureNotSupported, `cannot alter type of column "${old.name}" twice`);
  yield* refuseIfUsed(edit, originals, position);
  if (old.identity && old.sequence !== undefined) {
    checkIdentityType(type);
    changeSequence(edit, edit.schema.get('sequence', old.sequence), new Map(), type);
  }
  yield* edit.changeColumn(table, position, { type: type.oid, typmod, collation });
}

export function* refuseIfUsed(edit: SchemaEdit, family: readonly (Table | CompositeType)[], position: number): Task {
  const { name } = family[0].columns[position];
  for (const member of family) {
    const dependents = (yield* usersOf(edit.schema, member.oid, position)).map(({ item }) => item);
    const view = dependents.find(({ object }) => queryOf(object));
    if (view) {
      throw new SqlError(SqlState.featureNotSupported, 'cannot alter type of a column used by a view or rule', {
        detail: `rule _RETURN on ${describe(view, edit.names)} depends on column "${name}"`,
      });
    }
    if (dependents.some(({ object }) => object.kind === 'trigger'))
      throw new SqlError(SqlState.featureNotSupported, 'cannot alter type of a column used in a trigger definition');
    if (dependents.some(({ object }) => object.kind === 'routine'))
      throw new SqlError(SqlState.featureNotSupported, 'cannot alter type of a column used by a function or procedure');
    if (dependents.some(({ object }) => object.kind === 'policy'))
      throw new SqlError(SqlState.featureNotSupported, 'cannot alter type of a column used in a policy definition');
    const domain = member.kind === 'table' && dependents.find(({ object }) => object.kind === 'type');
    if (domain)
      throw unsupported(`changing the type of a field that ${describe(whole(domain.object), edit.names)} reads`);
    if (dependents.some(({ kind }) => kind === 'column')) {
      throw new SqlError(SqlState.featureNotSupported, 'cannot alter type of a column used by a generated column');
    }
  }
}

function conversionOf(
  edit: SchemaEdit,
  table: Table,
  old: Column,
  using: Node | undefined,
  type: Type,
  typmod: number,
): Expression {
  const node = using ?? { ColumnRef: { fields: [{ String: { sval: old.name } }] } };
  const clause = 'transform expressions';
  const from = rowExpression(node, table, edit.names, { clause });
  if (from.type === type || from.kind === 'constant' || findCast(from.type, type, 'assignment')) {
    return rowExpression(node, table, edit.names, { clause, type, typmod, column: old.name });
  }
  const subject = `${using ? 'result of USING clause for ' : ''}column "${old.name}"`;
  throw new SqlError(SqlState.datatypeMismatch, `${subject} cannot be cast automatically to type ${type.sqlName}`, {
    hint: using
      ? 'You might need to add an explicit cast.'
      : `You might need to specify "USING ${quoteName(old.name)}::${type.sqlName}".`,
  });
}

/** Whether every stored value and key stays as it is, as from integer to bigint or to a longer varchar. */
function keepsBytes(from: Type, fromTypmod: number, to: Type, typmod: number): boolean {
  if (from !== to && (to.domain || to.element?.domain)) return false;
  const isRelabelled =
    from === to || (from.write === to.write && from.order === to.order && !findCast(from, to, 'assignment')?.convert);
  if (!isRelabelled) return false;
  return (
    typmod < 0 ||
    (from === to && (typmod === fromTypmod || (to === Types.varchar && fromTypmod >= 0 && typmod > fromTypmod)))
  );
}

function checkDefault(edit: SchemaEdit, table: Table, position: number): void {
  try {
    defaultOf(table, position, edit.names);
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    const { name, type } = table.columns[position];
    const message = `default for column "${name}" cannot be cast automatically to type ${edit.schema.type(type).sqlName}`;
    throw new SqlError(SqlState.datatypeMismatch, message);
  }
}

/** Gives true if the index's entries may differ even where the column's values stay. */
function* retypeIndex(edit: SchemaEdit, table: Table, index: Index, position: number): Task<boolean> {
  if (sliceOver(10)) yield;
  const { names } = edit;
  const reads = ({ columns }: StoredExpression): boolean => columns.includes(position);
  const isComputed = expressionsIn(index.parts).some(reads) || (!!index.predicate && reads(index.predicate));
  if (!isComputed && !positionsIn(index.parts).includes(position)) return false;
  const parts = index.parts.map((part) => {
    const source =
      'column' in part || !isComputed
        ? part
        : valueSourceOf(edit, table, { expr: restated(part.expression, table, names) }, 'index');
    const { collation, operatorClass, extension, classOptions, descending, nullsFirst, operator } = part;
    const chosen = operatorClass
      ? { extension, operatorClass, classOptions }
      : chooseClass(names, index.method ?? 'btree', typeOfSource(edit.schema, table, source), {});
    return { ...source, collation, ...chosen, descending, nullsFirst, operator };
  });
  checkOperators(edit.schema, table, parts, index.method);
  const predicate =
    index.predicate && isComputed ? predicateOf(edit, table, restated(index.predicate, table, names)) : index.predicate;
  edit.put({ ...index, parts, predicate });
  return isComputed || index.method !== undefined;
}

function* retypeStatistics(edit: SchemaEdit, table: Table): Task {
  for (const object of edit.schema.dependentsOn(table.oid)) {
    if (sliceOver()) yield;
    if (object.kind !== 'statistics') continue;
    const sources = object.sources.map((source) =>
      'column' in source
        ? source
        : valueSourceOf(edit, table, { expr: restated(source.expression, table, edit.names) }, 'statistics'),
    );
    edit.ownership.waive(object);
    edit.put({ ...object, sources });
  }
}

/** An expression must suit its column's new type, and still be immutable once it is cast to that. */
function* retypeGenerated(edit: SchemaEdit, table: Table, changes: readonly TypeChange[]): Task {
  for (const { position } of changes) {
    const old = table.columns[position].generated;
    if (!old) continue;
    const generated = generationFrom(edit, table, position, restated(old, table, edit.names));
    yield* edit.changeColumn(table, position, { generated }, true);
  }
}

/** Before any row is checked against them. */
function* retypeChecks(edit: SchemaEdit, table: Table, changes: readonly TypeChange[]): Task {
  for (const { name, expression } of table.checks) {
    if (!changes.some(({ position }) => expression.columns.includes(position))) continue;
    const retyped = checkOf(edit, table, restated(expression, table, edit.names));
    edit.changeTable(table, ({ checks }) => ({
      checks: checks.map((check) => (check.name === name ? { ...check, expression: retyped } : check)),
    }));
    if (sliceOver(100)) yield;
  }
}

function* recheck(edit: SchemaEdit, table: Table, position: number, keepsValues: boolean): Task {
  const { schema } = edit;

  for (const check of table.checks) {
    if (!check.unchecked && check.expression.columns.includes(position)) yield* validateCheck(edit, table, check);
  }
  const outgoing = referencesFrom(schema, table).filter(({ key }) => key.columns.includes(position));
  const incoming = referencesTo(schema, table).filter(({ key }) => key.parentColumns.includes(position));
  for (const { child, parent, key } of [...outgoing, ...incoming]) {
    checkKeyTypes(schema, child, key);
    yield* edit.lock(child);
    yield* edit.lock(parent);
    if (!keepsValues && !key.unchecked) yield* validateForeignKey(edit, child, key);
  }
}
