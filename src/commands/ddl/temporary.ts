// What sets commands on temporary objects apart.
// 1. A command either changes only temporary objects, and takes no lock, or holds the schema lock. With the lock it
//    may change and drop temporary objects that need what it changes, but not create any.
// 2. Which it is shows only once names are resolved. So a command starts the likelier way, and is run again if wrong.

import type { OnCommitAction } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { isTemporary } from '../../base/temporary.ts';
import { edgesOf } from '../../sql/schema/edges.ts';
import type { Namespace, Oid, SchemaObject, Table } from '../../sql/schema/objects.ts';
import { nounOf } from '../../sql/schema/objects.ts';
import { Privilege } from '../../sql/schema/privileges.ts';
import { OWNER_ROLE, PUBLIC_ROLE } from '../../sql/schema/roles.ts';
import { type Schema, TEMPORARY_NAMESPACE, TEMPORARY_SCHEMA } from '../../sql/schema/schema.ts';

/** Thrown when a command meets an object of the other persistence. The client sees it only if both ways fail. */
export class OtherPersistence extends SqlError {
  constructor() {
    super(SqlState.featureNotSupported, 'one command cannot both create a temporary object and change a permanent one');
  }
}

/** How deep in a statement the name of what it creates can lie. */
const NAME_DEPTH = 4;

/** Whether the statement says TEMPORARY or `pg_temp` near its top. */
export function mentionsTemporary(node: unknown, depth = NAME_DEPTH): boolean {
  if (node === TEMPORARY_SCHEMA) return true;
  if (typeof node !== 'object' || node === null || depth === 0) return false;
  if ('relpersistence' in node && node.relpersistence === 't') return true;
  const parts = Array.isArray(node) ? node.slice(0, 2) : Object.values(node);
  return parts.some((part) => mentionsTemporary(part, depth - 1));
}

export function onCommitOf(namespace: Oid, action: OnCommitAction | undefined): Table['onCommit'] {
  if (action === undefined || action === 'ONCOMMIT_NOOP') return undefined;
  if (!isTemporary(namespace))
    throw new SqlError(SqlState.invalidTableDefinition, 'ON COMMIT can only be used on temporary tables');
  if (action === 'ONCOMMIT_PRESERVE_ROWS') return undefined;
  return action === 'ONCOMMIT_DROP' ? 'drop' : 'delete rows';
}

function persistenceOf(oid: Oid): string {
  return isTemporary(oid) ? 'temporary' : 'permanent';
}

export function checkReferencePersistence(table: Table, parent: Table): void {
  const word = persistenceOf(table.oid);
  if (word !== persistenceOf(parent.oid))
    throw new SqlError(
      SqlState.invalidTableDefinition,
      `constraints on ${word} tables may reference only ${word} tables`,
    );
  if (parent.onCommit !== 'delete rows' || table.onCommit) return;
  throw new SqlError(SqlState.featureNotSupported, 'unsupported ON COMMIT and foreign key combination', {
    detail: `Table "${table.name}" references "${parent.name}", but they do not have the same ON COMMIT setting.`,
  });
}

export function checkPartitionPersistence(verb: 'create' | 'attach', namespace: Oid, parent: Table): void {
  const [own, parents] = [persistenceOf(namespace), persistenceOf(parent.oid)];
  if (own === parents) return;
  const message = `cannot ${verb} a ${own} relation as partition of ${parents} relation "${parent.name}"`;
  throw new SqlError(SqlState.wrongObjectType, message);
}

export function checkMovable(from: Oid, to: Oid): void {
  if (!isTemporary(from) && !isTemporary(to)) return;
  throw new SqlError(SqlState.featureNotSupported, 'cannot move objects into or out of temporary schemas');
}

/** A stored definition would outlive what it needs, and other sessions could not read it meanwhile. */
export function refuseTemporaryNeeds(schema: Schema, object: SchemaObject): void {
  const needed = edgesOf(object).find(
    (edge) => isTemporary(edge.object) && (schema.find(edge.object) ?? schema.findType(edge.object)),
  );
  if (needed) throw unsupported(`a permanent ${nounOf(object)} that depends on a temporary object`);
}

/** What decides whether the object is temporary. */
export function containerOf(object: SchemaObject): Oid {
  if ('relation' in object) return object.relation;
  if ('table' in object) return object.table;
  if ('namespace' in object) return object.namespace;
  return object.oid === TEMPORARY_NAMESPACE ? object.oid : 0;
}

/** Only its own session sees it, so every role of that session may use it. */
export function temporaryNamespace(name: string): Namespace {
  const privileges = Privilege.USAGE | Privilege.CREATE;
  const acl = [{ grantee: PUBLIC_ROLE, grantor: OWNER_ROLE, privileges, grantable: 0 }];
  return { kind: 'namespace', oid: TEMPORARY_NAMESPACE, name, acl };
}
