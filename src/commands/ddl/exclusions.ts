// Defining exclusion constraints, and keys WITHOUT OVERLAPS.

import type { Constraint, IndexElem } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { requireColumns } from '../../sql/bind/command-names.ts';
import { bodyOf, checkTablespace, dottedName, namesOf } from '../../sql/bind/command-syntax.ts';
import { listItems } from '../../sql/bind/names.ts';
import { classOf, isScalarClass } from '../../sql/functions/lookup/operator-classes.ts';
import { resolveOperator } from '../../sql/functions/lookup/resolve.ts';
import type { AccessMethod } from '../../sql/functions/operator-class.ts';
import type { Index, IndexPart, Table } from '../../sql/schema/objects.ts';
import { typeOfSource } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { baseOf } from '../../sql/types/type.ts';
import { accessMethodNamed, checkClasses, requireAbility, storageOptions } from './access-methods.ts';
import type { SchemaEdit } from './edit.ts';
import { type IndexDefinition, partsOf, predicateOf } from './indexes.ts';

const COMMUTATIVE = ['=', '<>', '&&', '-|-'];

export function timingOfKey({ deferrable, initdeferred }: Constraint): Index['timing'] {
  return initdeferred ? 'deferred' : deferrable ? 'deferrable' : undefined;
}

export function* exclusionOf(edit: SchemaEdit, table: Table, constraint: Constraint): Task<IndexDefinition> {
  const { exclusions = [], including, where_clause, options, indexspace } = constraint;
  const method = accessMethodNamed(constraint.access_method);
  requireAbility(method, 'exclusion constraints');
  checkTablespace(indexspace);
  const pairs = exclusions.map(listItems);
  const elements = pairs.map(([element]) => bodyOf(element, 'IndexElem') as IndexElem);
  const plain = yield* partsOf(edit, table, method, elements, including?.length ?? 0);
  const parts = plain.map((part, place) => ({ ...part, operator: dottedName(pairs[place][1]).at(-1) }));
  checkOperators(edit.schema, table, parts, method);
  return {
    parts,
    method: method === 'btree' ? undefined : method,
    unique: false,
    nullsNotDistinct: false,
    constraint: 'exclusion',
    timing: timingOfKey(constraint),
    predicate: where_clause && predicateOf(edit, table, where_clause),
    included: including && requireColumns(table, namesOf(including), ' named in key'),
    options: storageOptions(method, options),
  };
}

/** The parts of a key whose last column is a period. */
export function* periodParts(edit: SchemaEdit, table: Table, positions: readonly number[]): Task<IndexPart[]> {
  const { name, type } = table.columns[positions.at(-1) as number];
  if (!baseOf(edit.schema.type(type)).ranges)
    throw new SqlError(
      SqlState.datatypeMismatch,
      `column "${name}" in WITHOUT OVERLAPS is not a range or multirange type`,
    );
  if (positions.length < 2)
    throw new SqlError(SqlState.syntaxError, 'constraint using WITHOUT OVERLAPS needs at least two columns');
  const elements = positions.map((position) => ({ name: table.columns[position].name }));
  const parts = yield* partsOf(edit, table, 'gist', elements, 0);
  return parts.map((part, place) => ({ ...part, operator: place < parts.length - 1 ? '=' : '&&' }));
}

export function checkOperators(
  schema: Schema,
  table: Table,
  parts: readonly IndexPart[],
  method: AccessMethod = 'btree',
): void {
  checkClasses(schema, table, parts, method);
  for (const part of parts) {
    const { operator } = part;
    if (!operator) continue;
    const type = baseOf(typeOfSource(schema, table, part));
    const found = classOf(schema, method, part, type);
    const isScalar = !found || isScalarClass(found);
    if (!isScalar && !type.ranges) throw unsupported(`exclusion constraints with the operator class ${found.name}`);
    if (!['=', '<>', '<', '<=', '>', '>='].includes(operator)) resolveOperator(operator, [type, type]);
    const described = `operator ${operator}(${type.sqlName},${type.sqlName})`;
    if (!COMMUTATIVE.includes(operator)) {
      const detail = 'Only commutative operators can be used in exclusion constraints.';
      throw new SqlError(SqlState.wrongObjectType, `${described} is not commutative`, { detail });
    }
    const isSearchTree = method === 'gist' || method === 'spgist';
    const isMember =
      operator === '=' ||
      (operator === '<>'
        ? isSearchTree && isScalar
        : isSearchTree && (!isScalar || (type.category === 'I' && !part.extension)));
    if (isMember) continue;
    throw new SqlError(SqlState.wrongObjectType, `${described} is not a member of operator family "${found?.name}"`, {
      detail: 'The exclusion operator must be related to the index operator class for the constraint.',
    });
  }
}
