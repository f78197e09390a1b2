// CREATE and ALTER STATISTICS. The objects are kept, shown and dumped, and the optimiser does not read them.

import type { AlterStatsStmt, CreateStatsStmt, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { nameOfSource } from '../../executor/schema/indexes.ts';
import { asStored, requireRelation, resolveNamespace } from '../../sql/bind/command-names.ts';
import { bodiesOf, bodyOf, dottedName, namesOf, rangeOf } from '../../sql/bind/command-syntax.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import type { KeySource, Statistics, Table } from '../../sql/schema/objects.ts';
import { typeOfSource } from '../../sql/schema/partitions.ts';
import type { SchemaEdit } from './edit.ts';
import { checkExpressionsSize, valueSourceOf } from './indexes.ts';
import { type Place, placeOf } from './naming.ts';

const KINDS = ['ndistinct', 'dependencies', 'mcv'];
const MOST_SOURCES = 8;
const HIGHEST_TARGET = 10_000;
const NAME_BYTES = 63;

function unsuitable(message: string): SqlError {
  return new SqlError(SqlState.featureNotSupported, message);
}

export function findStatistics(names: NameEnvironment, parts: readonly string[]): Statistics | SqlError {
  const { schema, searchPath } = names;
  const { schemaname, relname = '' } = rangeOf(parts);
  const found = schema.search(schemaname ? [schemaname] : searchPath, (namespace) =>
    schema.statisticsNamed(namespace, relname),
  );
  return found ?? new SqlError(SqlState.undefinedObject, `statistics object "${parts.join('.')}" does not exist`);
}

export function requireStatistics(names: NameEnvironment, name: Node | undefined): Statistics {
  const found = findStatistics(names, dottedName(name));
  if (found instanceof SqlError) throw found;
  return found;
}

export function createStatistics(edit: SchemaEdit, statement: CreateStatsStmt): void {
  const { defnames, relations = [], stat_types, exprs, if_not_exists } = statement;
  const range = relations.length === 1 ? bodyOf(relations[0], 'RangeVar') : undefined;
  if (!range) throw unsuitable('CREATE STATISTICS only supports a single relation name in the FROM clause');
  const table = asStored(requireRelation(edit.names, range));
  edit.ownership.require(table);
  const elements = bodiesOf(exprs, 'StatsElem');
  if (elements.length > MOST_SOURCES)
    throw new SqlError(SqlState.tooManyColumns, `cannot have more than ${MOST_SOURCES} columns in statistics`);
  const written = elements.map((element) => valueSourceOf(edit, table, element, 'statistics'));
  const given = defnames && rangeOf(namesOf(defnames));
  if (!given) edit.createIn(table.namespace);
  const place = given ? placeOf(edit, given) : generatedPlace(edit, table, written);
  if (edit.schema.statisticsNamed(place.namespace, place.name)) {
    const message = `statistics object "${place.name}" already exists`;
    if (!if_not_exists) throw new SqlError(SqlState.duplicateObject, message);
    edit.notice(`${message}, skipping`, SqlState.duplicateObject);
    return;
  }
  checkSources(edit, table, written);
  const named = namesOf(stat_types);
  const unknown = named.find((kind) => !KINDS.includes(kind));
  if (unknown) throw new SqlError(SqlState.syntaxError, `unrecognized statistics kind "${unknown}"`);
  if (written.length === 1 && named.length > 0)
    throw unsuitable('when building statistics on a single expression, statistics kinds may not be specified');
  const kinds = written.length === 1 ? [] : KINDS.filter((kind) => named.length === 0 || named.includes(kind));
  const rank = (source: KeySource): number => ('column' in source ? source.column : table.columns.length);
  const sources = written.toSorted((a, b) => rank(a) - rank(b));
  const { namespace, name } = place;
  edit.put({ kind: 'statistics', oid: edit.newOid(), namespace, name, table: table.oid, sources, kinds });
}

function checkSources({ schema }: SchemaEdit, table: Table, sources: readonly KeySource[]): void {
  checkExpressionsSize(sources);
  if (sources.length === 1 && 'column' in sources[0])
    throw new SqlError(SqlState.invalidObjectDefinition, 'extended statistics require at least 2 columns');
  if (new Set(sources.map((source) => JSON.stringify(source))).size < sources.length)
    throw new SqlError(SqlState.duplicateColumn, 'duplicate column name or expression in statistics definition');
  const unordered = sources.length > 1 && sources.find((source) => !typeOfSource(schema, table, source).order);
  if (unordered)
    throw unsuitable(
      `"${nameOfSource(unordered, table)}" cannot be used in statistics because its type cannot be sorted`,
    );
}

export function generatedPlace({ schema }: SchemaEdit, table: Table, sources: readonly KeySource[]): Place {
  const words = sources.map((source) => ('column' in source ? table.columns[source.column].name : 'expr'));
  for (let attempt = 0; ; attempt++) {
    const suffix = `_stat${attempt || ''}`;
    const stem = Array.from([table.name, ...words].join('_'));
    while (Buffer.byteLength(stem.join('') + suffix) > NAME_BYTES) stem.pop();
    const name = stem.join('') + suffix;
    if (!schema.statisticsNamed(table.namespace, name)) return { namespace: table.namespace, name };
  }
}

export function alterStatistics(edit: SchemaEdit, { defnames, stxstattarget, missing_ok }: AlterStatsStmt): void {
  const found = findStatistics(edit.names, namesOf(defnames));
  const target = stxstattarget ? (bodyOf(stxstattarget, 'Integer')?.ival ?? 0) : -1;
  if (target < -1) throw new SqlError(SqlState.invalidParameterValue, `statistics target ${target} is too low`);
  if (!(found instanceof SqlError))
    edit.put({ ...found, target: target < 0 ? undefined : Math.min(target, HIGHEST_TARGET) });
  else if (missing_ok) edit.notice(`${found.message}, skipping`);
  else throw found;
}

/** For RENAME TO and SET SCHEMA. */
export function moveStatistics(edit: SchemaEdit, node: Node | undefined, to: { name?: string; schema?: string }): void {
  const statistics = requireStatistics(edit.names, node);
  const namespace = to.schema === undefined ? statistics.namespace : resolveNamespace(edit.names, to.schema).oid;
  const name = to.name ?? statistics.name;
  const holder = edit.schema.statisticsNamed(namespace, name);
  if (holder && (to.name !== undefined || holder !== statistics))
    throw new SqlError(SqlState.duplicateObject, `statistics object "${name}" already exists`);
  edit.put({ ...statistics, namespace, name });
}
