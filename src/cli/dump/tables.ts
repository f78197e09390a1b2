// The statements that make tables and sequences.
// 1. Keys and indexes go before the rows, since Stint builds one over loaded rows in a single transaction of limited size.
// 2. A partition is made as a table and then attached, which keeps its own defaults and the names of its indexes.
// 3. A default or check that names a relation or routine is added after the rows, since that may need the table.

import { quoteName } from '../../sql/schema/identifiers.ts';
import type { Definition, Stage } from './kinds.ts';
import type { Column, DumpedObjects, Relation, Sequence } from './read-objects.ts';

export interface Step extends Definition {
  readonly stage: Stage;
  /** The ids of the other objects that its statement makes. */
  readonly parts?: readonly (string | null)[];
}

/** PostgreSQL would refuse `USING memory`. It finds no row here, and makes an ordinary table. */
const USE_MEMORY = `SELECT set_config('default_table_access_method', amname::text, false) FROM pg_am WHERE amname = 'memory'`;
const USE_DISK = 'SET default_table_access_method = heap';

function alteration(stage: Stage, statement: string): Step {
  return { stage, id: null, subject: null, statement };
}

function namesOthers(id: string | null, table: Relation, { dependencies }: DumpedObjects): boolean {
  return !!dependencies.get(id ?? '')?.some(({ needs }) => needs !== table.id && /^pg_(class|proc) /.test(needs));
}

function defineColumn(table: Relation, column: Column, identity: Sequence | undefined, hasDefault: boolean): string {
  const { name, type, expression, notNullName } = column;
  const words = [name, table.type ? 'WITH OPTIONS' : type];
  if (identity) {
    const when = column.identity === 'a' ? 'ALWAYS' : 'BY DEFAULT';
    words.push(`GENERATED ${when} AS IDENTITY (SEQUENCE NAME ${identity.name} ${identity.options})`);
  } else if (column.isGenerated)
    words.push(`GENERATED ALWAYS AS (${expression}) ${column.isVirtual ? 'VIRTUAL' : 'STORED'}`);
  else if (expression !== null && hasDefault) words.push(`DEFAULT ${expression}`);
  if (
    notNullName !== null &&
    (column.isNameShared || notNullName !== `${table.bareName}_${column.bareName}_not_null`)
  ) {
    words.push(`CONSTRAINT ${quoteName(notNullName)}`);
  }
  if (column.notNull) words.push('NOT NULL');
  return words.join(' ');
}

function setDefault({ relation, name, expression, isOfView }: Column): Step {
  return alteration(
    'rules',
    `ALTER ${isOfView ? 'VIEW' : 'TABLE ONLY'} ${relation} ALTER COLUMN ${name} SET DEFAULT ${expression}`,
  );
}

function* createTable(
  table: Relation,
  identities: ReadonlyMap<string | null, Sequence>,
  catalog: DumpedObjects,
): Iterable<Step> {
  const { id, name, type, partitionKey, isInMemory } = table;
  const columns = catalog.columns.get(name) ?? [];
  const constraints = catalog.constraints.get(name) ?? [];
  const isInline = (column: Column): boolean => column.isGenerated || !namesOthers(column.expressionId, table, catalog);
  const early = constraints.filter(
    (one) => !one.followsRows && !(one.definition.includes(' CHECK (') && namesOthers(one.id, table, catalog)),
  );
  const lines = [
    ...columns.map((column) => defineColumn(table, column, identities.get(`${name}.${column.name}`), isInline(column))),
    ...early.map(({ definition }) => definition),
  ];
  const create = `CREATE TABLE ${name} ${type ? `OF ${type} ` : ''}(\n  ${lines.join(',\n  ')}\n)${partitionKey ? ` PARTITION BY ${partitionKey}` : ''}`;
  const statement = (isInMemory ? [USE_MEMORY, create, USE_DISK] : [create]).join(';\n\n');
  const parts = [...columns.filter(isInline).map(({ expressionId }) => expressionId), ...early.map((one) => one.id)];
  yield { stage: 'tables', id, subject: `TABLE ${name}`, statement, parts };
  yield* columns.filter((column) => !isInline(column)).map(setDefault);
  for (const one of constraints) {
    const statement = one.isOwn && !early.includes(one) ? `ALTER TABLE ${name} ADD ${one.definition}` : null;
    yield { stage: 'rules', id: one.id, subject: `CONSTRAINT ${one.name} ON ${name}`, statement };
  }
}

/** Those of one stage go after that stage's other statements. */
export function* tableSteps(catalog: DumpedObjects): Iterable<Step> {
  const identities = new Map(catalog.sequences.filter((one) => one.isIdentity).map((one) => [one.owner, one]));
  for (const { id, name, type, options, owner, isIdentity } of catalog.sequences) {
    const statement = isIdentity ? null : `CREATE SEQUENCE ${name} AS ${type} ${options}`;
    yield { stage: 'sequences', id, subject: `SEQUENCE ${name}`, statement };
    if (owner && !isIdentity) yield alteration('indexes', `ALTER SEQUENCE ${name} OWNED BY ${owner}`);
  }
  // Partitions take the names of their root's NOT NULL constraints, which the root could not have if they came first.
  const tables = catalog.relations
    .filter(({ kind }) => kind !== 'm')
    .sort((a, b) => Number(a.parent !== null) - Number(b.parent !== null));
  for (const table of tables) yield* createTable(table, identities, catalog);
  for (const { name, parent, bound } of tables) {
    if (parent) yield alteration('indexes', `ALTER TABLE ${parent} ATTACH PARTITION ${name} ${bound}`);
  }
  yield* [...catalog.columns.values()]
    .flat()
    .filter(({ isOfView, expression }) => isOfView && expression !== null)
    .map(setDefault);
}
