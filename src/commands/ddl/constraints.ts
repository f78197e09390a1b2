// Adding constraints to a locked table, and checking its rows against them.

import type { Constraint, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { compileStored, evaluateInSteps } from '../../executor/write/stored-expression.ts';
import { fieldsOf } from '../../executor/write/violations.ts';
import { requireColumn, requireColumns } from '../../sql/bind/command-names.ts';
import { checkTablespace, namesOf, wordsOf } from '../../sql/bind/command-syntax.ts';
import type { Check, Index, Table } from '../../sql/schema/objects.ts';
import { lineageOf } from '../../sql/schema/partitions.ts';
import type { StoredExpression } from '../../sql/schema/tree.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { storageOptions } from './access-methods.ts';
import type { SchemaEdit } from './edit.ts';
import { exclusionOf, periodParts, timingOfKey } from './exclusions.ts';
import { storeExpression } from './expressions.ts';
import { addForeignKey, enforcementOf } from './foreign-keys.ts';
import {
  addIndex,
  changeKey,
  checkIndexWidth,
  definitionOf,
  type IndexDefinition,
  nameStandIn,
  partsOf,
  refuseSecondPrimaryKey,
} from './indexes.ts';
import { chooseConstraintName } from './naming.ts';
import { addNotNull } from './not-null.ts';
import { findLeafWith, ordersTable } from './table-rows.ts';

/** A check may have the name that a NOT NULL would take by default, and a foreign key may refer to a key. */
const ORDER = [
  'CONSTR_CHECK',
  'CONSTR_NOTNULL',
  'CONSTR_PRIMARY',
  'CONSTR_UNIQUE',
  'CONSTR_EXCLUSION',
  'CONSTR_FOREIGN',
];

/** For constraints declared together, of which a UNIQUE that repeats a key adds nothing. */
export function* addConstraints(
  edit: SchemaEdit,
  table: Table,
  constraints: readonly Constraint[],
  only = false,
): Task {
  const keys = new Set<string>();
  const rank = ({ contype }: Constraint): number => ORDER.indexOf(contype ?? '');
  for (const constraint of constraints.toSorted((a, b) => rank(a) - rank(b))) {
    if (sliceOver(20)) yield;
    const { contype, conname, including, nulls_not_distinct } = constraint;
    if (contype === 'CONSTR_PRIMARY' || contype === 'CONSTR_UNIQUE') {
      const signature = JSON.stringify([
        namesOf(constraint.keys),
        namesOf(including),
        nulls_not_distinct,
        timingOfKey(constraint),
        constraint.without_overlaps,
      ]);
      if (contype === 'CONSTR_UNIQUE' && keys.has(signature) && !conname) continue;
      keys.add(signature);
    }
    yield* addConstraint(edit, edit.table(table), constraint, only);
  }
}

function addConstraint(edit: SchemaEdit, table: Table, constraint: Constraint, only: boolean): Task {
  const { contype, location } = constraint;
  if (constraint.deferrable && (contype === 'CONSTR_CHECK' || contype === 'CONSTR_NOTNULL'))
    throw new SqlError(SqlState.syntaxError, 'misplaced DEFERRABLE clause', { location });
  switch (contype) {
    case 'CONSTR_NOTNULL':
      return addNotNull(edit, table, requireColumn(table, namesOf(constraint.keys)[0]), constraint);
    case 'CONSTR_CHECK':
      return addCheck(edit, table, constraint);
    case 'CONSTR_PRIMARY':
    case 'CONSTR_UNIQUE':
      return addKey(edit, table, constraint, only);
    case 'CONSTR_EXCLUSION':
      return addExclusion(edit, table, constraint, only);
    case 'CONSTR_FOREIGN':
      return addForeignKey(edit, table, constraint);
    default:
      throw unsupported(`${wordsOf(contype)} constraints`, location);
  }
}

export function checkOf({ names }: SchemaEdit, table: Table, node: Node): StoredExpression {
  return storeExpression(node, table, names, { clause: 'check constraints', type: Types.bool }).stored;
}

function* addCheck(edit: SchemaEdit, table: Table, constraint: Constraint): Task {
  const { conname, raw_expr, is_no_inherit: noInherit } = constraint;
  if (noInherit && table.partitioning) {
    const message = `cannot add NO INHERIT constraint to partitioned table "${table.name}"`;
    throw new SqlError(SqlState.invalidTableDefinition, message);
  }
  if (table.checks.length >= LIMITS.checksPerTable) {
    throw overLimit(`the number of checks of "${table.name}"`, table.checks.length + 1, LIMITS.checksPerTable);
  }
  const expression = checkOf(edit, table, raw_expr as Node);
  const isInherited = ({ name, expression: { tree } }: Check): boolean =>
    name === conname && JSON.stringify(tree) === JSON.stringify(expression.tree);
  if (
    lineageOf(edit.schema, table)
      .slice(1)
      .some(({ checks }) => checks.some(isInherited))
  )
    return edit.notice(`merging constraint "${conname}" with inherited definition`);
  const used = expression.columns.map((position) => table.columns[position].name);
  const name = chooseConstraintName(edit.schema, table, conname, used.length === 1 ? used : [], 'check');
  const check = { oid: edit.newOid(), name, expression, noInherit, ...enforcementOf(constraint) };
  edit.changeTable(table, ({ checks }) => ({ checks: [...checks, check] }));
  if (!check.unchecked) yield* validateCheck(edit, table, check);
}

export function* validateCheck(edit: SchemaEdit, table: Table, { name, expression }: Check): Task {
  const check = yield* compileStored(expression, edit.table(table), edit.names);
  const leaf = yield* findLeafWith(edit, table, check.units, function* (row) {
    return (yield* evaluateInSteps(check, row, edit.frame)) === false;
  });
  if (!leaf) return;
  const message = `check constraint "${name}" of relation "${leaf.name}" is violated by some row`;
  throw new SqlError(SqlState.checkViolation, message, { ...fieldsOf(edit.frame, leaf), constraint: name });
}

export function keyColumnsOf(table: Pick<Table, 'columns'>, { contype, keys }: Constraint): number[] {
  const names = namesOf(keys);
  checkIndexWidth(names.length);
  const repeated = names.find((name, i) => names.indexOf(name) !== i);
  if (repeated !== undefined) {
    const kind = contype === 'CONSTR_PRIMARY' ? 'primary key' : 'unique';
    throw new SqlError(SqlState.duplicateColumn, `column "${repeated}" appears twice in ${kind} constraint`);
  }
  return requireColumns(table, names, ' named in key');
}

function* addExclusion(edit: SchemaEdit, table: Table, constraint: Constraint, only: boolean): Task {
  const definition = yield* exclusionOf(edit, table, constraint);
  if (!nameStandIn(edit, table, constraint.conname, definition))
    yield* addIndex(edit, table, constraint.conname, definition, { only });
}

function* addKey(edit: SchemaEdit, table: Table, constraint: Constraint, only: boolean): Task {
  checkTablespace(constraint.indexspace);
  const timing = timingOfKey(constraint);
  const kind = constraint.contype === 'CONSTR_PRIMARY' ? 'primary' : 'unique';
  if (constraint.indexname !== undefined) {
    const index = takeIndex(edit, table, constraint.indexname);
    const { conname = index.name } = constraint;
    if (conname !== index.name)
      edit.notice(`ALTER TABLE / ADD CONSTRAINT USING INDEX will rename index "${index.name}" to "${conname}"`);
    if (kind === 'primary' && index.nullsNotDistinct)
      throw new SqlError(SqlState.invalidTableDefinition, 'primary keys cannot use NULLS NOT DISTINCT indexes');
    yield* addKeyIndex(edit, table, conname, { ...definitionOf(index), constraint: kind, unique: !timing, timing });
    return;
  }
  checkIndexWidth((constraint.keys?.length ?? 0) + (constraint.including?.length ?? 0));
  const positions = keyColumnsOf(table, constraint);
  const method = constraint.without_overlaps ? 'gist' : undefined;
  const elements = positions.map((position) => ({ name: table.columns[position].name }));
  const definition: IndexDefinition = {
    parts: yield* method ? periodParts(edit, table, positions) : partsOf(edit, table, 'btree', elements, 0),
    method,
    unique: !timing && !method,
    timing,
    options: storageOptions(method ?? 'btree', constraint.options),
    nullsNotDistinct: constraint.nulls_not_distinct ?? false,
    constraint: kind,
    predicate: undefined,
    included: constraint.including && requireColumns(table, namesOf(constraint.including), ' named in key'),
  };
  if (!nameStandIn(edit, table, constraint.conname, definition))
    yield* addKeyIndex(edit, table, constraint.conname, definition, only);
}

/** For USING INDEX: removes the index, so that the constraint's own can take its place. */
function takeIndex(edit: SchemaEdit, table: Table, name: string): Index {
  const index = edit.schema.indexesOf(table).find((candidate) => candidate.name === name);
  if (!index) throw new SqlError(SqlState.undefinedObject, `index "${name}" does not exist`);
  const isPlain = index.parts.every(
    (part) => 'column' in part && !part.descending && !part.nullsFirst && !part.operatorClass && !part.collation,
  );
  if (!index.storage || !index.unique || index.constraint || index.predicate || index.parent || !isPlain) {
    throw new SqlError(
      SqlState.wrongObjectType,
      `cannot create a primary key or unique constraint using index "${name}"`,
      {
        detail: 'It must be a unique index on plain columns that serves no constraint or partitioned table yet.',
      },
    );
  }
  edit.transaction.clear(index.storage);
  edit.remove(index);
  return index;
}

export function* addKeyIndex(
  edit: SchemaEdit,
  table: Table,
  name: string | undefined,
  definition: IndexDefinition,
  only = false,
): Task {
  const positions = definition.parts.flatMap((part) => ('column' in part ? part.column : []));
  const isPrimary = definition.constraint === 'primary';
  if (isPrimary) {
    refuseSecondPrimaryKey(edit.schema, table);
    for (const position of positions) yield* addNotNull(edit, table, position);
  }
  const declare = addIndex(edit, table, name, definition, { only });
  // A partition keeps its parent's key, so a primary key of its own is an ordinary unique index.
  yield* isPrimary && definition.unique && !table.partitionOf && !ordersTable(table, definition)
    ? changeKey(edit, table, positions, declare)
    : declare;
}
