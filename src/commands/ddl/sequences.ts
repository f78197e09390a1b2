// Defining sequences.

import type { AlterSeqStmt, CreateSeqStmt, DefElem } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { positionOf, setPosition } from '../../executor/write/sequences.ts';
import { relationToAlter, requireColumn, requireTable } from '../../sql/bind/command-names.ts';
import { bodyOf, dottedName, optionFlag, optionsOf, optionText, rangeOf } from '../../sql/bind/command-syntax.ts';
import { resolveTypeName } from '../../sql/bind/names.ts';
import type { Sequence, Table } from '../../sql/schema/objects.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { narrow } from '../../sql/types/int8.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Int8, Type } from '../../sql/types/type.ts';
import { invalidParameter } from '../../sql/types/value-errors.ts';
import type { SchemaEdit } from './edit.ts';
import { claimRelationName, type Place, placeOf } from './naming.ts';

type Options = ReadonlyMap<string, DefElem>;
type Numbers = Pick<Sequence, 'type' | 'start' | 'increment' | 'min' | 'max' | 'cycle' | 'cache'>;

const KNOWN_OPTIONS = ['as', 'increment', 'minvalue', 'maxvalue', 'start', 'restart', 'cache', 'cycle', 'owned_by'];

export function isSequenceType(type: Type): boolean {
  return type === Types.int2 || type === Types.int4 || type === Types.int8;
}

export function createSequence(edit: SchemaEdit, statement: CreateSeqStmt): void {
  const place = placeOf(edit, statement.sequence);
  if (!claimRelationName(edit, place, statement.if_not_exists)) return;
  const sequence = addSequence(edit, place, optionsOf(statement.options), Types.int8, undefined);
  if (statement.sequence?.relpersistence === 'u') edit.put({ ...sequence, isUnlogged: true });
}

export function alterSequence(edit: SchemaEdit, statement: AlterSeqStmt): void {
  const sequence = relationToAlter(edit, statement.sequence, 'OBJECT_SEQUENCE', statement.missing_ok);
  if (sequence?.kind === 'sequence') changeSequence(edit, sequence, optionsOf(statement.options));
}

export function addSequence(
  edit: SchemaEdit,
  place: Place,
  options: Options,
  type: Type,
  ownedBy: Sequence['ownedBy'],
): Sequence {
  const numbers = readNumbers(edit, options, typeOption(edit, options) ?? type, undefined);
  const counter = newPosition(
    edit,
    place,
    numbers,
    integerOption(edit, options.get('restart')) ?? BigInt(numbers.start),
  );
  const owner = options.has('owned_by') ? readOwner(edit, place, options) : ownedBy;
  return edit.put({ kind: 'sequence', oid: edit.newOid(), ...place, ...numbers, counter, ownedBy: owner });
}

export function changeSequence(edit: SchemaEdit, old: Sequence, options: Options, type?: Type): void {
  const numbers = readNumbers(edit, options, type ?? typeOption(edit, options) ?? edit.schema.type(old.type), old);
  let { counter, ownedBy } = old;
  if (options.has('restart')) {
    counter = newPosition(edit, old, numbers, integerOption(edit, options.get('restart')) ?? BigInt(numbers.start));
  } else {
    checkWithin('RESTART', BigInt(positionOf(edit.transaction, old)), numbers);
  }
  if (options.has('owned_by')) {
    if (isIdentity(edit.schema, old)) {
      throw new SqlError(SqlState.featureNotSupported, 'cannot change ownership of identity sequence');
    }
    ownedBy = readOwner(edit, old, options);
  }
  edit.put({ ...old, ...numbers, counter, ownedBy });
}

export function restartSequence(edit: SchemaEdit, sequence: Sequence): void {
  edit.put({ ...sequence, counter: newPosition(edit, sequence, sequence, BigInt(sequence.start)) });
}

export function isIdentity(schema: Schema, { oid, ownedBy }: Sequence): boolean {
  const column = ownedBy && schema.get('table', ownedBy.table).columns[ownedBy.column];
  return column?.identity !== undefined && column.sequence === oid;
}

export function sequencesOwnedBy(schema: Schema, table: Table): Sequence[] {
  return schema.dependentsOn(table.oid).filter((object): object is Sequence => object.kind === 'sequence');
}

function newPosition(edit: SchemaEdit, { namespace }: Place, numbers: Numbers, first: bigint): number {
  checkWithin('RESTART', first, numbers);
  const counter = edit.newCounter(namespace);
  setPosition(edit.transaction, counter, narrow(first), false);
  return counter;
}

function typeOption(edit: SchemaEdit, options: Options): Type | undefined {
  const typeName = bodyOf(options.get('as')?.arg, 'TypeName');
  const type = typeName && resolveTypeName(typeName, edit.names).type;
  if (type && !isSequenceType(type)) throw invalidParameter('sequence type must be smallint, integer, or bigint');
  return type;
}

function integerOption(edit: SchemaEdit, option: DefElem | undefined): bigint | undefined {
  const text = option && optionText(option);
  return text === undefined ? undefined : BigInt(Types.int8.parse(text, edit.names.context) as Int8);
}

function highestOf(type: Type): bigint {
  return 2n ** BigInt(8 * type.length - 1) - 1n;
}

function readNumbers(edit: SchemaEdit, options: Options, type: Type, old: Sequence | undefined): Numbers {
  const unknown = [...options.keys()].find((name) => !KNOWN_OPTIONS.includes(name));
  if (unknown)
    throw new SqlError(SqlState.syntaxError, `invalid sequence option ${unknown.replace('_', ' ').toUpperCase()}`);
  const given = (name: string): bigint | undefined => integerOption(edit, options.get(name));
  const increment = given('increment') ?? BigInt(old?.increment ?? 1);
  if (increment === 0n) throw invalidParameter('INCREMENT must not be zero');
  const highest = highestOf(type);
  const oldHighest = old ? highestOf(edit.schema.type(old.type)) : highest;
  // A bound that stood at the edge of the old type moves to the edge of the new one.
  const kept = (name: string, text: string | undefined, oldEdge: bigint, edge: bigint): bigint | undefined => {
    if (options.has(name) || text === undefined) return given(name);
    return BigInt(text) === oldEdge ? edge : BigInt(text);
  };
  const max = kept('maxvalue', old?.max, oldHighest, highest) ?? (increment > 0n ? highest : -1n);
  const min = kept('minvalue', old?.min, ~oldHighest, ~highest) ?? (increment > 0n ? 1n : ~highest);
  for (const [word, bound] of [
    ['MAXVALUE', max],
    ['MINVALUE', min],
  ] as const) {
    if (bound <= highest && bound >= ~highest) continue;
    throw invalidParameter(`${word} (${bound}) is out of range for sequence data type ${type.sqlName}`);
  }
  if (min >= max) throw invalidParameter(`MINVALUE (${min}) must be less than MAXVALUE (${max})`);
  // Every value is taken straight from the counter, which is all that a CACHE promises and more.
  const cache = given('cache') ?? BigInt(old?.cache ?? 1);
  if (cache <= 0n) throw invalidParameter(`CACHE (${cache}) must be greater than zero`);
  const start = given('start') ?? BigInt(old?.start ?? (increment > 0n ? min : max));
  const cycle = options.has('cycle') ? optionFlag(options.get('cycle')) : (old?.cycle ?? false);
  const numbers = { type: type.oid, start: `${start}`, increment: `${increment}`, min: `${min}`, max: `${max}`, cycle };
  checkWithin('START', start, numbers);
  return { ...numbers, cache: cache > 1n ? `${cache}` : undefined };
}

function checkWithin(word: string, value: bigint, { min, max }: Numbers): void {
  if (value < BigInt(min)) throw invalidParameter(`${word} value (${value}) cannot be less than MINVALUE (${min})`);
  if (value > BigInt(max)) throw invalidParameter(`${word} value (${value}) cannot be greater than MAXVALUE (${max})`);
}

function readOwner(edit: SchemaEdit, { namespace }: Place, options: Options): Sequence['ownedBy'] {
  const parts = dottedName(options.get('owned_by')?.arg);
  if (parts.length === 1) {
    if (parts[0] === 'none') return undefined;
    throw new SqlError(SqlState.syntaxError, 'invalid OWNED BY option', {
      hint: 'Specify OWNED BY table.column or OWNED BY NONE.',
    });
  }
  const table = requireTable(edit.names, rangeOf(parts.slice(0, -1)));
  edit.ownership.require(table);
  if (table.namespace !== namespace) {
    throw new SqlError(
      SqlState.objectNotInPrerequisiteState,
      'sequence must be in same schema as table it is linked to',
    );
  }
  return { table: table.oid, column: requireColumn(table, parts.at(-1)) };
}
