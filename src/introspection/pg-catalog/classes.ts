// Which catalog lists each kind of object, as `classid` and `classoid` name it.

import type { Oid, SchemaObject } from '../../sql/schema/objects.ts';

export const RELATION_KINDS = ['table', 'view', 'index', 'sequence'] as const;

/** pg_description and pg_depend have rows for every kind of object that is here, except roles. */
const OBJECT_CLASSES: Record<SchemaObject['kind'], Oid> = {
  role: 1260,
  policy: 3256,
  statistics: 3381,
  collation: 3456,
  extension: 3079,
  namespace: 2615,
  table: 1259,
  view: 1259,
  index: 1259,
  sequence: 1259,
  type: 1247,
  routine: 1255,
  trigger: 2620,
  'text search configuration': 3602,
  'text search dictionary': 3600,
};

export const CLASS_OIDS = { ...OBJECT_CLASSES, relation: 1259, default: 2604, constraint: 2606, rule: 2618 };
export const DESCRIBED_KINDS = Object.keys(OBJECT_CLASSES).filter((kind) => kind !== 'role') as SchemaObject['kind'][];

export function classOf({ kind }: SchemaObject): Oid {
  return OBJECT_CLASSES[kind];
}
