// The functions by which tools ask about a database's objects.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { qualifiedName } from '../schema/identifiers.ts';
import {
  attributeNumbers,
  isRelation,
  type Oid,
  type Relation,
  type SchemaObject,
  type Sequence,
  type Storage,
} from '../schema/objects.ts';
import { hasPrivilege, Privilege, requirePrivilege } from '../schema/privileges.ts';
import { findRole, OWNER_ROLE } from '../schema/roles.ts';
import type { Schema } from '../schema/schema.ts';
import { TEMPORARY_SCHEMA } from '../schema/schema.ts';
import { shaped } from '../types/array-shape.ts';
import { narrow } from '../types/int8.ts';
import { objectIdTypes, vectorTypes } from '../types/introspection.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import { charOfByte } from '../types/text.ts';
import type { Int8, ObjectKind, ObjectNames, Type, Value } from '../types/type.ts';
import { privilegeFunctions, type RoleAccess } from './privileges.ts';
import {
  type CallFrame,
  type Cast,
  type Formal,
  inSession,
  type Library,
  pausing,
  type Routine,
  type SessionBody,
  type SessionCallFrame,
  type SetRoutine,
  scalar,
} from './routine.ts';
import type { RoutinePart } from './routine-information.ts';

export interface StatisticsText {
  readonly definition: string;
  readonly columns: string;
  readonly expressions: string[] | null;
  readonly isVisible: boolean;
}

export interface ObjectIdentity {
  readonly type: string;
  readonly schema?: string;
  readonly name?: string;
  /** With every name qualified. */
  readonly identity: string;
  /** As in messages. */
  readonly description: string;
}

/** The session's own database, as of its statement's schema. An oid that names nothing gives null. */
export interface CatalogAccess extends ObjectNames {
  readonly schema: Schema;
  readonly databaseOid: Oid;
  /** Whether its bare name finds it along the search path. */
  isVisible(kind: ObjectKind, oid: Oid): boolean | null;
  formatType(oid: Oid, typmod: number | null): string;
  /** Why the type would refuse the text, if it would. */
  inputError(text: string, typeName: string): SqlError | undefined;
  /** `tree` is a value of `pg_node_tree`. */
  expression(tree: string, pretty: boolean): string | null;
  /** With a `column` other than 0, only that column. */
  statisticsText(oid: Oid): StatisticsText | undefined;
  indexDefinition(oid: Oid, column: number, pretty: boolean): string | null;
  constraintDefinition(oid: Oid, pretty: boolean): Task<string | null>;
  comment(oid: Oid): Task<string | null>;
  routineDefinition(oid: Oid, part: RoutinePart): string | null;
  /** `number` counts all the parameters, from 1. */
  parameterDefault(oid: Oid, number: number): string | null;
  triggerDefinition(oid: Oid, pretty: boolean): Task<string | null>;
  partitionKeyDefinition(oid: Oid): string | null;
  /** Items of a list share a line up to `wrapColumn`. */
  viewDefinition(oid: Oid, pretty: boolean, wrapColumn?: number): string | null;
  /** The numbers of the columns that can be written. Undefined if not even a DELETE can go through the relation. */
  updatableColumns(oid: Oid): number[] | undefined;
  readonly roles: RoleAccess;
  /** One of the database's objects, or of the system's. */
  find(oid: Oid): SchemaObject | undefined;
  roleName(oid: Oid): Task<string | undefined>;
  partitionCondition(oid: Oid): string | null;
  ruleDefinition(oid: Oid, pretty: boolean): Task<string | null>;
  identify(classOid: Oid, oid: Oid, column: number): Task<ObjectIdentity | undefined>;
  isOperatorClass(oid: Oid): boolean;
  bytesIn(storage: Storage): number;
  /** Of a database that the user may know of, or with none named, of all those. */
  databaseBytes(database?: Oid | string): Task<number>;
  /** The last value given, or else the first that will be. */
  sequenceState(sequence: Sequence): { readonly value: Int8; readonly isCalled: boolean };
}

const { bool, int2, int4, int8, oid, text, name, regclass, pg_node_tree } = Types;
const stable = { volatility: 'stable' } as const;
export const UTF8_ENCODING = 6;

export function asking(routine: string, args: readonly Formal[], result: Formal, body: SessionBody<Value>): Routine {
  return scalar(routine, args, result, inSession(body), stable);
}

function sharedComment({ schema, catalog }: SessionCallFrame, id: Oid, className: string): string | null {
  if (className === 'pg_authid') return findRole(schema, id)?.comment ?? null;
  const isDatabase = className === 'pg_database' && id === catalog.databaseOid;
  return (isDatabase && findRole(schema, OWNER_ROLE)?.databaseComment) || null;
}

function relationAt({ catalog }: SessionCallFrame, id: Oid): Relation | undefined {
  const object = catalog.schema.find(id);
  return isRelation(object) ? object : undefined;
}

function oidOrNull({ catalog }: SessionCallFrame, kind: ObjectKind, written: string): Oid | null {
  try {
    return catalog.oidOf(kind, written);
  } catch (error) {
    if (error instanceof SqlError && error.code !== SqlState.syntaxError) return null;
    throw error;
  }
}

function columnComment(context: SessionCallFrame, id: Oid, number: number): string | null {
  const table = relationAt(context, id) ?? context.catalog.schema.compositeAt(id);
  if (table?.kind === 'view' || table?.kind === 'type') return table.columns[number - 1]?.comment ?? null;
  if (table?.kind !== 'table') return null;
  return table.columns[attributeNumbers(table).indexOf(number)]?.comment ?? null;
}

/** The bits of `pg_relation_is_updatable`. */
export const EVENT_BITS = { UPDATE: 4, INSERT: 8, DELETE: 16 };

export function insteadOfEvents(schema: Schema, relation: Oid): number {
  const events = schema
    .triggersOf(relation)
    .flatMap((trigger) => (trigger.timing === 'INSTEAD OF' ? trigger.events : []));
  return events.reduce((bits, event) => bits | (event === 'TRUNCATE' ? 0 : EVENT_BITS[event]), 0);
}

function serialSequence(context: SessionCallFrame, tableName: string, columnName: string): string | null {
  const { schema } = context.catalog;
  const table = relationAt(context, context.catalog.oidOf('regclass', tableName));
  // A system relation has no sequences.
  if (!table) return null;
  const columns = table.kind === 'table' ? table.columns : [];
  const position = columns.findIndex((column) => !column.hidden && column.name === columnName);
  if (position < 0 && !(table.kind === 'view' && table.columns.some((column) => column.name === columnName))) {
    throw new SqlError(SqlState.undefinedColumn, `column "${columnName}" of relation "${table.name}" does not exist`);
  }
  for (const object of schema.dependentsOn(table.oid)) {
    if (object.kind !== 'sequence' || object.ownedBy?.table !== table.oid) continue;
    if (object.ownedBy.column === position) return qualifiedName(schema, object);
  }
  return null;
}

/** A primary key that orders its table has no pages of its own. */
function sizeFunction(routine: string, parts: (relation: Relation, schema: Schema) => readonly Relation[]): Routine {
  return asking(routine, [regclass], int8, (context, id: Oid) => {
    const { catalog } = context;
    const relation = relationAt(context, id);
    if (!relation) return catalog.nameOf('regclass', id) === undefined ? null : 0;
    const trees = parts(relation, catalog.schema).flatMap((part) => ('storage' in part && part.storage) || []);
    return trees.reduce((total, storage) => total + catalog.bytesIn(storage), 0);
  });
}

function indexesOf(relation: Relation, schema: Schema): readonly Relation[] {
  return relation.kind === 'table' ? schema.indexesOf(relation) : [];
}

const sequenceData: SetRoutine = {
  kind: 'set',
  name: 'pg_get_sequence_data',
  args: [regclass],
  result: Types.record,
  volatility: 'volatile',
  outputs: [
    { name: 'last_value', type: int8 },
    { name: 'is_called', type: bool },
  ],
  bind: () =>
    inSession((context: SessionCallFrame, id: Oid) => {
      const sequence = relationAt(context, id);
      const isReadable =
        sequence?.kind === 'sequence' && hasPrivilege(context, sequence, Privilege.SELECT | Privilege.USAGE);
      const state = isReadable ? context.catalog.sequenceState(sequence) : undefined;
      return [[state?.value ?? null, state?.isCalled ?? null]];
    }),
};

const sequenceParameters: SetRoutine = {
  kind: 'set',
  name: 'pg_sequence_parameters',
  args: [oid],
  result: Types.record,
  outputs: [
    ...['start_value', 'minimum_value', 'maximum_value', 'increment'].map((output) => ({ name: output, type: int8 })),
    { name: 'cycle_option', type: bool },
    { name: 'cache_size', type: int8 },
    { name: 'data_type', type: oid },
  ],
  volatility: 'stable',
  bind: () =>
    inSession((context: SessionCallFrame, id: Oid) => {
      const sequence = relationAt(context, id);
      if (sequence?.kind !== 'sequence')
        throw new SqlError(SqlState.undefinedTable, `sequence with OID ${id} does not exist`);
      requirePrivilege(context, sequence, Privilege.SELECT | Privilege.UPDATE | Privilege.USAGE);
      const numbers = [sequence.start, sequence.min, sequence.max, sequence.increment].map((each) =>
        narrow(BigInt(each)),
      );
      return [[...numbers, sequence.cycle, narrow(BigInt(sequence.cache ?? 1)), sequence.type]];
    }),
};

/** A sequence read as a table. No values are logged ahead, so `log_cnt` is 0. */
export const sequenceRow: SetRoutine = {
  ...sequenceData,
  outputs: [
    { name: 'last_value', type: int8 },
    { name: 'log_cnt', type: int8 },
    { name: 'is_called', type: bool },
  ],
  bind: () =>
    inSession((context: SessionCallFrame, id: Oid) => {
      const sequence = relationAt(context, id);
      const state = sequence?.kind === 'sequence' ? context.catalog.sequenceState(sequence) : undefined;
      return [[state?.value ?? null, 0, state?.isCalled ?? null]];
    }),
};

/** pgjdbc finds the columns of a key with it. */
function expandArray(vector: Type): SetRoutine {
  const outputs = [
    { name: 'x', type: vector.element as Type },
    { name: 'n', type: int4 },
  ];
  const bind = () => (_: CallFrame, values: readonly Value[]) => values.map((value, i) => [value, i + 1]);
  return {
    kind: 'set',
    name: 'information_schema._pg_expandarray',
    args: [vector],
    result: Types.record,
    outputs,
    bind,
  };
}

/** Each `pg_get_` function, with and without its flag for fewer parentheses. */
function definitions(flag: readonly Type[]): Routine[] {
  return [
    asking('pg_get_expr', [pg_node_tree, oid, ...flag], text, ({ catalog }, tree: string, _: Oid, pretty = false) =>
      catalog.expression(tree, pretty),
    ),
    pausing(
      'pg_get_constraintdef',
      [oid, ...flag],
      text,
      inSession(({ catalog }, id: Oid, pretty = false) => catalog.constraintDefinition(id, pretty)),
      stable,
    ),
    asking('pg_get_viewdef', [oid, ...flag], text, ({ catalog }, id: Oid, pretty = false) =>
      catalog.viewDefinition(id, pretty),
    ),
    asking('pg_get_viewdef', [text, ...flag], text, ({ catalog }, view: string, pretty = false) =>
      catalog.viewDefinition(catalog.oidOf('regclass', view), pretty),
    ),
    pausing(
      'pg_get_ruledef',
      [oid, ...flag],
      text,
      inSession(({ catalog }, id: Oid, pretty = false) => catalog.ruleDefinition(id, pretty)),
      stable,
    ),
  ];
}

const SIBLING_KINDS: Readonly<Record<string, ObjectKind | undefined>> = {
  regproc: 'regprocedure',
  regprocedure: 'regproc',
  regoper: 'regoperator',
  regoperator: 'regoper',
};

function objectIdCasts([kind, type]: [string, Type]): Cast[] {
  const fromName = (context: CallFrame, written: string): Value => type.parse(written, context);
  const sibling = SIBLING_KINDS[kind];
  const fromText = kind === 'regclass' ? [text, Types.varchar] : [];
  return [
    { from: type, to: oid, context: 'implicit' },
    { from: type, to: int8, context: 'assignment' },
    { from: type, to: int4, context: 'assignment', convert: (_, value: number) => value | 0 },
    { from: oid, to: type, context: 'implicit' },
    ...[int2, int4, int8].map(
      (from): Cast => ({
        from,
        to: type,
        context: 'implicit',
        convert: (context, value: Int8) => oid.parse(String(value), context),
      }),
    ),
    ...(sibling ? [{ from: type, to: Types[sibling], context: 'implicit' } as const] : []),
    ...fromText.map((from): Cast => ({ from, to: type, context: 'implicit', volatility: 'stable', convert: fromName })),
  ];
}

const VISIBLE_KINDS = {
  table: 'regclass',
  type: 'regtype',
  function: 'regproc',
  operator: 'regoper',
  collation: 'regcollation',
  ts_config: 'regconfig',
  ts_dict: 'regdictionary',
} as const;

export const catalogFunctions: Library = {
  casts: Object.entries<Type>(objectIdTypes).flatMap(objectIdCasts),
  functions: [
    ...Object.entries<Type>(objectIdTypes).map(([kind, type]) =>
      asking(`to_${kind}`, [text], type, (context, written: string) => oidOrNull(context, kind as ObjectKind, written)),
    ),
    ...Object.entries(VISIBLE_KINDS).map(([word, kind]) =>
      asking(`pg_${word}_is_visible`, [oid], bool, ({ catalog }, id: Oid) => catalog.isVisible(kind, id)),
    ),
    scalar(
      'format_type',
      [oid, int4],
      text,
      inSession(({ catalog }, id: Oid | null, typmod: number | null) =>
        id === null ? null : catalog.formatType(id, typmod),
      ),
      { ...stable, acceptsNull: true },
    ),
    // What a subscript of a name is taken of. PostgreSQL counts its bytes from 0.
    scalar('name_characters', [name], arrayOf(Types.char), (_, value: string) =>
      shaped(Array.from(Buffer.from(value), charOfByte), [{ lower: 0, length: Buffer.byteLength(value) }]),
    ),
    ...definitions([]),
    ...definitions([bool]),
    asking('pg_get_viewdef', [oid, int4], text, ({ catalog }, id: Oid, wrapColumn: number) =>
      catalog.viewDefinition(id, true, wrapColumn),
    ),
    ...[[oid], [oid, int4, bool]].map((args) =>
      asking('pg_get_indexdef', args, text, ({ catalog }, id: Oid, column = 0, pretty = false) =>
        catalog.indexDefinition(id, column, pretty),
      ),
    ),
    asking('pg_get_partkeydef', [oid], text, ({ catalog }, id: Oid) => catalog.partitionKeyDefinition(id)),
    asking('pg_get_serial_sequence', [text, text], text, serialSequence),
    asking(
      'pg_get_statisticsobjdef',
      [oid],
      text,
      ({ catalog }, id: Oid) => catalog.statisticsText(id)?.definition ?? null,
    ),
    asking(
      'pg_get_statisticsobjdef_columns',
      [oid],
      text,
      ({ catalog }, id: Oid) => catalog.statisticsText(id)?.columns ?? null,
    ),
    pausing(
      'pg_get_userbyid',
      [oid],
      name,
      inSession(function* ({ catalog }, id: Oid) {
        return (yield* catalog.roleName(id)) ?? `unknown (OID=${id})`;
      }),
      stable,
    ),
    // One sequence numbers every kind of object, so the name of the catalog adds nothing.
    ...[[oid], [oid, name]].map((args) =>
      pausing(
        'obj_description',
        args,
        text,
        inSession(({ catalog }, id: Oid) => catalog.comment(id)),
        stable,
      ),
    ),
    asking('shobj_description', [oid, name], text, sharedComment),
    asking('col_description', [oid, int4], text, columnComment),
    ...['pg_relation_size', 'pg_table_size'].map((routine) => sizeFunction(routine, (relation) => [relation])),
    sizeFunction('pg_indexes_size', indexesOf),
    sizeFunction('pg_total_relation_size', (relation, schema) => [relation, ...indexesOf(relation, schema)]),
    sequenceData,
    sequenceParameters,
    asking('pg_relation_is_updatable', [regclass, bool], int4, ({ catalog }, id: Oid, withTriggers: boolean) => {
      const columns = catalog.updatableColumns(id);
      const automatic = columns
        ? EVENT_BITS.DELETE | (columns.length > 0 ? EVENT_BITS.UPDATE | EVENT_BITS.INSERT : 0)
        : 0;
      return automatic | (withTriggers ? insteadOfEvents(catalog.schema, id) : 0);
    }),
    asking(
      'pg_column_is_updatable',
      [regclass, int2, bool],
      bool,
      ({ catalog }, id: Oid, number: number, withTriggers: boolean) => {
        const needed = EVENT_BITS.UPDATE | EVENT_BITS.DELETE;
        const byTriggers = withTriggers && number > 0 && (insteadOfEvents(catalog.schema, id) & needed) === needed;
        return byTriggers || (catalog.updatableColumns(id)?.includes(number) ?? false);
      },
    ),
    asking('pg_relation_is_publishable', [regclass], bool, () => false),

    asking('pg_my_temp_schema', [], oid, ({ catalog }) => catalog.schema.namespace(TEMPORARY_SCHEMA)?.oid ?? 0),
    asking('pg_is_other_temp_schema', [oid], bool, () => false),
    ...Object.values<Type>(vectorTypes).map(expandArray),
    ...privilegeFunctions,
  ],
};
