// The objects that a GRANT or REVOKE names.

import type { GrantStmt } from '@pgsql/types';
import { sliceOver, type Task } from '../../base/task.ts';
import { resolveNamespace } from '../../sql/bind/command-names.ts';
import { dottedName, wordsOf } from '../../sql/bind/command-syntax.ts';
import type { SchemaObject } from '../../sql/schema/objects.ts';
import { classOf } from '../../sql/schema/privileges.ts';
import type { SchemaEdit } from '../ddl/edit.ts';
import { objectNamed } from '../ddl/owners.ts';

export function* objectsToGrant(
  { names, schema }: SchemaEdit,
  { targtype, objtype = 'OBJECT_TABLE', objects = [] }: GrantStmt,
): Task<SchemaObject[]> {
  const found: SchemaObject[] = [];
  for (const node of objects) {
    if (targtype !== 'ACL_TARGET_ALL_IN_SCHEMA') found.push(objectNamed(names, objtype, node));
    else {
      const { oid } = resolveNamespace(names, dottedName(node)[0]);
      for (const object of schema.dependentsOn(oid)) {
        if ('namespace' in object && object.namespace === oid && isAmong(object, objtype)) found.push(object);
      }
    }
    if (sliceOver(20)) yield;
  }
  return found;
}

function isAmong(object: SchemaObject, type: string): boolean {
  if (object.kind !== 'routine') return classOf(object) === wordsOf(type).toLowerCase();
  return type === 'OBJECT_ROUTINE' || type === (object.form === 'procedure' ? 'OBJECT_PROCEDURE' : 'OBJECT_FUNCTION');
}
