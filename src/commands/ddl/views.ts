// CREATE VIEW.

import type { Node, ViewStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { sliceOver } from '../../base/task.ts';
import { isTemporary } from '../../base/temporary.ts';
import { asKind } from '../../sql/bind/command-names.ts';
import { bodyOf, namesOf } from '../../sql/bind/command-syntax.ts';
import { defineQuery } from '../../sql/define/define.ts';
import type { Column, View } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import type { Oid } from '../../sql/schema/tree.ts';
import { nodesOf } from '../../sql/schema/tree-walk.ts';
import { resultColumns } from './columns.ts';
import type { SchemaEdit } from './edit.ts';
import { claimRelationName, claimTypeName, placeOf } from './naming.ts';
import { NO_OPTIONS, putView, readViewOptions } from './view-options.ts';

export function* createView(edit: SchemaEdit, statement: ViewStmt): Task {
  const check = /^(LOCAL|CASCADED)/.exec(statement.withCheckOption ?? '')?.[0];
  const written = check ? [{ DefElem: { defname: 'check_option', arg: { String: { sval: check } } } }] : [];
  const options = { ...NO_OPTIONS, ...readViewOptions([...(statement.options ?? []), ...written]) };
  if (bodyOf(statement.query, 'SelectStmt')?.intoClause)
    throw new SqlError(SqlState.featureNotSupported, 'views must not contain SELECT INTO');
  const defined = defineQuery(statement.query as Node, edit.names);
  const isImplied =
    statement.view?.relpersistence !== 't' && defined.stored.uses.some(({ object }) => isTemporary(object));
  if (isImplied) edit.notice(`view "${statement.view?.relname}" will be a temporary view`);
  const place = placeOf(edit, isImplied ? { ...statement.view, relpersistence: 't' } : statement.view);
  const columns = resultColumns(defined.columns, namesOf(statement.aliases));
  const definition = { query: defined.stored, columns, ...options };
  const existing = statement.replace ? edit.schema.relation(place.namespace, place.name) : undefined;
  if (existing) {
    const old = asKind(existing, 'view');
    checkReplacement(edit.schema, old, columns);
    const commented = columns.map((column, position) => old.columns[position] ?? column);
    yield* refuseCycle(edit.schema, putView(edit, { ...old, ...definition, columns: commented }));
  } else {
    claimRelationName(edit, place);
    claimTypeName(edit, place);
    putView(edit, { kind: 'view', oid: edit.newOid(), ...place, ...edit.newRowType(), ...definition });
  }
}

/** Other views use its columns by position, so it may only gain some. */
function checkReplacement(schema: Schema, old: View, columns: View['columns']): void {
  const invalid = (message: string): SqlError => new SqlError(SqlState.invalidTableDefinition, message);
  const typeName = ({ type, typmod }: Pick<Column, 'type' | 'typmod'>): string =>
    (typmod >= 0 && schema.type(type).modifier?.describe(typmod)) || schema.type(type).sqlName;
  if (columns.length < old.columns.length) throw invalid('cannot drop columns from view');
  for (const [position, before] of old.columns.entries()) {
    const after = columns[position];
    if (after.name !== before.name)
      throw invalid(`cannot change name of view column "${before.name}" to "${after.name}"`);
    if (after.type === before.type && after.collation !== before.collation)
      throw invalid(`cannot change collation of view column "${before.name}"`);
    if (after.type === before.type && after.typmod === before.typmod) continue;
    throw invalid(
      `cannot change data type of view column "${before.name}" from ${typeName(before)} to ${typeName(after)}`,
    );
  }
}

function relationsRead({ query }: View): Oid[] {
  return nodesOf(query.tree).flatMap((node) => (node.kind === 'relation' ? node.relation : []));
}

function* refuseCycle(schema: Schema, view: View): Task {
  const reached = new Set(relationsRead(view));
  for (const oid of reached) {
    const object = schema.find(oid);
    if (object?.kind === 'view') for (const relation of relationsRead(object)) reached.add(relation);
    if (sliceOver(2)) yield;
  }
  if (!reached.has(view.oid)) return;
  throw new SqlError(
    SqlState.invalidObjectDefinition,
    `infinite recursion detected in rules for relation "${view.name}"`,
  );
}
