// The SQL standard's views of a database.

import { isTemporary } from '../../base/temporary.ts';
import { referencedIndex } from '../../executor/schema/indexes.ts';
import { domainsOf } from '../../sql/bind/domains.ts';
import { EVENT_BITS, insteadOfEvents } from '../../sql/functions/object-information.ts';
import { sizesOf } from '../../sql/functions/type-sizes.ts';
import { collationOfType } from '../../sql/schema/collations.ts';
import { tableOfValue } from '../../sql/schema/declared-types.ts';
import type { Relation, Sequence, Table, View } from '../../sql/schema/objects.ts';
import { CONSTRAINT_NAME, type Constraint, constraintRows, keyColumns, keyOnConstraints } from './constraints.ts';
import { tableFor } from './definitions.ts';
import { DOMAIN_CONSTRAINT_NAME, domainConstraintRows } from './domain-constraints.ts';
import { type Attribute, attributesOf } from './pg-attribute.ts';
import { kindOf } from './pg-class.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entries, type Entry, PG_CATALOG, SYS } from './relation.ts';
import { type Key, NAME, NAMESPACE_NAME, objectRows, type RowSource } from './rows.ts';
import { collationNamed, named, yesOrNo } from './standard-names.ts';

const CONSTRAINT_TYPES = { p: 'PRIMARY KEY', u: 'UNIQUE', c: 'CHECK', f: 'FOREIGN KEY', n: 'CHECK' };

function tableNamed({ namespace, name }: Relation, catalog: CatalogReader): Entry {
  return named('table', namespace, name, catalog);
}

function describeIdentity({ start, increment, max, min, cycle }: Sequence, identity: string): Entry {
  return {
    ...{ identity_generation: identity.toUpperCase(), identity_start: start, identity_increment: increment },
    ...{ identity_maximum: max, identity_minimum: min, identity_cycle: yesOrNo(cycle) },
  };
}

function describeColumn({ number, column }: Attribute, relation: Relation, catalog: CatalogReader): Entry {
  const { schema } = catalog;
  const { identity, sequence, generated } = column;
  const [domain] = domainsOf(schema, schema.type(column.type)).slice(-1);
  const type = schema.type(domain?.base ?? column.type);
  const declared = schema.declarationOf(type.oid);
  const source = column.default ?? generated;
  const expression = () => source && catalog.definitions().expression(source, tableFor(relation) as Table);
  return {
    ...tableNamed(relation, catalog),
    ...named('udt', declared?.namespace ?? PG_CATALOG.oid, type.name, catalog),
    ...(domain && named('domain', domain.namespace, domain.name, catalog)),
    ...sizesOf(type, domain?.typmod ?? column.typmod),
    ...collationNamed(column.collation ?? collationOfType(catalog.schema, catalog.schema.type(column.type)), catalog),
    column_name: column.name,
    ordinal_position: number,
    [generated ? 'generation_expression' : 'column_default']: expression,
    is_nullable: yesOrNo(!column.notNull && !domain?.notNull),
    data_type: type.element ? 'ARRAY' : declared ? 'USER-DEFINED' : type.sqlName,
    dtd_identifier: String(number),
    is_self_referencing: 'NO',
    is_identity: yesOrNo(identity),
    identity_cycle: 'NO',
    ...(identity && sequence && describeIdentity(schema.get('sequence', sequence), identity)),
    is_generated: generated ? 'ALWAYS' : 'NEVER',
    is_updatable: () => yesOrNo(relation.kind === 'table' || catalog.updatableColumns(relation.oid)?.includes(number)),
  };
}

const TABLE_KEYS = { table_name: NAME, table_schema: NAMESPACE_NAME };

/** The `sys` views are left out, since tools would take them for the tenant's own. */
function relationRows(describe: (relation: Table | View, catalog: CatalogReader) => Entries): RowSource {
  return objectRows(
    ['table', 'view'],
    (relation, catalog) =>
      relation.namespace === SYS.oid || kindOf(relation, catalog.schema) === 'm' ? [] : describe(relation, catalog),
    TABLE_KEYS,
  );
}

const columns = relationRows(function* (relation, catalog) {
  for (const attribute of attributesOf(relation, catalog.schema)) {
    if (!attribute.column.hidden) yield describeColumn(attribute, relation, catalog);
  }
});

const tables = relationRows(function* (relation, catalog) {
  const table_type = isTemporary(relation.oid)
    ? 'LOCAL TEMPORARY'
    : kindOf(relation, catalog.schema) === 'v'
      ? 'VIEW'
      : 'BASE TABLE';
  const is_insertable_into = () => yesOrNo(relation.kind === 'table' || catalog.updatableColumns(relation.oid)?.length);
  const type = relation.kind === 'table' && relation.ofType && catalog.schema.get('type', relation.ofType);
  yield {
    ...tableNamed(relation, catalog),
    table_type,
    is_insertable_into,
    is_typed: yesOrNo(type),
    ...(type && named('user_defined_type', type.namespace, type.name, catalog)),
  };
});

const views = relationRows(function* (view, catalog) {
  if (kindOf(view, catalog.schema) !== 'v') return;
  const isUpdatable = () => yesOrNo(catalog.updatableColumns(view.oid)?.length);
  const events = insteadOfEvents(catalog.schema, view.oid);
  yield {
    ...tableNamed(view, catalog),
    view_definition: () => catalog.viewDefinition(view.oid),
    check_option: (view as View).checkOption?.toUpperCase() ?? 'NONE',
    ...{ is_updatable: isUpdatable, is_insertable_into: isUpdatable },
    is_trigger_updatable: yesOrNo(events & EVENT_BITS.UPDATE),
    is_trigger_deletable: yesOrNo(events & EVENT_BITS.DELETE),
    is_trigger_insertable_into: yesOrNo(events & EVENT_BITS.INSERT),
  };
});

const sequences = objectRows(
  ['sequence'],
  function* ({ namespace, name, type: typeOid, ownedBy, ...steps }, catalog) {
    if (ownedBy && catalog.table(ownedBy.table).columns[ownedBy.column].identity) return;
    const type = catalog.schema.type(typeOid);
    yield {
      ...named('sequence', namespace, name, catalog),
      ...sizesOf(type, -1),
      ...{ data_type: type.sqlName, start_value: steps.start, minimum_value: steps.min, maximum_value: steps.max },
      ...{ increment: steps.increment, cycle_option: yesOrNo(steps.cycle) },
    };
  },
  { sequence_name: NAME, sequence_schema: NAMESPACE_NAME },
);

const schemata = objectRows(
  ['namespace'],
  (namespace, { frame, roles }) =>
    namespace.oid === SYS.oid
      ? []
      : [{ catalog_name: frame.databaseName, schema_name: namespace.name, schema_owner: roles.ownerName(namespace) }],
  { schema_name: NAME },
);

/** A view with some rows for each constraint, all of which start with its name. */
function byConstraint(
  describe: (constraint: Constraint, catalog: CatalogReader) => Entry[],
  keys: Record<string, Key<Table>> = TABLE_KEYS,
): RowSource {
  return constraintRows(
    (constraint, catalog) => {
      const name = named('constraint', constraint.table.namespace, constraint.name, catalog);
      return describe(constraint, catalog).map((entry) => ({ ...name, ...entry }));
    },
    { constraint_name: CONSTRAINT_NAME, constraint_schema: NAMESPACE_NAME, ...keys },
  );
}

const tableConstraints = byConstraint(({ table, type, index, check, foreignKey }, catalog) =>
  type === 'x'
    ? []
    : [
        {
          ...tableNamed(table, catalog),
          constraint_type: CONSTRAINT_TYPES[type],
          is_deferrable: yesOrNo(((foreignKey ?? index)?.timing ?? 'immediate') !== 'immediate'),
          initially_deferred: yesOrNo((foreignKey ?? index)?.timing === 'deferred'),
          enforced: yesOrNo(!(check ?? foreignKey)?.unenforced),
          nulls_distinct: type === 'u' ? yesOrNo(!index?.nullsNotDistinct) : null,
        },
      ],
);

const keyColumnUsage = byConstraint(({ table, columns: positions, index, foreignKey }, catalog) => {
  const referenced = foreignKey && referencedIndex(foreignKey, catalog.schema);
  return ((index && index.constraint !== 'exclusion') || foreignKey ? positions : []).map((position, i) => ({
    ...tableNamed(table, catalog),
    column_name: table.columns[position].name,
    ordinal_position: i + 1,
    position_in_unique_constraint: referenced && keyColumns(referenced).indexOf(foreignKey.parentColumns[i]) + 1,
  }));
});

const constraintColumnUsage = byConstraint(
  (constraint, catalog) => {
    const { foreignKey } = constraint;
    const table = foreignKey ? catalog.table(foreignKey.parent) : constraint.table;
    const positions = foreignKey?.parentColumns ?? constraint.columns;
    return positions.map((position) => ({ ...tableNamed(table, catalog), column_name: table.columns[position].name }));
  },
  {
    table_name: keyOnConstraints(
      ({ table, foreignKey }, catalog) => (foreignKey ? catalog.table(foreignKey.parent) : table).name,
    ),
  },
);

const referentialConstraints = byConstraint(({ foreignKey }, catalog) => {
  if (!foreignKey) return [];
  const index = referencedIndex(foreignKey, catalog.schema);
  const rules = { update_rule: foreignKey.onUpdate.toUpperCase(), delete_rule: foreignKey.onDelete.toUpperCase() };
  const unique = index?.constraint && named('unique_constraint', index.namespace, index.name, catalog);
  return [{ ...unique, ...rules, match_option: foreignKey.matchFull ? 'FULL' : 'NONE' }];
});

const checkConstraints = byConstraint(({ table, type, check, columns: [position] }, catalog) => {
  if (check) return [{ check_clause: catalog.definitions().expression(check.expression, table) }];
  return type === 'n' ? [{ check_clause: `${table.columns[position].name} IS NOT NULL` }] : [];
});

const domainChecks = domainConstraintRows(
  ({ domain, name, expression }, catalog) => [
    {
      ...named('constraint', domain.namespace, name, catalog),
      check_clause: expression
        ? catalog.definitions().expression(expression, tableOfValue(domain))
        : 'VALUE IS NOT NULL',
    },
  ],
  { constraint_name: DOMAIN_CONSTRAINT_NAME, constraint_schema: NAMESPACE_NAME },
);

const CONSTRAINT = 'constraint_catalog name, constraint_schema, constraint_name';
const TABLE = 'table_catalog name, table_schema, table_name';

// biome-ignore format: a table
export const STANDARD_VIEWS = [
  catalogRelation(13_381, 'check_constraints', `${CONSTRAINT}, check_clause varchar`, checkConstraints, domainChecks),
  catalogRelation(13_416, 'columns', `${TABLE}, column_name, ordinal_position int4, column_default varchar, is_nullable,
    data_type, character_maximum_length int4, character_octet_length, numeric_precision, numeric_precision_radix,
    numeric_scale, datetime_precision, interval_type varchar, interval_precision int4, character_set_catalog name,
    character_set_schema, character_set_name, collation_catalog, collation_schema, collation_name, domain_catalog,
    domain_schema, domain_name, udt_catalog, udt_schema, udt_name, scope_catalog, scope_schema, scope_name,
    maximum_cardinality int4, dtd_identifier name, is_self_referencing varchar, is_identity, identity_generation,
    identity_start, identity_increment, identity_maximum, identity_minimum, identity_cycle, is_generated,
    generation_expression, is_updatable`, columns),
  catalogRelation(13_421, 'constraint_column_usage', `${TABLE}, column_name, ${CONSTRAINT}`, constraintColumnUsage),
  catalogRelation(13_449, 'key_column_usage', `${CONSTRAINT}, ${TABLE}, column_name, ordinal_position int4,
    position_in_unique_constraint`, keyColumnUsage),
  catalogRelation(13_459, 'referential_constraints', `${CONSTRAINT}, unique_constraint_catalog, unique_constraint_schema,
    unique_constraint_name, match_option varchar, update_rule, delete_rule`, referentialConstraints),
  catalogRelation(13_502, 'schemata', `catalog_name name, schema_name, schema_owner, default_character_set_catalog,
    default_character_set_schema, default_character_set_name, sql_path varchar`, schemata),
  catalogRelation(13_506, 'sequences', `sequence_catalog name, sequence_schema, sequence_name, data_type varchar,
    numeric_precision int4, numeric_precision_radix, numeric_scale, start_value varchar, minimum_value, maximum_value,
    increment, cycle_option`, sequences),
  catalogRelation(13_531, 'table_constraints', `${CONSTRAINT}, ${TABLE}, constraint_type varchar, is_deferrable,
    initially_deferred, enforced, nulls_distinct`, tableConstraints),
  catalogRelation(13_545, 'tables', `${TABLE}, table_type varchar, self_referencing_column_name name,
    reference_generation varchar, user_defined_type_catalog name, user_defined_type_schema, user_defined_type_name,
    is_insertable_into varchar, is_typed, commit_action`, tables),
  catalogRelation(13_603, 'views', `${TABLE}, view_definition varchar, check_option, is_updatable, is_insertable_into,
    is_trigger_updatable, is_trigger_deletable, is_trigger_insertable_into`, views),
];
