// Every relation that the system provides, by name and by oid.

import type { SystemRelation } from '../../sql/plan/plan.ts';
import type { Namespace, Oid, View } from '../../sql/schema/objects.ts';
import type { StoredQuery } from '../../sql/schema/tree.ts';
import { VIEWS } from '../sys/views.ts';
import { ABSENT_FEATURES } from './absent.ts';
import { pgConstraint } from './constraints.ts';
import { STANDARD_VIEWS } from './information-schema.ts';
import { OBJECT_TABLES } from './objects.ts';
import { type CatalogRelation, INFORMATION_SCHEMA, PG_CATALOG, SYS } from './relation.ts';
import { SERVER_RELATIONS } from './server.ts';
import { SUMMARY_VIEWS } from './summaries.ts';
import { TYPE_TABLES } from './types.ts';

export const SYSTEM_NAMESPACES: readonly Namespace[] = [PG_CATALOG, INFORMATION_SCHEMA, SYS];

const catalogs: readonly CatalogRelation[] = [
  ...OBJECT_TABLES,
  pgConstraint,
  ...TYPE_TABLES,
  ...SERVER_RELATIONS,
  ...SUMMARY_VIEWS,
  ...ABSENT_FEATURES,
  ...STANDARD_VIEWS,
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

export const SYSTEM_VIEWS: readonly View[] = [
  ...catalogs.map((relation) => asView(relation, relation.oid)),
  ...VIEWS.map((view, i) => asView(view, SYS.oid + 1 + i)),
];
