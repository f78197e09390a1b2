// The statements that go before a dump's rows, and those that go after them.
// 1. Keys and indexes go before, since Stint builds one over loaded rows in a single transaction, whose size is limited.
// 2. A partition is made as a table and then attached, which keeps its own defaults and the names of its indexes.

import { quoteLiteral, quoteName } from '../../sql/schema/identifiers.ts';
import type { Column, DumpedObjects, Relation, Sequence } from './read-objects.ts';

const KIND_WORDS = { r: 'TABLE', p: 'TABLE', v: 'VIEW', S: 'SEQUENCE', i: 'INDEX', I: 'INDEX' };

/** PostgreSQL would refuse `USING memory`. It finds no row here, and makes an ordinary table. */
const USE_MEMORY = `SELECT set_config('default_table_access_method', amname::text, false) FROM pg_am WHERE amname = 'memory'`;
const USE_DISK = 'SET default_table_access_method = heap';

/**
 * Partitions come last. They take the names of their root's NOT NULL constraints, and the root could not have those
 * names if a partition had them first.
 */
function tablesOf({ relations }: DumpedObjects): Relation[] {
  const tables = relations.filter(({ kind }) => KIND_WORDS[kind] === 'TABLE');
  return tables.sort((a, b) => Number(a.parent !== null) - Number(b.parent !== null));
}

/** Such a default may name any relation, even a view. */
function hasLateDefault({ expression, isGenerated }: Column): boolean {
  return !isGenerated && !!expression?.includes('::regclass');
}

function defineColumn(table: Relation, column: Column, identity: Sequence | undefined): string {
  const { name, type, expression, notNullName } = column;
  const words = [name, type];
  if (column.collation !== null) words.push(`COLLATE ${quoteName(column.collation)}`);
  if (identity) {
    const when = column.identity === 'a' ? 'ALWAYS' : 'BY DEFAULT';
    words.push(`GENERATED ${when} AS IDENTITY (SEQUENCE NAME ${identity.name} ${identity.options})`);
  } else if (column.isGenerated) words.push(`GENERATED ALWAYS AS (${expression}) STORED`);
  else if (expression !== null && !hasLateDefault(column)) words.push(`DEFAULT ${expression}`);
  if (notNullName !== null && notNullName !== `${table.bareName}_${column.bareName}_not_null`) {
    words.push(`CONSTRAINT ${quoteName(notNullName)}`);
  }
  if (column.notNull) words.push('NOT NULL');
  return words.join(' ');
}

function* createTables(catalog: DumpedObjects): Iterable<string> {
  const identities = new Map(catalog.sequences.filter((one) => one.isIdentity).map((one) => [one.owner, one]));
  for (const table of tablesOf(catalog)) {
    const { name, partitionKey, isInMemory } = table;
    const columns = catalog.columns.get(name) ?? [];
    const lines = [
      ...columns.map((column) => defineColumn(table, column, identities.get(`${name}.${column.name}`))),
      ...(catalog.constraints.get(name) ?? []).flatMap(({ followsRows, definition }) =>
        followsRows ? [] : definition,
      ),
    ];
    if (isInMemory) yield USE_MEMORY;
    yield `CREATE TABLE ${name} (\n  ${lines.join(',\n  ')}\n)${partitionKey ? ` PARTITION BY ${partitionKey}` : ''}`;
    if (isInMemory) yield USE_DISK;
  }
}

export function* beforeRows(catalog: DumpedObjects): Iterable<string> {
  for (const { name } of catalog.schemas) if (name !== 'public') yield `CREATE SCHEMA ${name}`;
  for (const { name, labels } of catalog.enums) yield `CREATE TYPE ${name} AS ENUM (${labels})`;
  const sequences = catalog.sequences.filter(({ isIdentity }) => !isIdentity);
  for (const { name, type, options } of sequences) yield `CREATE SEQUENCE ${name} AS ${type} ${options}`;
  yield* createTables(catalog);
  for (const { name, owner } of sequences) if (owner) yield `ALTER SEQUENCE ${name} OWNED BY ${owner}`;

  for (const { definition } of catalog.indexes) yield definition;
  for (const { name, parent, bound } of tablesOf(catalog)) {
    if (parent) yield `ALTER TABLE ${parent} ATTACH PARTITION ${name} ${bound}`;
  }
}

/** Each after the views that it reads. */
function* createViews({ relations, columns, viewSources }: DumpedObjects): Iterable<string> {
  const waiting = new Map(relations.filter(({ kind }) => kind === 'v').map((view) => [view.name, view]));
  function* create(name: string): Iterable<string> {
    const query = waiting.get(name)?.query;
    if (!query) return;
    waiting.delete(name);
    for (const { source } of viewSources.get(name) ?? []) yield* create(source);
    const list = columns.get(name)?.map((column) => column.name);
    yield `CREATE VIEW ${name}${list ? ` (${list.join(', ')})` : ''} AS${query.slice(0, -1)}`;
  }
  for (const name of waiting.keys()) yield* create(name);
}

function* comments({ schemas, enums, relations, columns, constraints }: DumpedObjects): Iterable<string> {
  const subjects = [
    ...schemas.map(({ name, comment }) => [`SCHEMA ${name}`, comment]),
    ...enums.map(({ name, comment }) => [`TYPE ${name}`, comment]),
    ...relations.flatMap(({ kind, name, comment }) => [
      [`${KIND_WORDS[kind]} ${name}`, comment],
      ...(columns.get(name) ?? []).map((column) => [`COLUMN ${name}.${column.name}`, column.comment]),
      ...(constraints.get(name) ?? []).map((one) => [`CONSTRAINT ${one.name} ON ${name}`, one.comment]),
    ]),
  ];
  for (const [subject, comment] of subjects) if (comment) yield `COMMENT ON ${subject} IS ${quoteLiteral(comment)}`;
}

export function* afterRows(catalog: DumpedObjects): Iterable<string> {
  yield* createViews(catalog);
  for (const { relation, name, expression } of [...catalog.columns.values()].flat().filter(hasLateDefault)) {
    yield `ALTER TABLE ONLY ${relation} ALTER COLUMN ${name} SET DEFAULT ${expression}`;
  }
  for (const { name } of tablesOf(catalog)) {
    for (const { followsRows, isOwn, definition } of catalog.constraints.get(name) ?? []) {
      if (followsRows && isOwn) yield `ALTER TABLE ${name} ADD ${definition}`;
    }
  }
  yield* comments(catalog);
}
