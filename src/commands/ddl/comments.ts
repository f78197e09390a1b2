// COMMENT ON.

import type { CommentStmt } from '@pgsql/types';
import { unsupported } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import {
  asStored,
  lookUpComposite,
  RELATION_NOUNS,
  requireColumns,
  requireNoun,
  requireRelation,
  requireTable,
  requireType,
  resolveNamespace,
} from '../../sql/bind/command-names.ts';
import { dottedName, rangeOf, wordsOf } from '../../sql/bind/command-syntax.ts';
import { listItems } from '../../sql/bind/names.ts';
import { namedRoutine } from '../../sql/bind/routine-names.ts';
import { changeConstraint, requireConstraint } from './alter-constraint.ts';
import { requireOwnCollation } from './collations.ts';
import { changeAttribute } from './composite-types.ts';
import { changeDomainConstraint, requireDomain } from './domains.ts';
import type { SchemaEdit } from './edit.ts';
import { commentOnExtension } from './extensions.ts';
import { changeNotNull } from './not-null.ts';
import { requirePolicy } from './policies.ts';
import { requireStatistics } from './statistics.ts';
import { requireOwnSearchObject, searchKindOf } from './text-search.ts';
import { requireOwnTrigger } from './triggers.ts';

export function* setComment(edit: SchemaEdit, statement: CommentStmt): Task {
  const { names } = edit;
  const kind = wordsOf(statement.objtype).toLowerCase();
  const comment = statement.comment || undefined;
  const name = (): string[] => dottedName(statement.object);
  const composite = kind === 'column' && lookUpComposite(names, rangeOf(name().slice(0, -1)));
  const routine = namedRoutine(statement.objtype, statement.object, names);
  const searchKind = searchKindOf(kind);
  if (searchKind) {
    edit.put({ ...requireOwnSearchObject(names, searchKind, name()), comment });
  } else if (routine) {
    edit.put({ ...routine, comment });
  } else if (composite) {
    changeAttribute(edit, composite, requireColumns(composite, name().slice(-1))[0], { comment });
  } else if (kind === 'policy') {
    edit.put({ ...requirePolicy(edit, rangeOf(name().slice(0, -1)), name().at(-1)), comment });
  } else if (kind === 'collation') {
    edit.put({ ...requireOwnCollation(names, statement.object), comment });
  } else if (kind === 'statistics') {
    edit.put({ ...requireStatistics(names, statement.object), comment });
  } else if (kind === 'domain') {
    edit.put({ ...requireDomain(edit, rangeOf(name())), comment });
  } else if (kind === 'domconstraint') {
    const [domain, [constraint]] = listItems(statement.object).map(dottedName);
    changeDomainConstraint(edit, requireDomain(edit, rangeOf(domain)), constraint, { comment });
  } else if (kind === 'trigger') {
    edit.put({
      ...requireOwnTrigger(edit, rangeOf(name().slice(0, -1)), name().at(-1) as string, 'comment on'),
      comment,
    });
  } else if (kind === 'column') {
    const relation = requireRelation(names, rangeOf(name().slice(0, -1)));
    const object = relation.kind === 'view' ? relation : asStored(relation);
    const position = requireColumns(object, name().slice(-1))[0];
    if (object.kind === 'table') yield* edit.changeColumn(object, position, { comment }, true);
    else edit.put({ ...object, columns: object.columns.with(position, { ...object.columns[position], comment }) });
  } else if (kind === 'tabconstraint') {
    const table = requireTable(names, rangeOf(name().slice(0, -1)));
    const constraintName = name().at(-1) as string;
    const found = requireConstraint(edit.schema, table, constraintName);
    if (found.kind === 'not null') yield* changeNotNull(edit, table, found.position, { comment });
    else if (found.kind === 'key') edit.put({ ...found.index, constraintComment: comment });
    else changeConstraint(edit, table, constraintName, { comment });
  } else if (kind === 'extension') {
    commentOnExtension(edit, name()[0], comment);
  } else if (kind === 'schema') {
    edit.put({ ...resolveNamespace(names, name()[0]), comment });
  } else if (kind === 'type') {
    edit.put({ ...requireType(names, rangeOf(name())), comment });
  } else if (RELATION_NOUNS.includes(kind)) {
    edit.put({ ...requireNoun(requireRelation(names, rangeOf(name())), kind), comment });
  } else {
    throw unsupported(`COMMENT ON ${kind.toUpperCase()}`);
  }
}
