// ALTER COLUMN ... TYPE.

import type { AlterTableCmd, ColumnDef, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { findCast } from '../../sql/functions/casts.ts';
import { parseExpression } from '../../sql/parse/parser.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import { defaultOf } from '../../sql/planner.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import type { Column, Index, Table } from '../../sql/schema/objects.ts';
import { familyOf } from '../../sql/schema/partitions.ts';
import { Types } from '../../sql/types/catalog.ts';
import type { Type } from '../../sql/types/type.ts';
import { referencesFrom, referencesTo } from '../write/reference.ts';
import { rowFunctionOf } from '../write/stored-expression.ts';
import { checkIdentityType, plainColumn } from './columns.ts';
import { validateCheck } from './constraints.ts';
import { describe, refuseIfPartitionKey, sitesUsing, viewsUsing } from './dependencies.ts';
import type { SchemaEdit } from './edit.ts';
import { checkKeyTypes, validateForeignKey } from './foreign-keys.ts';
import { checkOrdered, keySourceOf } from './indexes.ts';
import { requireColumn } from './lookup.ts';
import { changeSequence } from './sequences.ts';
import { requireImmutable, storeExpression } from './stored-text.ts';
import { bodyOf } from './syntax.ts';
import { rewriteTables } from './table-rows.ts';

export interface TypeChange {
  readonly position: number;
  readonly type: Type;
  readonly typmod: number;
  /** The column's new value, from the row as it was before the statement. */
  readonly conversion: Expression;
  readonly keepsValues: boolean;
}

export function readTypeChange(edit: SchemaEdit, table: Table, { name, def }: AlterTableCmd): TypeChange {
  const definition = bodyOf(def, 'ColumnDef') as ColumnDef;
  const position = requireColumn(table, name);
  const old = table.columns[position];
  if (table.partitionOf) throw new SqlError(SqlState.invalidTableDefinition, `cannot alter inherited column "${name}"`);
  if (old.generated !== undefined) throw unsupported('changing the type of a generated column');
  refuseIfPartitionKey(edit.schema, table, position, 'alter');
  const { type: typeOid, typmod } = plainColumn(edit, { ...definition, colname: old.name }, false);
  const type = edit.schema.type(typeOid);
  const conversion = conversionOf(edit, table, old, definition.raw_default, type, typmod);
  const keepsValues = !definition.raw_default && keepsBytes(edit.schema.type(old.type), old.typmod, type, typmod);
  return { position, type, typmod, conversion, keepsValues };
}

/** All the changes of one statement take one pass over the rows, and constraints are checked only after it. */
export function* changeTypes(edit: SchemaEdit, table: Table, changes: readonly TypeChange[]): Task {
  const { schema } = edit;
  const originals = familyOf(schema, table);
  for (const change of changes) yield* retypeColumn(edit, originals, change);
  let rewrites = changes.some((change) => !change.keepsValues);
  for (const member of familyOf(schema, edit.table(table))) {
    for (const { position } of changes) {
      checkDefault(edit, member, position);
      for (const index of schema.indexesOf(member))
        rewrites = (yield* retypeIndex(edit, member, index, position)) || rewrites;
    }
  }
  if (rewrites) {
    const conversions = changes.map(({ conversion }) => rowFunctionOf(conversion, table));
    yield* rewriteTables(edit, originals, (old) => {
      const row = old.slice();
      conversions.forEach(({ evaluate, units }, i) => {
        row[changes[i].position] = evaluate(old, edit.run);
        spend(units);
      });
      return row;
    });
  }
  for (const member of originals) {
    for (const { position, keepsValues } of changes) yield* recheck(edit, edit.table(member), position, keepsValues);
  }
}

function* retypeColumn(edit: SchemaEdit, originals: readonly Table[], { position, type, typmod }: TypeChange): Task {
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
  yield* edit.changeColumn(table, position, { type: type.oid, typmod });
}

function* refuseIfUsed(edit: SchemaEdit, family: readonly Table[], position: number): Task {
  const { name } = family[0].columns[position];
  for (const member of family) {
    const [view] = yield* viewsUsing(edit.schema, member, position);
    if (view) {
      throw new SqlError(SqlState.featureNotSupported, 'cannot alter type of a column used by a view or rule', {
        detail: `rule _RETURN on ${describe(view, edit.names)} depends on column "${name}"`,
      });
    }
    if ((yield* sitesUsing(member, member, position)).some(({ kind }) => kind === 'generated')) {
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
  const from = storeExpression(node, table, edit.names, { clause }).bound;
  if (from.type === type || from.kind === 'constant' || findCast(from.type, type, 'assignment')) {
    return storeExpression(node, table, edit.names, { clause, type, typmod, column: old.name }).bound;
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

/** Gives true if the index has expressions of the column, whose values may now differ. */
function* retypeIndex(edit: SchemaEdit, table: Table, index: Index, position: number): Task<boolean> {
  checkOrdered(edit.schema, table, index.parts);
  if (sliceOver(10)) yield;
  if ((yield* sitesUsing(index, table, position)).length === 0) return false;
  const parts = index.parts.map((part) =>
    'column' in part
      ? part
      : { ...part, ...keySourceOf(edit, table, { expr: parseExpression(part.expression) }, 'index') },
  );
  checkOrdered(edit.schema, table, parts);
  if (index.predicate !== undefined) {
    const predicate = storeExpression(parseExpression(index.predicate), table, edit.names, {
      clause: 'index predicates',
      type: Types.bool,
    });
    requireImmutable(predicate, 'functions in index predicate must be marked IMMUTABLE');
  }
  edit.put({ ...index, parts });
  return true;
}

function* recheck(edit: SchemaEdit, table: Table, position: number, keepsValues: boolean): Task {
  const { schema } = edit;
  const sites = yield* sitesUsing(table, table, position);
  for (const check of table.checks) {
    if (sites.some((site) => site.kind === 'check' && site.name === check.name))
      yield* validateCheck(edit, table, check);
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
