// Finding a table's constraint by its name, and dropping, validating or changing it.

import type { AlterTableCmd, ATAlterConstraint } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import type { Check, ForeignKey, Index, Table } from '../../sql/schema/objects.ts';
import { lineageOf } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { validateCheck } from './constraints.ts';
import { whole } from './dependencies.ts';
import { drop } from './drop.ts';
import type { SchemaEdit } from './edit.ts';
import { timingOf, validateForeignKey } from './foreign-keys.ts';
import { changeNotNull, checkInheritable, dropNotNull, validateNotNull } from './not-null.ts';

type FoundConstraint =
  | { readonly kind: 'check'; readonly check: Check }
  | { readonly kind: 'foreign key'; readonly key: ForeignKey }
  | { readonly kind: 'key'; readonly index: Index }
  | { readonly kind: 'not null'; readonly position: number };

export function findConstraint(schema: Schema, table: Table, name: string): FoundConstraint | undefined {
  const check = table.checks.find((candidate) => candidate.name === name);
  if (check) return { kind: 'check', check };
  const key = table.foreignKeys.find((candidate) => candidate.name === name);
  if (key) return { kind: 'foreign key', key };
  const index = schema.indexesOf(table).find((candidate) => candidate.constraint && candidate.name === name);
  if (index) return { kind: 'key', index };
  const position = table.columns.findIndex(({ notNull }) => notNull?.name === name);
  return position < 0 ? undefined : { kind: 'not null', position };
}

function missingConstraint(table: Table, name: string): SqlError {
  return new SqlError(SqlState.undefinedObject, `constraint "${name}" of relation "${table.name}" does not exist`);
}

export function requireConstraint(schema: Schema, table: Table, name: string): FoundConstraint {
  const found = findConstraint(schema, table, name);
  if (!found) throw missingConstraint(table, name);
  return found;
}

export function* dropConstraint(
  edit: SchemaEdit,
  table: Table,
  { name = '', missing_ok, behavior }: AlterTableCmd,
): Task {
  const [found, ...above] = lineageOf(edit.schema, table).map((member) => findConstraint(edit.schema, member, name));
  if (found ? found.kind === 'key' && found.index.parent : above.some((other) => other && other.kind !== 'key')) {
    throw new SqlError(
      SqlState.invalidTableDefinition,
      `cannot drop inherited constraint "${name}" of relation "${table.name}"`,
    );
  }
  if (!found) {
    if (!missing_ok) throw missingConstraint(table, name);
    edit.notice(`${missingConstraint(table, name).message}, skipping`);
  } else if (found.kind === 'not null') {
    yield* dropNotNull(edit, table, found.position);
  } else {
    yield* drop(
      edit,
      [found.kind === 'key' ? whole(found.index) : { kind: 'constraint', object: table, name }],
      behavior === 'DROP_CASCADE',
    );
  }
}

/** Changes a check or foreign key of the table, whichever has the name. */
export function changeConstraint(
  edit: SchemaEdit,
  table: Table,
  name: string,
  change: Partial<Check & ForeignKey>,
): void {
  edit.changeTable(table, ({ checks, foreignKeys }) => ({
    checks: checks.map((check) => (check.name === name ? { ...check, ...change } : check)),
    foreignKeys: foreignKeys.map((key) => (key.name === name ? { ...key, ...change } : key)),
  }));
}

function notOfKind(table: Table, name: string, kind: string): SqlError {
  const message = `constraint "${name}" of relation "${table.name}" is not ${kind} constraint`;
  return new SqlError(SqlState.wrongObjectType, message);
}

export function* validateConstraint(edit: SchemaEdit, table: Table, name: string): Task {
  const found = requireConstraint(edit.schema, table, name);
  if (found.kind === 'key') throw notOfKind(table, name, 'a foreign key, check, or not-null');
  if (found.kind === 'not null') return yield* validateNotNull(edit, table, found.position);
  const { unchecked, unenforced } = found.kind === 'check' ? found.check : found.key;
  if (unenforced) throw new SqlError(SqlState.objectNotInPrerequisiteState, 'cannot validate NOT ENFORCED constraint');
  if (!unchecked) return;
  if (found.kind === 'check') yield* validateCheck(edit, table, found.check);
  else {
    yield* edit.lock(edit.schema.get('table', found.key.parent));
    yield* validateForeignKey(edit, table, found.key);
  }
  changeConstraint(edit, table, name, { unchecked: undefined });
}

export function* alterConstraint(edit: SchemaEdit, table: Table, change: ATAlterConstraint): Task {
  const { conname: name = '', noinherit: noInherit } = change;
  const found = requireConstraint(edit.schema, table, name);
  if (change.alterInheritability) {
    if (found.kind !== 'not null') throw notOfKind(table, name, 'a not-null');
    checkInheritable(table, noInherit);
    if (noInherit && table.partitionOf)
      throw new SqlError(SqlState.objectNotInPrerequisiteState, `cannot alter constraint "${name}" of a partition`);
    return yield* changeNotNull(edit, table, found.position, { noInherit });
  }
  if (found.kind !== 'foreign key') throw notOfKind(table, name, 'a foreign key');
  const { key } = found;
  yield* edit.lock(edit.schema.get('table', key.parent));
  if (change.alterDeferrability) changeConstraint(edit, table, name, { timing: timingOf(change) });
  if (!change.alterEnforceability || !change.is_enforced === !!key.unenforced) return;
  if (change.is_enforced) yield* validateForeignKey(edit, table, key);
  const unenforced = key.unenforced ? undefined : true;
  changeConstraint(edit, table, name, { unenforced, unchecked: unenforced });
}
