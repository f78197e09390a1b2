// Every relation that the system provides, by name and by oid.

import type { SystemRelation } from '../../sql/plan/plan.ts';
import type { Namespace, Oid, SchemaObject, View } from '../../sql/schema/objects.ts';
import type { StoredQuery } from '../../sql/schema/tree.ts';
import { VIEWS } from '../sys/views.ts';
import { ABSENT_FEATURES } from './absent.ts';
import { BUILTIN_ROUTINES } from './builtin-routines.ts';
import { STANDARD_VIEWS } from './information-schema.ts';
import { pgAttrdef, pgAttribute } from './pg-attribute.ts';
import { pgClass, pgInherits } from './pg-class.ts';
import { pgCollation } from './pg-collation.ts';
import { pgConstraint } from './pg-constraint.ts';
import { pgDepend, pgRewrite } from './pg-depend.ts';
import { pgDescription } from './pg-description.ts';
import { EXTENSION_RELATIONS } from './pg-extension.ts';
import { pgIndex, pgPartitionedTable } from './pg-index.ts';
import { pgLocks } from './pg-locks.ts';
import { pgNamespace } from './pg-namespace.ts';
import { OPERATOR_CLASS_TABLES } from './pg-opclass.ts';
import { pgCast, pgOperator } from './pg-operator.ts';
import { pgAggregate, pgLanguage, pgProc } from './pg-proc.ts';
import { pgRange } from './pg-range.ts';
import { ROLE_RELATIONS } from './pg-roles.ts';
import { pgSequence } from './pg-sequence.ts';
import { ACTIVITY_VIEWS } from './pg-stat-activity.ts';
import { PROCESS_VIEWS } from './pg-stat-server.ts';
import { pgStatStatements } from './pg-stat-statements.ts';
import { USAGE_VIEWS } from './pg-stat-tables.ts';
import { pgStatisticExt } from './pg-statistic-ext.ts';
import { SEARCH_RELATIONS } from './pg-text-search.ts';
import { TIME_ZONE_VIEWS } from './pg-timezones.ts';
import { pgTrigger, standardTriggers } from './pg-trigger.ts';
import { pgEnum, pgType } from './pg-type.ts';
import { type CatalogRelation, INFORMATION_SCHEMA, PG_CATALOG, SYS, systemOid } from './relation.ts';
import { SERVER_RELATIONS } from './server.ts';
import { SESSION_VIEWS } from './session.ts';
import { STANDARD_PRIVILEGE_VIEWS } from './standard-privileges.ts';
import { STANDARD_ROUTINE_VIEWS } from './standard-routines.ts';
import { STANDARD_TYPE_VIEWS } from './standard-types.ts';
import { STANDARD_USAGE_VIEWS } from './standard-usage.ts';
import { SUMMARY_VIEWS } from './summaries.ts';

export const SYSTEM_NAMESPACES: readonly Namespace[] = [PG_CATALOG, INFORMATION_SCHEMA, SYS];

/** A relation replaces an earlier one of its name. */
const catalogs: readonly CatalogRelation[] = [
  ...ABSENT_FEATURES,
  pgAggregate,
  pgAttrdef,
  pgAttribute,
  pgCast,
  pgClass,
  pgCollation,
  pgConstraint,
  pgDepend,
  pgDescription,
  pgEnum,
  pgIndex,
  pgStatisticExt,
  pgInherits,
  pgLanguage,
  pgNamespace,
  ...OPERATOR_CLASS_TABLES,
  pgOperator,
  pgPartitionedTable,
  pgProc,
  pgRange,
  pgRewrite,
  pgSequence,
  pgTrigger,
  pgType,
  standardTriggers,
  ...ROLE_RELATIONS,
  ...SERVER_RELATIONS,
  ...SESSION_VIEWS,
  ...STANDARD_PRIVILEGE_VIEWS,
  ...STANDARD_ROUTINE_VIEWS,
  ...STANDARD_TYPE_VIEWS,
  ...STANDARD_USAGE_VIEWS,
  ...STANDARD_VIEWS,
  ...TIME_ZONE_VIEWS,
  ...SUMMARY_VIEWS,
  ...ACTIVITY_VIEWS,
  ...PROCESS_VIEWS,
  ...USAGE_VIEWS,
  ...EXTENSION_RELATIONS,
  ...SEARCH_RELATIONS,
  pgLocks,
  pgStatStatements,
];

const byName = new Map([...catalogs, ...VIEWS].map((relation) => [`${relation.schema}.${relation.name}`, relation]));

export function systemRelation(schema: string, name: string): SystemRelation | undefined {
  return byName.get(`${schema}.${name}`);
}

/** So that the catalog lists its own relations as it lists any view. */
function asView({ schema, name, fields }: SystemRelation, oid: Oid): View {
  const namespace = SYSTEM_NAMESPACES.find((candidate) => candidate.name === schema) as Namespace;
  const columns = fields.map((field) => ({ name: field.name, type: field.type.oid, typmod: -1 }));
  const query: StoredQuery = { tree: { kind: 'select', outputs: [], from: [] }, uses: [] };
  return { kind: 'view', oid, namespace: namespace.oid, name, query, columns };
}

export const SYSTEM_OBJECTS: ReadonlyMap<Oid, SchemaObject> = new Map(
  [
    ...SYSTEM_NAMESPACES,
    ...BUILTIN_ROUTINES,
    ...Array.from(byName.values(), (relation) => asView(relation, systemOid(relation))),
  ].map((object) => [object.oid, object]),
);

/** Tools would take the schema `sys` for a tenant's own, and dump it or try to drop it. */
export const OBJECTS_LISTED_TO_TENANTS: ReadonlyMap<Oid, SchemaObject> = new Map(
  [...SYSTEM_OBJECTS].filter(([oid, object]) => ('namespace' in object ? object.namespace : oid) !== SYS.oid),
);
