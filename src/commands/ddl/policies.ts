// CREATE and ALTER POLICY, and turning row security on and off.

import type { AlterPolicyStmt, AlterTableCmd, CreatePolicyStmt, Node, RangeVar } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import { requireTable } from '../../sql/bind/command-names.ts';
import { defineQuery } from '../../sql/define/define.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import type { Oid, Table } from '../../sql/schema/objects.ts';
import type { Policy } from '../../sql/schema/policies.ts';
import { PUBLIC_ROLE } from '../../sql/schema/roles.ts';
import type { StoredQuery } from '../../sql/schema/tree.ts';
import type { SchemaEdit } from './edit.ts';
import { rolesFor } from './role-names.ts';

const SWITCHES: Readonly<Record<string, Partial<Table> | undefined>> = {
  AT_EnableRowSecurity: { rowSecurity: true },
  AT_DisableRowSecurity: { rowSecurity: undefined },
  AT_ForceRowSecurity: { forcesRowSecurity: true },
  AT_NoForceRowSecurity: { forcesRowSecurity: undefined },
};

/** Undefined for any other command of ALTER TABLE. */
export function rowSecurityChange({ subtype }: AlterTableCmd): Partial<Table> | undefined {
  return SWITCHES[subtype ?? ''];
}

export function findPolicy(names: NameEnvironment, range: RangeVar | undefined, name: string): Policy | SqlError {
  const table = requireTable(names, range);
  return (
    names.schema.policiesOf(table).find((policy) => policy.name === name) ??
    new SqlError(SqlState.undefinedObject, `policy "${name}" for table "${table.name}" does not exist`)
  );
}

export function requirePolicy(edit: SchemaEdit, range: RangeVar | undefined, name = ''): Policy {
  edit.ownership.require(requireTable(edit.names, range));
  const policy = findPolicy(edit.names, range, name);
  if (policy instanceof SqlError) throw policy;
  return policy;
}

export function* createPolicy(edit: SchemaEdit, statement: CreatePolicyStmt): Task {
  const { policy_name: name = '', cmd_name = 'all', permissive = false } = statement;
  const command = cmd_name.toUpperCase() as Policy['command'];
  checkClauses(command, statement);
  const table = requireTable(edit.names, statement.table);
  edit.ownership.require(table);
  const count = edit.schema.policiesOf(table).length + 1;
  if (count > LIMITS.policiesPerTable)
    throw overLimit('the number of policies of one table', count, LIMITS.policiesPerTable);
  const roles = yield* policyRoles(edit, statement.roles);
  const [using, check] = [statement.qual, statement.with_check].map((node) => defineCondition(edit, table, node));
  claimPolicyName(edit, table, name);
  yield* edit.lock(table);
  edit.put({ kind: 'policy', oid: edit.newOid(), name, table: table.oid, command, permissive, roles, using, check });
}

export function* alterPolicy(edit: SchemaEdit, statement: AlterPolicyStmt): Task {
  const policy = requirePolicy(edit, statement.table, statement.policy_name);
  const table = edit.schema.get('table', policy.table);
  checkClauses(policy.command, statement);
  const roles = statement.roles ? yield* policyRoles(edit, statement.roles) : policy.roles;
  const using = defineCondition(edit, table, statement.qual) ?? policy.using;
  const check = defineCondition(edit, table, statement.with_check) ?? policy.check;
  yield* edit.lock(table);
  edit.put({ ...policy, roles, using, check });
}

export function renamePolicy(edit: SchemaEdit, policy: Policy, name: string): void {
  claimPolicyName(edit, edit.schema.get('table', policy.table), name);
  edit.put({ ...policy, name });
}

function claimPolicyName({ schema }: SchemaEdit, table: Table, name: string): void {
  if (schema.policiesOf(table).some((policy) => policy.name === name))
    throw new SqlError(SqlState.duplicateObject, `policy "${name}" for table "${table.name}" already exists`);
}

function checkClauses(command: Policy['command'], { qual, with_check }: AlterPolicyStmt): void {
  if (with_check && (command === 'SELECT' || command === 'DELETE'))
    throw new SqlError(SqlState.syntaxError, 'WITH CHECK cannot be applied to SELECT or DELETE');
  if (qual && command === 'INSERT')
    throw new SqlError(SqlState.syntaxError, 'only WITH CHECK expression allowed for INSERT');
}

function* policyRoles(edit: SchemaEdit, nodes: readonly Node[] | undefined): Task<Oid[]> {
  const roles = yield* rolesFor(edit, nodes, true);
  if (!roles.includes(PUBLIC_ROLE)) return roles;
  const message = 'ignoring specified roles other than PUBLIC';
  const hint = 'All roles are members of the PUBLIC role.';
  if (roles.length > 1) edit.frame.notice({ severity: 'WARNING', code: SqlState.invalidParameterValue, message, hint });
  return [PUBLIC_ROLE];
}

function defineCondition({ names }: SchemaEdit, table: Table, whereClause: Node | undefined): StoredQuery | undefined {
  if (!whereClause) return undefined;
  const schemaname = names.schema.get('namespace', table.namespace).name;
  const fromClause = [{ RangeVar: { schemaname, relname: table.name, inh: true } }];
  const query: Node = {
    SelectStmt: { fromClause, whereClause, op: 'SETOP_NONE', limitOption: 'LIMIT_OPTION_DEFAULT' },
  };
  return defineQuery(query, names).stored;
}
