// CREATE VIEW.

import type { Node, ViewStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { spend } from '../../base/task.ts';
import { bindView } from '../../sql/planner.ts';
import type { Column, View } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { resultColumns } from './columns.ts';
import type { SchemaEdit } from './edit.ts';
import { asKind } from './lookup.ts';
import { claimRelationName, claimTypeName, placeOf } from './naming.ts';
import { rewriteTree, storeQuery } from './stored-text.ts';
import { namesOf } from './syntax.ts';

export function createView(edit: SchemaEdit, statement: ViewStmt): void {
  const place = placeOf(edit, statement.view);
  if (statement.withCheckOption !== 'NO_CHECK_OPTION') throw unsupported('WITH CHECK OPTION');
  if (statement.options) throw unsupported('options of views');
  const query = rewriteTree(statement.query as Node, {}, LIMITS.viewBytes);
  const bound = bindView(query, edit.names);
  const columns = resultColumns(bound.columns, namesOf(statement.aliases));
  const definition = { query: storeQuery(query, edit.names), columns, references: bound.references };
  const existing = statement.replace ? edit.schema.relation(place.namespace, place.name) : undefined;
  if (existing) {
    const old = asKind(existing, 'view');
    checkReplacement(edit.schema, old, columns);
    const commented = columns.map((column, position) => old.columns[position] ?? column);
    refuseCycle(edit.schema, edit.put({ ...old, ...definition, columns: commented }));
  } else {
    claimRelationName(edit, place);
    claimTypeName(edit, place);
    edit.put({ kind: 'view', oid: edit.newOid(), ...place, ...definition });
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
    if (after.type === before.type && after.typmod === before.typmod) continue;
    throw invalid(
      `cannot change data type of view column "${before.name}" from ${typeName(before)} to ${typeName(after)}`,
    );
  }
}

function refuseCycle(schema: Schema, view: View): void {
  const reached = new Set(view.references.map(({ relation }) => relation));
  for (const oid of reached) {
    spend(2);
    const object = schema.objects.get(oid);
    if (object?.kind === 'view') for (const { relation } of object.references) reached.add(relation);
  }
  if (!reached.has(view.oid)) return;
  throw new SqlError(
    SqlState.invalidObjectDefinition,
    `infinite recursion detected in rules for relation "${view.name}"`,
  );
}
