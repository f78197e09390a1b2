// COMMENT ON.

import type { CommentStmt } from '@pgsql/types';
import { unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import {
  asKind,
  requireColumns,
  requireRelation,
  requireTable,
  requireType,
  resolveNamespace,
} from '../../sql/bind/command-names.ts';
import { dottedName, rangeOf, wordsOf } from '../../sql/bind/command-syntax.ts';
import { namedRoutine } from '../../sql/bind/routine-names.ts';
import { changeConstraint, requireConstraint } from './alter-table.ts';
import type { SchemaEdit } from './edit.ts';

export function* setComment(edit: SchemaEdit, statement: CommentStmt): Task {
  const { names } = edit;
  const kind = wordsOf(statement.objtype).toLowerCase();
  const comment = statement.comment || undefined;
  const name = (): string[] => dottedName(statement.object);
  const routine = namedRoutine(statement.objtype, statement.object, names);
  if (routine) {
    edit.put({ ...routine, comment });
  } else if (kind === 'column') {
    const relation = requireRelation(names, rangeOf(name().slice(0, -1)));
    const object = relation.kind === 'view' ? relation : asKind(relation, 'table');
    const position = requireColumns(object, name().slice(-1))[0];
    if (object.kind === 'table') yield* edit.changeColumn(object, position, { comment }, true);
    else edit.put({ ...object, columns: object.columns.with(position, { ...object.columns[position], comment }) });
  } else if (kind === 'tabconstraint') {
    const table = requireTable(names, rangeOf(name().slice(0, -1)));
    const constraintName = name().at(-1) as string;
    const found = requireConstraint(edit.schema, table, constraintName);
    if (found.kind === 'not null') throw unsupported('COMMENT ON a NOT NULL constraint');
    if (found.kind === 'key') edit.put({ ...found.index, constraintComment: comment });
    else changeConstraint(edit, table, constraintName, { comment });
  } else if (kind === 'schema') {
    edit.put({ ...resolveNamespace(names, name()[0]), comment });
  } else if (kind === 'type') {
    edit.put({ ...requireType(names, rangeOf(name())), comment });
  } else if (kind === 'table' || kind === 'view' || kind === 'index' || kind === 'sequence') {
    edit.put({ ...asKind(requireRelation(names, rangeOf(name())), kind), comment });
  } else {
    throw unsupported(`COMMENT ON ${kind.toUpperCase()}`);
  }
}
