// ALTER DEFAULT PRIVILEGES. They are stored in the role whose new objects get them.

import type { AlterDefaultPrivilegesStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { resolveNamespace } from '../../sql/bind/command-names.ts';
import { bodyOf, namesOf, optionsOf } from '../../sql/bind/command-syntax.ts';
import type { DefaultPrivileges, Grant } from '../../sql/schema/objects.ts';
import { ALL_PRIVILEGES, actsFor, defaultAcl } from '../../sql/schema/privileges.ts';
import type { SchemaEdit } from '../ddl/edit.ts';
import { creatingRole, roleAt, rolesFor } from '../ddl/role-names.ts';
import { applyChange, changeOf, grantableBy, itemsOf, privilegesOf } from './grants.ts';

const CLASSES: Readonly<Record<string, DefaultPrivileges['on'] | undefined>> = {
  OBJECT_TABLE: 'table',
  OBJECT_SEQUENCE: 'sequence',
  OBJECT_FUNCTION: 'function',
  OBJECT_TYPE: 'type',
  OBJECT_SCHEMA: 'schema',
};

function sorted(acl: readonly Grant[]): Grant[] {
  return acl.toSorted((a, b) => a.grantee - b.grantee);
}

export function* alterDefaultPrivileges(edit: SchemaEdit, { options, action = {} }: AlterDefaultPrivilegesStmt): Task {
  const on = CLASSES[action.objtype ?? ''];
  if (!on) throw unsupported('large objects');
  const given = optionsOf(options);
  const [roleNodes, schemaNodes] = ['roles', 'schemas'].map((name) => bodyOf(given.get(name)?.arg, 'List')?.items);
  const change = yield* changeOf(edit, action);
  const items = itemsOf(action);
  if (items.some(({ cols }) => cols))
    throw new SqlError(SqlState.invalidGrantOperation, 'default privileges cannot be set for columns');
  if (schemaNodes && on === 'schema')
    throw new SqlError(
      SqlState.invalidGrantOperation,
      'cannot use IN SCHEMA clause when using GRANT/REVOKE ON SCHEMAS',
    );
  const privileges = privilegesOf(items, ALL_PRIVILEGES[on], on === 'table' ? 'relation' : on);
  for (const oid of roleNodes ? yield* rolesFor(edit, roleNodes) : [creatingRole(edit)]) {
    if (!actsFor(edit.frame.actor, oid))
      throw new SqlError(SqlState.insufficientPrivilege, 'permission denied to change default privileges');
    for (const name of schemaNodes ? namesOf(schemaNodes) : [undefined]) {
      const namespace = name === undefined ? 0 : resolveNamespace(edit.names, name).oid;
      const role = roleAt(edit, oid);
      const old = role.defaults?.find((entry) => entry.on === on && entry.namespace === namespace);
      const builtIn = namespace === 0 ? defaultAcl(on, oid) : [];
      const acl = sorted(
        yield* applyChange(old?.acl ?? builtIn, change, oid, privileges, grantableBy(edit.schema, oid)),
      );
      const isBuiltIn = JSON.stringify(acl) === JSON.stringify(sorted(builtIn));
      const defaults = (role.defaults ?? []).filter((entry) => entry !== old);
      if (!isBuiltIn) defaults.push({ oid: old?.oid ?? edit.newOid(), namespace, on, acl });
      edit.put({ ...role, defaults: defaults.length > 0 ? defaults : undefined });
      if (sliceOver(20 + defaults.length)) yield;
    }
  }
}
