// The SQL standard's views of what uses what.

import { columnNamesOf } from '../../sql/bind/relations.ts';
import { edgesOf } from '../../sql/schema/edges.ts';
import type { SchemaObject } from '../../sql/schema/objects.ts';
import type { Use } from '../../sql/schema/tree.ts';
import { baseOf } from '../../sql/types/type.ts';
import { constraintRows } from './constraints.ts';
import { attributesOf } from './pg-attribute.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entry } from './relation.ts';
import { NAME, NAMESPACE_NAME, objectRows, type RowSource } from './rows.ts';
import { named, objectNamed, specificName, specificNamed, typeNamed } from './standard-names.ts';

/** The columns that name what is used, if it is of the view's kind. */
type Used = (object: SchemaObject, position: number | undefined, catalog: CatalogReader) => Entry | false;

const usedTable: Used = (object, _, catalog) =>
  (object.kind === 'table' || object.kind === 'view') && objectNamed('table', object, catalog);
const usedSequence: Used = (object, _, catalog) =>
  object.kind === 'sequence' && objectNamed('sequence', object, catalog);
const usedRoutine: Used = (object, _, catalog) => object.kind === 'routine' && specificNamed(object, catalog);
const calledRoutine: Used = (object, _, catalog) =>
  object.kind === 'routine' && named('routine', object.namespace, specificName(object), catalog);

const usedColumn: Used = (object, position, catalog) => {
  const table = position !== undefined && usedTable(object, position, catalog);
  return table && { ...table, column_name: columnNamesOf(catalog.schema, object.oid)[position as number] };
};

function* distinctUses(user: Entry, uses: readonly Use[], used: Used, catalog: CatalogReader): Iterable<Entry> {
  const seen = new Set<string>();
  for (const { object: oid, position } of uses) {
    const object = catalog.schema.find(oid);
    const entry = object && used(object, position, catalog);
    const key = JSON.stringify(entry);
    if (entry && !seen.has(key)) yield { ...user, ...entry };
    seen.add(key);
  }
}

function byViews(prefix: string, used: Used): RowSource {
  return objectRows(
    ['view'],
    (view, catalog) => distinctUses(objectNamed(prefix, view, catalog), view.query.uses, used, catalog),
    { [`${prefix}_name`]: NAME, [`${prefix}_schema`]: NAMESPACE_NAME },
  );
}

function byRoutines(used: Used): RowSource {
  return objectRows(['routine'], (routine, catalog) => {
    if (!catalog.schema.find(routine.oid)) return [];
    const user = { ...specificNamed(routine, catalog), ...objectNamed('routine', routine, catalog) };
    return distinctUses(user, edgesOf(routine), used, catalog);
  });
}

const checkRoutines = constraintRows(
  ({ table, name, check }, catalog) =>
    distinctUses(
      named('constraint', table.namespace, name, catalog),
      check?.expression.uses ?? [],
      usedRoutine,
      catalog,
    ),
  {},
);

const constraintTables = constraintRows(({ table, name, index, foreignKey }, catalog) => {
  const used = foreignKey ? catalog.table(foreignKey.parent) : index && table;
  return used
    ? [{ ...named('constraint', table.namespace, name, catalog), ...objectNamed('table', used, catalog) }]
    : [];
}, {});

function byColumns(describe: (type: number, catalog: CatalogReader) => Entry | false): RowSource {
  return objectRows(
    ['table', 'view'],
    function* (table, catalog) {
      for (const { column } of attributesOf(table, catalog.schema)) {
        const entry = !column.hidden && describe(column.type, catalog);
        if (entry) yield { ...entry, ...objectNamed('table', table, catalog), column_name: column.name };
      }
    },
    { table_name: NAME, table_schema: NAMESPACE_NAME },
  );
}

const columnDomains = byColumns(
  (type, catalog) => !!catalog.schema.type(type).domain && typeNamed('domain', type, catalog),
);
const columnTypes = byColumns((type, catalog) => typeNamed('udt', baseOf(catalog.schema.type(type)).oid, catalog));

const generatedColumns = objectRows(
  ['table'],
  function* (table, catalog) {
    for (const { name, generated } of table.columns) {
      for (const position of generated?.columns ?? [])
        yield {
          ...objectNamed('table', table, catalog),
          column_name: table.columns[position].name,
          dependent_column: name,
        };
    }
  },
  { table_name: NAME },
);

// biome-ignore format: a table
export const STANDARD_USAGE_VIEWS = [
  catalogRelation(13_376, 'check_constraint_routine_usage', `constraint_catalog name, constraint_schema,
    constraint_name, specific_catalog, specific_schema, specific_name`, checkRoutines),
  catalogRelation(13_396, 'column_column_usage', `table_catalog name, table_schema, table_name, column_name,
    dependent_column`, generatedColumns),
  catalogRelation(13_401, 'column_domain_usage', `domain_catalog name, domain_schema, domain_name, table_catalog,
    table_schema, table_name, column_name`, columnDomains),
  catalogRelation(13_411, 'column_udt_usage', `udt_catalog name, udt_schema, udt_name, table_catalog, table_schema,
    table_name, column_name`, columnTypes),
  catalogRelation(13_426, 'constraint_table_usage', `table_catalog name, table_schema, table_name, constraint_catalog,
    constraint_schema, constraint_name`, constraintTables),
  catalogRelation(13_468, 'routine_column_usage', `specific_catalog name, specific_schema, specific_name,
    routine_catalog, routine_schema, routine_name, table_catalog, table_schema, table_name, column_name`, byRoutines(usedColumn)),
  catalogRelation(13_482, 'routine_routine_usage', `specific_catalog name, specific_schema, specific_name,
    routine_catalog, routine_schema, routine_name`, byRoutines(calledRoutine)),
  catalogRelation(13_487, 'routine_sequence_usage', `specific_catalog name, specific_schema, specific_name,
    routine_catalog, routine_schema, routine_name, sequence_catalog, sequence_schema, sequence_name`, byRoutines(usedSequence)),
  catalogRelation(13_492, 'routine_table_usage', `specific_catalog name, specific_schema, specific_name,
    routine_catalog, routine_schema, routine_name, table_catalog, table_schema, table_name`, byRoutines(usedTable)),
  catalogRelation(13_588, 'view_column_usage', `view_catalog name, view_schema, view_name, table_catalog,
    table_schema, table_name, column_name`, byViews('view', usedColumn)),
  catalogRelation(13_593, 'view_routine_usage', `table_catalog name, table_schema, table_name, specific_catalog,
    specific_schema, specific_name`, byViews('table', usedRoutine)),
  catalogRelation(13_598, 'view_table_usage', `view_catalog name, view_schema, view_name, table_catalog, table_schema,
    table_name`, byViews('view', usedTable)),
];
