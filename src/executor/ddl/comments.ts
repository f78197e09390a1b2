// COMMENT ON.

import type { CommentStmt } from '@pgsql/types';
import { unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { SchemaEdit } from './edit.ts';
import { asKind, requireColumn, requireEnum, requireRelation, requireTable, resolveNamespace } from './lookup.ts';
import { dottedName, rangeOf, wordsOf } from './syntax.ts';

export function* setComment(edit: SchemaEdit, statement: CommentStmt): Task {
  const { names } = edit;
  const kind = wordsOf(statement.objtype).toLowerCase();
  const comment = statement.comment || undefined;
  const name = (): string[] => dottedName(statement.object);
  if (kind === 'column') {
    const table = requireTable(names, rangeOf(name().slice(0, -1)));
    yield* edit.changeColumn(table, requireColumn(table, name().at(-1)), { comment }, true);
  } else if (kind === 'schema') {
    edit.put({ ...resolveNamespace(names, name()[0]), comment });
  } else if (kind === 'type') {
    edit.put({ ...requireEnum(names, rangeOf(name())), comment });
  } else if (kind === 'table' || kind === 'view' || kind === 'index' || kind === 'sequence') {
    edit.put({ ...asKind(requireRelation(names, rangeOf(name())), kind), comment });
  } else {
    throw unsupported(`COMMENT ON ${kind.toUpperCase()}`);
  }
}
