// The SQL standard's views of routines.

import { isInput, isOutput, type StoredRoutine } from '../../sql/schema/routines.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, type Entry } from './relation.ts';
import { keyOn, NAME, NAMESPACE_NAME, objectRows } from './rows.ts';
import { objectNamed, specificName, specificNamed, typeNamed, yesOrNo } from './standard-names.ts';

const SPECIFIC_KEYS = { specific_name: keyOn(specificName), specific_schema: NAMESPACE_NAME };

function describeRoutine(routine: StoredRoutine, catalog: CatalogReader): Entry[] {
  const { form, language } = routine;
  const isProcedure = form === 'procedure';
  return [
    {
      ...specificNamed(routine, catalog),
      ...objectNamed('routine', routine, catalog),
      ...(!isProcedure && {
        ...typeNamed('type_udt', routine.result, catalog),
        dtd_identifier: '0',
        is_null_call: yesOrNo(routine.strict),
      }),
      routine_type: form === 'aggregate' || ('isWindow' in routine && routine.isWindow) ? null : form.toUpperCase(),
      routine_body: language === 'sql' ? 'SQL' : 'EXTERNAL',
      routine_definition: form === 'aggregate' ? 'aggregate_dummy' : routine.source,
      external_language: language.toUpperCase(),
      is_deterministic: yesOrNo(routine.volatility === 'immutable'),
      security_type: routine.securityDefiner ? 'DEFINER' : 'INVOKER',
      ...{ parameter_style: 'GENERAL', sql_data_access: 'MODIFIES', schema_level_routine: 'YES' },
      ...{ max_dynamic_result_sets: 0, as_locator: 'NO', is_udt_dependent: 'NO' },
    },
  ];
}

function describeParameters(routine: StoredRoutine, catalog: CatalogReader): Entry[] {
  return routine.parameters.map((parameter, i) => ({
    ...specificNamed(routine, catalog),
    ...typeNamed('udt', parameter.type, catalog),
    ...{ ordinal_position: i + 1, dtd_identifier: String(i + 1), is_result: 'NO', as_locator: 'NO' },
    parameter_name: parameter.name,
    parameter_mode: (isInput(parameter) ? 'IN' : '') + (isOutput(parameter) ? 'OUT' : ''),
    parameter_default: () => parameter.default && catalog.definitions().standalone(parameter.default),
  }));
}

const routines = objectRows(['routine'], describeRoutine, {
  ...SPECIFIC_KEYS,
  routine_name: NAME,
  routine_schema: NAMESPACE_NAME,
});
const parameters = objectRows(['routine'], describeParameters, SPECIFIC_KEYS);

// biome-ignore format: a table
export const STANDARD_ROUTINE_VIEWS = [
  catalogRelation(13_454, 'parameters', `specific_catalog name, specific_schema, specific_name, ordinal_position int4,
    parameter_mode varchar, is_result, as_locator, parameter_name name, data_type varchar,
    character_maximum_length int4, character_octet_length, character_set_catalog name, character_set_schema,
    character_set_name, collation_catalog, collation_schema, collation_name, numeric_precision int4,
    numeric_precision_radix, numeric_scale, datetime_precision, interval_type varchar, interval_precision int4,
    udt_catalog name, udt_schema, udt_name, scope_catalog, scope_schema, scope_name, maximum_cardinality int4,
    dtd_identifier name, parameter_default varchar`, parameters),
  catalogRelation(13_497, 'routines', `specific_catalog name, specific_schema, specific_name, routine_catalog,
    routine_schema, routine_name, routine_type varchar, module_catalog name, module_schema, module_name, udt_catalog,
    udt_schema, udt_name, data_type varchar, character_maximum_length int4, character_octet_length,
    character_set_catalog name, character_set_schema, character_set_name, collation_catalog, collation_schema,
    collation_name, numeric_precision int4, numeric_precision_radix, numeric_scale, datetime_precision,
    interval_type varchar, interval_precision int4, type_udt_catalog name, type_udt_schema, type_udt_name,
    scope_catalog, scope_schema, scope_name, maximum_cardinality int4, dtd_identifier name, routine_body varchar,
    routine_definition, external_name, external_language, parameter_style, is_deterministic, sql_data_access,
    is_null_call, sql_path, schema_level_routine, max_dynamic_result_sets int4, is_user_defined_cast varchar,
    is_implicitly_invocable, security_type, to_sql_specific_catalog name, to_sql_specific_schema,
    to_sql_specific_name, as_locator varchar, created timestamptz, last_altered, new_savepoint_level varchar,
    is_udt_dependent, result_cast_from_data_type, result_cast_as_locator, result_cast_char_max_length int4,
    result_cast_char_octet_length, result_cast_char_set_catalog name, result_cast_char_set_schema,
    result_cast_char_set_name, result_cast_collation_catalog, result_cast_collation_schema,
    result_cast_collation_name, result_cast_numeric_precision int4, result_cast_numeric_precision_radix,
    result_cast_numeric_scale, result_cast_datetime_precision, result_cast_interval_type varchar,
    result_cast_interval_precision int4, result_cast_type_udt_catalog name, result_cast_type_udt_schema,
    result_cast_type_udt_name, result_cast_scope_catalog, result_cast_scope_schema, result_cast_scope_name,
    result_cast_maximum_cardinality int4, result_cast_dtd_identifier name`, routines),
];
