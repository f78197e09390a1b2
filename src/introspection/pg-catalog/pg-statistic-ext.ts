// The objects of CREATE STATISTICS.

import type { StatisticsText } from '../../sql/functions/object-information.ts';
import { expressionsIn } from '../../sql/schema/edges.ts';
import { qualifiedName } from '../../sql/schema/identifiers.ts';
import { attributeNumbers, type Oid, type Statistics } from '../../sql/schema/objects.ts';
import { ownerOf } from '../../sql/schema/privileges.ts';
import { CLASS_OIDS } from './classes.ts';
import { treeOf } from './definitions.ts';
import { shortestName } from './names.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entry } from './relation.ts';
import { keyOn, OID, objectRows } from './rows.ts';

const CODES: Readonly<Record<string, string>> = { ndistinct: 'd', dependencies: 'f', mcv: 'm' };

function describe(statistics: Statistics, catalog: CatalogReader): Entry[] {
  const { oid, name, namespace, sources, kinds, target } = statistics;
  const table = catalog.table(statistics.table);
  const numbers = attributeNumbers(table);
  const expressions = expressionsIn(sources);
  return [
    {
      ...{ oid, stxrelid: table.oid, stxname: name, stxnamespace: namespace, stxstattarget: target ?? null },
      stxowner: ownerOf(catalog.schema, statistics),
      stxkeys: sources.flatMap((source) => ('column' in source ? numbers[source.column] : [])),
      stxkind: [...kinds.map((kind) => CODES[kind]), ...(expressions.length > 0 ? ['e'] : [])],
      stxexprs: treeOf(table, expressions),
    },
  ];
}

export function statisticsText(catalog: CatalogReader, oid: Oid): StatisticsText | undefined {
  const statistics = catalog.schema.find(oid);
  if (statistics?.kind !== 'statistics') return undefined;
  const { sources, kinds } = statistics;
  const table = catalog.table(statistics.table);
  const definitions = catalog.definitions(true);
  const columns = sources.map((source) => definitions.source(source, table)).join(', ');
  const listed = kinds.length > 0 && kinds.length < Object.keys(CODES).length ? ` (${kinds.join(', ')})` : '';
  const expressions = expressionsIn(sources).map((expression) =>
    catalog.definitions(false).expression(expression, table),
  );
  return {
    definition: `CREATE STATISTICS ${qualifiedName(catalog.schema, statistics)}${listed} ON ${columns} FROM ${shortestName(catalog, table)}`,
    columns,
    expressions: expressions.length > 0 ? expressions : null,
    isVisible: catalog.names.searchPath.includes(catalog.namespace(statistics.namespace).name),
  };
}

export const pgStatisticExt = catalogRelation(
  CLASS_OIDS.statistics,
  'pg_statistic_ext',
  `oid oid, stxrelid, stxname name, stxnamespace oid, stxowner, stxkeys int2vector, stxstattarget int2, stxkind char[],
   stxexprs pg_node_tree`,
  objectRows(['statistics'], describe, { oid: OID, stxrelid: keyOn(({ table }) => table) }),
);
