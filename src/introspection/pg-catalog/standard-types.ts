// The SQL standard's views of types, collations and character sets.

import type { DomainType, Oid, SchemaObject, UserType } from '../../sql/schema/objects.ts';
import { attributesOf } from './pg-attribute.ts';
import { builtinCollations } from './pg-collation.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entries, type Entry, PG_CATALOG } from './relation.ts';
import { NAME, NAMESPACE_NAME, objectRows, type RowSource } from './rows.ts';
import { named, objectNamed, specificName, typeDescribed, typeNamed, yesOrNo } from './standard-names.ts';

function domainRows(describe: (domain: DomainType, catalog: CatalogReader) => Entry[]): RowSource {
  const rows = (type: UserType, catalog: CatalogReader): Entry[] =>
    type.form === 'domain'
      ? describe(type, catalog).map((entry) => ({ ...objectNamed('domain', type, catalog), ...entry }))
      : [];
  return objectRows(['type'], rows, { domain_name: NAME, domain_schema: NAMESPACE_NAME });
}

const domains = domainRows((domain, catalog) => [
  {
    ...typeDescribed('udt', { ...domain, type: domain.base }, catalog),
    domain_default: () => domain.default && catalog.definitions().standalone(domain.default),
    dtd_identifier: '1',
  },
]);

const domainConstraints = domainRows(({ namespace, checks, notNull }, catalog) =>
  [...checks, ...(notNull ? [notNull] : [])].map(({ name }) => ({
    ...named('constraint', namespace, name, catalog),
    ...{ is_deferrable: 'NO', initially_deferred: 'NO' },
  })),
);

const domainBases = domainRows(({ base }, catalog) => [typeNamed('udt', base, catalog)]);

const attributes = objectRows(
  ['type'],
  function* (type, catalog) {
    for (const [position, column] of type.form === 'composite' ? type.columns.entries() : []) {
      if (column.hidden) continue;
      yield {
        ...objectNamed('udt', type, catalog),
        ...typeDescribed('attribute_udt', column, catalog),
        ...{ attribute_name: column.name, ordinal_position: position + 1, dtd_identifier: String(position + 1) },
        ...{ is_nullable: yesOrNo(true), is_derived_reference_attribute: 'NO' },
      };
    }
  },
  { udt_name: NAME, udt_schema: NAMESPACE_NAME },
);

const composites = objectRows(
  ['type'],
  (type, catalog) =>
    type.form === 'composite'
      ? [
          {
            ...objectNamed('user_defined_type', type, catalog),
            user_defined_type_category: 'STRUCTURED',
            is_instantiable: 'YES',
          },
        ]
      : [],
  { user_defined_type_name: NAME },
);

/** The types that an object names, each with the number that its `dtd_identifier` has. */
function typesIn(object: SchemaObject, catalog: CatalogReader): [objectType: string, [number, Oid][]] {
  if (object.kind === 'routine')
    return ['ROUTINE', [object.result, ...object.parameters.map(({ type }) => type)].map((type, i) => [i, type])];
  if (object.kind === 'table' || object.kind === 'view') {
    const visible = attributesOf(object, catalog.schema).filter(({ column }) => !column.hidden);
    return ['TABLE', visible.map(({ number, column }) => [number, column.type])];
  }
  if (object.kind !== 'type' || object.form !== 'composite')
    return ['DOMAIN', 'base' in object ? [[1, object.base]] : []];
  return ['USER-DEFINED TYPE', object.columns.flatMap(({ type, hidden }, i) => (hidden ? [] : [[i + 1, type]]))];
}

const elementTypes = objectRows(
  ['table', 'view', 'type', 'routine'],
  function* (object, catalog) {
    const [object_type, types] = typesIn(object, catalog);
    for (const [number, oid] of types) {
      const { element } = catalog.schema.type(oid);
      if (!element) continue;
      yield {
        ...named('object', object.namespace, object.kind === 'routine' ? specificName(object) : object.name, catalog),
        ...typeNamed('udt', element.oid, catalog),
        ...{ object_type, collection_type_identifier: String(number), dtd_identifier: `a${number}` },
      };
    }
  },
  {
    object_schema: NAMESPACE_NAME,
    object_name: { valuesOf: (object) => [object.kind === 'routine' ? specificName(object) : object.name] },
  },
);

function collationRow(namespace: Oid, name: string, catalog: CatalogReader): Entry {
  return {
    ...named('collation', namespace, name, catalog),
    ...{ pad_attribute: 'NO PAD', character_set_name: 'UTF8' },
  };
}

function* builtinCollationRows(catalog: CatalogReader): Entries {
  for (const name of builtinCollations().values()) yield collationRow(PG_CATALOG.oid, name, catalog);
}

const ownCollations = objectRows(
  ['collation'],
  ({ namespace, name }, catalog) => [collationRow(namespace, name, catalog)],
  {},
);

function characterSets(catalog: CatalogReader): Entries {
  const set = { character_set_name: 'UTF8', character_repertoire: 'UCS', form_of_use: 'UTF8' };
  return [{ ...set, ...named('default_collate', PG_CATALOG.oid, 'C', catalog) }];
}

// biome-ignore format: a table
export const STANDARD_TYPE_VIEWS = [
  catalogRelation(13_366, 'attributes', `udt_catalog name, udt_schema, udt_name, attribute_name,
    ordinal_position int4, attribute_default varchar, is_nullable, data_type, character_maximum_length int4,
    character_octet_length, character_set_catalog name, character_set_schema, character_set_name, collation_catalog,
    collation_schema, collation_name, numeric_precision int4, numeric_precision_radix, numeric_scale,
    datetime_precision, interval_type varchar, interval_precision int4, attribute_udt_catalog name,
    attribute_udt_schema, attribute_udt_name, scope_catalog, scope_schema, scope_name, maximum_cardinality int4,
    dtd_identifier name, is_derived_reference_attribute varchar`, attributes),
  catalogRelation(13_371, 'character_sets', `character_set_catalog name, character_set_schema, character_set_name,
    character_repertoire, form_of_use, default_collate_catalog, default_collate_schema, default_collate_name`, characterSets),
  catalogRelation(13_386, 'collations', `collation_catalog name, collation_schema, collation_name,
    pad_attribute varchar`, builtinCollationRows, ownCollations),
  catalogRelation(13_391, 'collation_character_set_applicability', `collation_catalog name, collation_schema,
    collation_name, character_set_catalog, character_set_schema, character_set_name`, builtinCollationRows, ownCollations),
  catalogRelation(13_431, 'domain_constraints', `constraint_catalog name, constraint_schema, constraint_name,
    domain_catalog, domain_schema, domain_name, is_deferrable varchar, initially_deferred`, domainConstraints),
  catalogRelation(13_436, 'domain_udt_usage', `udt_catalog name, udt_schema, udt_name, domain_catalog, domain_schema,
    domain_name`, domainBases),
  catalogRelation(13_440, 'domains', `domain_catalog name, domain_schema, domain_name, data_type varchar,
    character_maximum_length int4, character_octet_length, character_set_catalog name, character_set_schema,
    character_set_name, collation_catalog, collation_schema, collation_name, numeric_precision int4,
    numeric_precision_radix, numeric_scale, datetime_precision, interval_type varchar, interval_precision int4,
    domain_default varchar, udt_catalog name, udt_schema, udt_name, scope_catalog, scope_schema, scope_name,
    maximum_cardinality int4, dtd_identifier name`, domains),
  catalogRelation(13_613, 'element_types', `object_catalog name, object_schema, object_name, object_type varchar,
    collection_type_identifier name, data_type varchar, character_maximum_length int4, character_octet_length,
    character_set_catalog name, character_set_schema, character_set_name, collation_catalog, collation_schema,
    collation_name, numeric_precision int4, numeric_precision_radix, numeric_scale, datetime_precision,
    interval_type varchar, interval_precision int4, udt_catalog name, udt_schema, udt_name, scope_catalog,
    scope_schema, scope_name, maximum_cardinality int4, dtd_identifier name`, elementTypes),
  catalogRelation(13_583, 'user_defined_types', `user_defined_type_catalog name, user_defined_type_schema,
    user_defined_type_name, user_defined_type_category varchar, is_instantiable, is_final, ordering_form,
    ordering_category, ordering_routine_catalog name, ordering_routine_schema, ordering_routine_name,
    reference_type varchar, data_type, character_maximum_length int4, character_octet_length,
    character_set_catalog name, character_set_schema, character_set_name, collation_catalog, collation_schema,
    collation_name, numeric_precision int4, numeric_precision_radix, numeric_scale, datetime_precision,
    interval_type varchar, interval_precision int4, source_dtd_identifier name, ref_dtd_identifier`, composites),
  catalogRelation(13_348, 'information_schema_catalog_name', 'catalog_name name', ({ frame }) => [{ catalog_name: frame.databaseName }]),
];
