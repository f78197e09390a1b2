// CREATE SCHEMA, and the names that a schema may have.

import type { CreateSchemaStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { isSystemNamespace } from '../../sql/bind/command-names.ts';
import type { SchemaEdit } from './edit.ts';
import { newOwnerFor } from './owners.ts';
import { writtenRole } from './role-names.ts';

export function* createNamespace(edit: SchemaEdit, { schemaname, authrole, if_not_exists }: CreateSchemaStmt): Task {
  const owner = authrole && (yield* newOwnerFor(edit, authrole));
  const name = schemaname ?? writtenRole(edit.frame, authrole ?? {});
  if (if_not_exists && edit.schema.namespace(name)) {
    edit.notice(`schema "${name}" already exists, skipping`, SqlState.duplicateSchema);
    return;
  }
  claimNamespaceName(edit, name);
  edit.put({ kind: 'namespace', oid: edit.newOid(), name, owner });
}

export function claimNamespaceName({ schema }: SchemaEdit, name: string): void {
  if (isSystemNamespace(name) || name.startsWith('pg_')) {
    throw new SqlError(SqlState.reservedName, `unacceptable schema name "${name}"`, {
      detail: 'The names "sys" and "information_schema", and the prefix "pg_", are reserved for system schemas.',
    });
  }
  if (schema.namespace(name)) throw new SqlError(SqlState.duplicateSchema, `schema "${name}" already exists`);
}
