// The functions by which tools ask about keywords, options, indexes, partitions and sizes.

import { kwlist } from '@pgsql/quotes';
import { SqlError, SqlState } from '../../base/errors.ts';
import { atOnce, spend } from '../../base/task.ts';
import { isRelation, type Oid, type SchemaObject } from '../schema/objects.ts';
import type { Schema } from '../schema/schema.ts';
import { Decimal } from '../types/numeric/decimal.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import { baseOf, type Field, type Row, type Type, type Value } from '../types/type.ts';
import { outOfRange, quoted } from '../types/value-errors.ts';
import { asking } from './object-information.ts';
import { inSession, type Library, pausing, type Routine, type SessionCallFrame, scalar, setOf } from './routine.ts';
import { typeSizeFunctions } from './type-sizes.ts';

const { bool, char, int4, int8, name, oid, record, regclass, regtype, text } = Types;
const stable = { volatility: 'stable' } as const;
const DEFAULT_TABLESPACE_OID = 1663;
const BTREE_OID = 403;

function outputsOf(columns: Record<string, Type>): { outputs: Field[] } {
  return { outputs: Object.entries(columns).map(([column, type]) => ({ name: column, type })) };
}

const KEYWORD_CATEGORIES = [
  [kwlist.UNRESERVED_KEYWORD, 'U', 'unreserved'],
  [kwlist.COL_NAME_KEYWORD, 'C', 'unreserved (cannot be function or type name)'],
  [kwlist.TYPE_FUNC_NAME_KEYWORD, 'T', 'reserved (can be function or type name)'],
  [kwlist.RESERVED_KEYWORD, 'R', 'reserved'],
] as const;

/** These can follow an expression, so as labels they need AS. */
const NOT_BARE_LABELS = new Set(
  `array as char character create day except fetch filter for from grant group having hour intersect into isnull limit
   minute month notnull offset on order over overlaps precision returning second to union varying where window with within
   without year`.split(/\s+/),
);

function keywords(): Row[] {
  spend(2000);
  return KEYWORD_CATEGORIES.flatMap(([words, code, description]) =>
    words.map((word) => [
      word,
      code,
      !NOT_BARE_LABELS.has(word),
      description,
      NOT_BARE_LABELS.has(word) ? 'requires AS' : 'can be bare label',
    ]),
  ).sort(([a], [b]) => (a < b ? -1 : 1));
}

function* options(_: unknown, list: readonly (string | null)[]): Iterable<Row> {
  for (const option of list) {
    const at = option?.indexOf('=') ?? -1;
    yield option !== null && at >= 0 ? [option.slice(0, at), option.slice(at + 1)] : [option, null];
  }
}

function parentOf(object: SchemaObject): Oid | undefined {
  return object.kind === 'table' ? object.partitionOf?.parent : object.kind === 'index' ? object.parent : undefined;
}

/** Undefined for an object that cannot have partitions. */
function partitionsOf(schema: Schema, object: SchemaObject): readonly SchemaObject[] | undefined {
  if (object.kind === 'table') return object.partitioning && schema.partitionsOf(object);
  if (object.kind !== 'index' || !schema.get('table', object.table).partitioning) return undefined;
  return schema.dependentsOn(object.oid).filter((other) => parentOf(other) === object.oid);
}

function inPartitionTree(schema: Schema, id: Oid): SchemaObject | undefined {
  const object = schema.find(id);
  return object && (parentOf(object) || partitionsOf(schema, object)) ? object : undefined;
}

function* partitionTree({ schema }: SessionCallFrame, id: Oid): Iterable<Row> {
  const root = inPartitionTree(schema, id);
  const levels = new Map(root ? [[root, 0]] : []);
  for (const [object, level] of levels) {
    const partitions = partitionsOf(schema, object);
    yield [object.oid, parentOf(object) ?? null, !partitions, level];
    for (const partition of partitions ?? []) levels.set(partition, level + 1);
  }
}

function partitionRoot({ schema }: SessionCallFrame, id: Oid): Oid | null {
  let object = inPartitionTree(schema, id);
  while (object && parentOf(object)) object = schema.find(parentOf(object) as Oid);
  return object?.oid ?? null;
}

function* ancestors({ schema }: SessionCallFrame, id: Oid): Iterable<Row> {
  for (let object = inPartitionTree(schema, id); object; object = schema.find(parentOf(object) ?? 0))
    yield [object.oid];
}

function columnProperty({ schema }: SessionCallFrame, id: Oid, number: number, property: string): boolean | null {
  const index = schema.find(id);
  if (index?.kind !== 'index' || number < 1 || number > index.parts.length + (index.included?.length ?? 0)) return null;
  const part = index.parts.at(number - 1);
  const ofKey = part && {
    asc: !part.descending,
    desc: part.descending,
    nulls_first: part.nullsFirst,
    nulls_last: !part.nullsFirst,
    search_array: true,
    search_nulls: true,
  };
  return propertyIn({ ...ofKey, orderable: !!part, distance_orderable: false, returnable: true }, property);
}

function propertyIn(properties: Record<string, boolean>, property: string): boolean | null {
  const key = property.slice(0, 100).toLowerCase();
  return Object.hasOwn(properties, key) ? properties[key] : null;
}

const INDEX_PROPERTIES = { clusterable: true, index_scan: true, bitmap_scan: false, backward_scan: true };
const BTREE_PROPERTIES = {
  can_order: true,
  can_unique: true,
  can_multi_col: true,
  can_exclude: false,
  can_include: true,
};
const SIZE_UNITS = ['b', 'kb', 'mb', 'gb', 'tb', 'pb'];

function sizeBytes(_: unknown, written: string): Value {
  const [, number, unit] =
    /^\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,4})?)\s*([a-z]*)\s*$/i.exec(written.length > 200 ? '' : written) ?? [];
  const power = SIZE_UNITS.indexOf(unit?.toLowerCase().replace(/^(bytes)?$/, 'b'));
  if (power < 0) throw new SqlError(SqlState.invalidParameterValue, `invalid size: ${quoted(written)}`);
  const bytes = (Types.numeric.parse(number, undefined as never) as Decimal)
    .multiply(Decimal.fromInteger(1024 ** power))
    .toInteger();
  if (BigInt.asIntN(64, BigInt(bytes)) !== BigInt(bytes)) throw outOfRange('bigint out of range');
  return bytes;
}

/** A relation has only the main fork. */
function forkSize({ schema, catalog }: SessionCallFrame, id: Oid, fork: string): Value {
  if (!['main', 'fsm', 'vm', 'init'].includes(fork))
    throw new SqlError(SqlState.invalidParameterValue, 'invalid fork name');
  const relation = schema.find(id);
  if (!isRelation(relation)) return catalog.nameOf('regclass', id) === undefined ? null : 0;
  return fork === 'main' && 'storage' in relation && relation.storage ? catalog.bytesIn(relation.storage) : 0;
}

function databaseSize(key: Type): Routine {
  const body = inSession(({ catalog }: SessionCallFrame, database: Oid | string) => catalog.databaseBytes(database));
  return pausing('pg_database_size', [key], int8, body, { volatility: 'volatile' });
}

const describing = [
  pausing(
    'pg_describe_object',
    [oid, oid, int4],
    text,
    inSession(function* ({ catalog }, classOid: Oid, id: Oid, column: number) {
      return (yield* catalog.identify(classOid, id, column))?.description ?? null;
    }),
    stable,
  ),
  setOf(
    'pg_identify_object',
    [oid, oid, int4],
    record,
    inSession(({ catalog }, classOid: Oid, id: Oid, column: number) => {
      const found = atOnce(catalog.identify(classOid, id, column), 'to identify an object');
      return [
        found ? [found.type, found.schema ?? null, found.name ?? null, found.identity] : [null, null, null, null],
      ];
    }),
    outputsOf({ type: text, schema: text, name: text, identity: text }),
  ),
];

export const catalogDetails: Library = {
  functions: [
    ...typeSizeFunctions,
    ...describing,
    setOf(
      'pg_get_keywords',
      [],
      record,
      keywords,
      outputsOf({ word: text, catcode: char, barelabel: bool, catdesc: text, baredesc: text }),
    ),
    setOf(
      'pg_options_to_table',
      [arrayOf(text)],
      record,
      options,
      outputsOf({ option_name: text, option_value: text }),
    ),
    {
      ...setOf(
        'pg_partition_tree',
        [regclass],
        record,
        inSession(partitionTree),
        outputsOf({ relid: regclass, parentrelid: regclass, isleaf: bool, level: int4 }),
      ),
      ...stable,
    },
    {
      ...setOf('pg_partition_ancestors', [regclass], regclass, inSession(ancestors), outputsOf({ relid: regclass })),
      ...stable,
    },
    asking('pg_partition_root', [regclass], regclass, partitionRoot),
    asking('pg_get_partition_constraintdef', [oid], text, ({ catalog }, id: Oid) => catalog.partitionCondition(id)),
    asking('pg_index_column_has_property', [regclass, int4, text], bool, columnProperty),
    asking('pg_index_has_property', [regclass, text], bool, ({ schema }, id: Oid, property: string) =>
      schema.find(id)?.kind === 'index' ? propertyIn(INDEX_PROPERTIES, property) : null,
    ),
    scalar('pg_indexam_has_property', [oid, text], bool, (_, id: Oid, property: string) =>
      id === BTREE_OID ? propertyIn(BTREE_PROPERTIES, property) : null,
    ),
    asking('pg_basetype', [regtype], regtype, ({ schema }, id: Oid) => {
      const type = schema.findType(id);
      return type ? baseOf(type).oid : null;
    }),
    asking('pg_sequence_last_value', [regclass], int8, ({ schema, catalog }, id: Oid) => {
      const sequence = schema.find(id);
      const state = sequence?.kind === 'sequence' ? catalog.sequenceState(sequence) : undefined;
      return state?.isCalled ? state.value : null;
    }),
    ...['opclass', 'opfamily'].map((kind) =>
      asking(`pg_${kind}_is_visible`, [oid], bool, ({ catalog }, id: Oid) => catalog.isOperatorClass(id) || null),
    ),
    // No oid names an object of these kinds.
    ...['conversion', 'ts_config', 'ts_dict', 'ts_parser', 'ts_template'].map((kind) =>
      asking(`pg_${kind}_is_visible`, [oid], bool, () => null),
    ),
    asking(
      'pg_get_statisticsobjdef_expressions',
      [oid],
      arrayOf(text),
      ({ catalog }, id: Oid) => catalog.statisticsText(id)?.expressions ?? null,
    ),
    asking(
      'pg_statistics_obj_is_visible',
      [oid],
      bool,
      ({ catalog }, id: Oid) => catalog.statisticsText(id)?.isVisible ?? null,
    ),
    asking('pg_get_replica_identity_index', [regclass], regclass, ({ schema }, id: Oid) => {
      const table = schema.find(id);
      if (table?.kind !== 'table') return null;
      const found = schema
        .indexesOf(table)
        .find(({ constraint, timing, isReplicaIdentity }) =>
          table.replicaIdentity ? isReplicaIdentity : constraint === 'primary' && !timing,
        );
      return found?.oid ?? null;
    }),
    // A relation has no file of its own, and no collation has versions.
    asking('pg_relation_filenode', [regclass], oid, () => null),
    asking('pg_relation_filepath', [regclass], text, () => null),
    ...['collation', 'database_collation'].map((kind) => asking(`pg_${kind}_actual_version`, [oid], text, () => null)),
    asking('pg_tablespace_location', [oid], text, () => ''),
    ...[oid, name].map((key) =>
      pausing(
        'pg_tablespace_size',
        [key],
        int8,
        inSession(function* ({ catalog }, tablespace: Oid | string) {
          if (tablespace === DEFAULT_TABLESPACE_OID || tablespace === 'pg_default')
            return yield* catalog.databaseBytes();
          throw new SqlError(SqlState.undefinedObject, `tablespace "${tablespace}" does not exist`);
        }),
        { volatility: 'volatile' },
      ),
    ),
    databaseSize(oid),
    databaseSize(name),
    asking('pg_relation_size', [regclass, text], int8, forkSize),
    scalar('pg_size_bytes', [text], int8, sizeBytes),
  ],
};
