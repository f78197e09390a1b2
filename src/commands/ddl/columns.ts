// Column definitions: their types, and where their values come from.

import type { ColumnDef, Constraint, Node, TypeName } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import { bodiesOf, dottedName, namesOf, optionsOf, rangeOf } from '../../sql/bind/command-syntax.ts';
import { resolveTypeName } from '../../sql/bind/names.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import { columnsUsed } from '../../sql/plan/walk.ts';
import type { Column, Table, View } from '../../sql/schema/objects.ts';
import type { Oid, StoredExpression } from '../../sql/schema/tree.ts';
import { constantTerm, storedExpression } from '../../sql/schema/tree-walk.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';
import { invalidParameter } from '../../sql/types/value-errors.ts';
import { writtenCollation } from './collations.ts';
import type { SchemaEdit } from './edit.ts';
import { requireImmutable, storeExpression } from './expressions.ts';
import { chooseRelationName, claimRelationName, placeOf } from './naming.ts';
import { addSequence, isSequenceType } from './sequences.ts';
import { columnTuningOf } from './tuning.ts';

const SERIALS = new Map([
  ['smallserial', Types.int2],
  ['serial2', Types.int2],
  ['serial', Types.int4],
  ['serial4', Types.int4],
  ['bigserial', Types.int8],
  ['serial8', Types.int8],
]);

const SOURCES = new Map([
  ['CONSTR_DEFAULT', 'default'],
  ['CONSTR_IDENTITY', 'identity'],
  ['CONSTR_GENERATED', 'generation expression'],
]);

const ATTRIBUTES: Partial<Record<string, Constraint>> = {
  CONSTR_ATTR_DEFERRABLE: { deferrable: true },
  CONSTR_ATTR_NOT_DEFERRABLE: { deferrable: false },
  CONSTR_ATTR_DEFERRED: { deferrable: true, initdeferred: true },
  CONSTR_ATTR_IMMEDIATE: { initdeferred: false },
  CONSTR_ATTR_ENFORCED: { is_enforced: true },
  CONSTR_ATTR_NOT_ENFORCED: { is_enforced: false },
};

export const ROWID: Column = { name: 'rowid', type: Types.int8.oid, typmod: -1, hidden: 'rowid' };

export function droppedColumn({ type, typmod, hidden }: Column): Column {
  return { name: '', type, typmod, hidden: hidden === 'rowid' ? 'dropped rowid' : 'dropped' };
}

export function checkColumnCount(count: number): void {
  if (count <= LIMITS.tableColumns) return;
  throw new SqlError(SqlState.tooManyColumns, `tables can have at most ${LIMITS.tableColumns} columns`);
}

export function checkColumnNames(columns: readonly Pick<Column, 'name'>[]): void {
  checkColumnCount(columns.length);
  const seen = new Set<string>();
  for (const { name } of columns) {
    if (seen.has(name)) throw new SqlError(SqlState.duplicateColumn, `column "${name}" specified more than once`);
    seen.add(name);
  }
}

function checkColumnType(name: string, type: Type): void {
  const base = type.element ?? type;
  if (base.category !== 'P' && base.category !== 'X') return;
  throw new SqlError(SqlState.invalidTableDefinition, `column "${name}" has pseudo-type ${type.sqlName}`);
}

/** The columns of a table or view made from a query, of which the first may be given other names. */
export function resultColumns(columns: readonly ResultColumn[], names: readonly string[]): View['columns'] {
  if (names.length > columns.length) throw new SqlError(SqlState.syntaxError, 'too many column names were specified');
  const named = columns.map(({ name, type, typmod, collation, hasOpenCollation }, i) => {
    checkColumnType(names[i] ?? name, type);
    if (hasOpenCollation) {
      const message = `no collation was derived for column "${name}" with collatable type ${type.sqlName}`;
      throw new SqlError(SqlState.indeterminateCollation, message, { hint: 'Choose one with COLLATE.' });
    }
    return { name: names[i] ?? name, type: type.oid, typmod, collation };
  });
  checkColumnNames(named);
  return named;
}

function serialType(typeName: TypeName | undefined): Type | undefined {
  const type = SERIALS.get(namesOf(typeName?.names).join('.'));
  if (type && typeName?.arrayBounds)
    throw new SqlError(SqlState.featureNotSupported, 'array of serial is not implemented');
  return type;
}

/** The name, type and collation alone. `defineValue` and `constraintsOf` give the rest, once the table exists. */
export function plainColumn(edit: SchemaEdit, definition: ColumnDef, allowsSerial = true): Column {
  const { colname: name = '', typeName = {}, collClause } = definition;
  if (definition.fdwoptions) throw unsupported("a column's OPTIONS", definition.location);
  if (typeName.setof) throw new SqlError(SqlState.invalidTableDefinition, `column "${name}" cannot be declared SETOF`);
  const serial = allowsSerial && serialType(typeName);
  const { type, typmod } = serial ? { type: serial, typmod: -1 } : resolveTypeName(typeName, edit.names);
  checkColumnType(name, type);
  return {
    name,
    type: type.oid,
    typmod,
    collation: writtenCollation(edit.names, collClause?.collname, type),
    tuning: columnTuningOf(definition, type),
  };
}

function takesAttribute({ contype }: Constraint, attribute: Constraint): boolean {
  if ('is_enforced' in attribute) return contype === 'CONSTR_CHECK' || contype === 'CONSTR_FOREIGN';
  return contype !== 'CONSTR_NOTNULL' && !SOURCES.has(contype ?? '');
}

/** A column's constraints, each as it would be written for the table. */
export function constraintsOf(definition: ColumnDef, tableName: string): Constraint[] {
  const written = bodiesOf(definition.constraints, 'Constraint');
  const has = (kind: Constraint['contype']): boolean => written.some(({ contype }) => contype === kind);
  const keys: Node[] = [{ String: { sval: definition.colname } }];
  const isNumbered = has('CONSTR_IDENTITY') || serialType(definition.typeName) !== undefined;
  if (has('CONSTR_NULL') && (isNumbered || has('CONSTR_NOTNULL'))) {
    const message = `conflicting NULL/NOT NULL declarations for column "${definition.colname}" of table "${tableName}"`;
    throw new SqlError(SqlState.syntaxError, message);
  }
  const constraints: Constraint[] = isNumbered ? [{ contype: 'CONSTR_NOTNULL', keys }] : [];
  for (const constraint of written) {
    const attribute = ATTRIBUTES[constraint.contype ?? ''];
    const last = constraints.at(-1);
    if (!attribute) constraints.push({ ...constraint, keys, fk_attrs: keys });
    else if (last && takesAttribute(last, attribute)) Object.assign(last, attribute);
    else throw new SqlError(SqlState.syntaxError, 'misplaced constraint attribute', { location: constraint.location });
  }
  return constraints.filter(({ contype = '' }) => contype !== 'CONSTR_NULL' && !SOURCES.has(contype));
}

/** Gives the column its default, sequence or generation expression. */
export function* defineValue(edit: SchemaEdit, table: Table, position: number, definition: ColumnDef): Task {
  const sources = bodiesOf(definition.constraints, 'Constraint').filter(({ contype = '' }) => SOURCES.has(contype));
  const isSerial = serialType(definition.typeName) !== undefined;
  const [first, second] = [
    ...(isSerial ? ['default'] : []),
    ...sources.map(({ contype = '' }) => SOURCES.get(contype)),
  ];
  if (second) {
    const what = first === second ? `multiple ${first} values` : `both ${first} and ${second}`;
    throw new SqlError(
      SqlState.syntaxError,
      `${what} specified for column "${definition.colname}" of table "${table.name}"`,
    );
  }
  const [source] = sources;
  if (isSerial)
    yield* edit.changeColumn(table, position, { default: nextValueOf(ownSequence(edit, table, position, [])) });
  else if (first === 'identity') yield* edit.changeColumn(table, position, identityOf(edit, table, position, source));
  else if (first === 'default')
    yield* edit.changeColumn(table, position, { default: defaultFrom(edit, table, position, source.raw_expr) });
  else if (source?.raw_expr)
    yield* edit.changeColumn(table, position, {
      generated: generationFrom(edit, table, position, source.raw_expr),
      isVirtual: source.generated_kind === 'v' || undefined,
    });
}

export function defaultFrom(
  edit: SchemaEdit,
  table: Table,
  position: number,
  node: Node | undefined,
): StoredExpression | undefined {
  if (!node) return undefined;
  const { name: column, type, typmod } = table.columns[position];
  const options = { clause: 'DEFAULT expressions', type: edit.schema.type(type), typmod, column, allowColumns: false };
  const { stored, bound } = storeExpression(node, table, edit.names, options);
  return bound.kind === 'constant' && bound.value === null && !options.type.domain ? undefined : stored;
}

/** The default of a serial column. */
export function nextValueOf(sequence: Oid): StoredExpression {
  return storedExpression(
    { kind: 'call', name: 'nextval', args: [constantTerm(sequence, Types.regclass)] },
    () => true,
  );
}

export function generationFrom(edit: SchemaEdit, table: Table, position: number, node: Node): StoredExpression {
  const current = edit.table(table);
  const { name: column, type } = current.columns[position];
  const options = { clause: 'column generation expressions', type: edit.schema.type(type), column };
  const defined = storeExpression(node, current, edit.names, options);
  requireImmutable(defined, 'generation expression is not immutable');
  for (const used of columnsUsed(defined.bound)) {
    if (used !== position && current.columns[used].generated === undefined) continue;
    const message = `cannot use generated column "${current.columns[used].name}" in column generation expression`;
    throw new SqlError(SqlState.invalidObjectDefinition, message, {
      detail: 'A generated column cannot reference another generated column.',
    });
  }
  return defined.stored;
}

export function checkIdentityType(type: Type): void {
  if (!isSequenceType(type)) throw invalidParameter('identity column type must be smallint, integer, or bigint');
}

export function identityOf(
  edit: SchemaEdit,
  table: Table,
  position: number,
  constraint: Constraint,
): Pick<Column, 'identity' | 'sequence'> {
  checkIdentityType(edit.schema.type(table.columns[position].type));
  const sequence = ownSequence(edit, table, position, constraint.options);
  return { identity: constraint.generated_when === 'a' ? 'always' : 'by default', sequence };
}

function ownSequence(edit: SchemaEdit, table: Table, position: number, optionNodes: Node[] | undefined): number {
  const column = table.columns[position];
  const options = optionsOf(optionNodes);
  if (options.has('as')) throw new SqlError(SqlState.syntaxError, 'conflicting or redundant options');
  const given = dottedName(options.get('sequence_name')?.arg);
  const isUnlogged = options.has('unlogged') || (options.has('logged') ? undefined : edit.table(table).isUnlogged);
  for (const option of ['sequence_name', 'logged', 'unlogged']) options.delete(option);
  const name = given.at(-1) ?? chooseRelationName(edit.schema, table, [column.name], 'seq');
  const place = given.length > 1 ? placeOf(edit, rangeOf(given)) : { namespace: table.namespace, name };
  claimRelationName(edit, place);
  const sequence = addSequence(edit, place, options, edit.schema.type(column.type), {
    table: table.oid,
    column: position,
  });
  return edit.put({ ...sequence, isUnlogged }).oid;
}
