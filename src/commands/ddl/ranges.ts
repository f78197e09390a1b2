// CREATE TYPE ... AS RANGE, which also makes the multirange type and the constructors of both.

import type { CreateRangeStmt, DefElem } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { resolveCollation } from '../../sql/bind/collation-names.ts';
import { bodyOf, dottedName, namesOf, optionsOf, rangeOf } from '../../sql/bind/command-syntax.ts';
import { resolveTypeName } from '../../sql/bind/names.ts';
import { routinesOnPath } from '../../sql/bind/routine-names.ts';
import { functionsByName } from '../../sql/functions/lookup/registry.ts';
import { noSingleChoice } from '../../sql/functions/lookup/resolve.ts';
import { isCollatable, sortingOfType } from '../../sql/schema/collations.ts';
import type { CollationReference, Oid, RangeType } from '../../sql/schema/objects.ts';
import type { RoutineParameter, RoutineReference } from '../../sql/schema/routines.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { truncateName } from '../../sql/types/text.ts';
import type { Type } from '../../sql/types/type.ts';
import type { SchemaEdit } from './edit.ts';
import { claimTypeName, composeName, type Place, placeOf } from './naming.ts';
import { DEFAULT_TRAITS, putRoutine } from './routines.ts';

const OPTIONS = ['subtype', 'subtype_opclass', 'collation', 'canonical', 'subtype_diff', 'multirange_type_name'];

function subtypeOf({ names }: SchemaEdit, option: DefElem | undefined): Type {
  if (!option) throw new SqlError(SqlState.syntaxError, 'type attribute "subtype" is required');
  const written = bodyOf(option.arg, 'TypeName') ?? {
    names: dottedName(option.arg).map((sval) => ({ String: { sval } })),
  };
  const { type } = resolveTypeName(written, names);
  if ('PX'.includes((type.element ?? type).category))
    throw new SqlError(SqlState.datatypeMismatch, `range subtype cannot be ${type.sqlName}`);
  if (type.order) return type;
  throw new SqlError(
    SqlState.undefinedObject,
    `data type ${type.sqlName} has no default operator class for access method "btree"`,
  );
}

/** A stored multirange is sorted, so its order must not be one that can change. */
function collationOf(
  { names, schema }: SchemaEdit,
  subtype: Type,
  option: DefElem | undefined,
): CollationReference | undefined {
  if (option && !isCollatable(subtype)) {
    throw new SqlError(SqlState.wrongObjectType, 'range collation specified but subtype does not support collation');
  }
  const collation = option && resolveCollation(names, dottedName(option.arg));
  if (!sortingOfType(schema, subtype, collation)) return collation;
  throw new SqlError(SqlState.featureNotSupported, "a range of text in a language's order is not supported", {
    hint: 'Add collation = "C".',
  });
}

function differenceOf({ names }: SchemaEdit, subtype: Type, option: DefElem | undefined): RoutineReference | undefined {
  if (!option) return undefined;
  const parts = dottedName(option.arg);
  const name = parts[parts.length - 1];
  const takesTwo = (oids: readonly unknown[]): boolean => oids.length === 2 && oids.every((oid) => oid === subtype.oid);
  const builtins = (parts.at(-2) ?? 'pg_catalog') === 'pg_catalog' ? functionsByName.get(name) : undefined;
  const builtin = builtins?.find(({ args }) => takesTwo(args.map((arg) => (arg as Type).oid)));
  const stored = routinesOnPath(parts, names)
    .flat()
    .find(({ parameters }) => takesTwo(parameters.map(({ type }) => type)));
  if (!builtin && !stored)
    throw noSingleChoice('function', `${parts.join('.')}(${subtype.sqlName}, ${subtype.sqlName})`, 0);
  const refuse = (rule: string): SqlError =>
    new SqlError(SqlState.invalidObjectDefinition, `range subtype diff function ${name} must ${rule}`);
  if (builtin ? builtin.result !== Types.float8 : stored?.result !== Types.float8.oid)
    throw refuse('return type double precision');
  if (!builtin && stored?.volatility !== 'immutable') throw refuse('be immutable');
  return builtin ? name : stored?.oid;
}

function multirangePlace(edit: SchemaEdit, { namespace, name }: Place, option: DefElem | undefined): Place {
  if (option) return placeOf(edit, rangeOf(dottedName(option.arg)));
  const [stem, suffix] = name.includes('range') ? [name.replace('range', 'multirange'), ''] : [name, 'multirange'];
  return { namespace, name: suffix ? composeName(stem, [], suffix) : truncateName(stem) };
}

/** `source` is PostgreSQL's name for the kind of constructor. */
function putConstructor(
  edit: SchemaEdit,
  place: Place,
  type: Oid,
  source: string,
  parameters: RoutineParameter[],
): void {
  const traits = {
    ...DEFAULT_TRAITS,
    volatility: 'immutable',
    strict: source.startsWith('multi'),
    parallel: 'safe',
    cost: 1,
    rows: 0,
  } as const;
  const signature = { form: 'function', parameters, result: type, returnsSet: false } as const;
  putRoutine(
    edit,
    { kind: 'routine', oid: 0, ...place, ...traits, ...signature, language: 'internal', source, partOf: type },
    false,
  );
}

export function createRange(edit: SchemaEdit, { typeName, params }: CreateRangeStmt): void {
  const place = placeOf(edit, rangeOf(namesOf(typeName)));
  claimTypeName(edit, place);
  const options = optionsOf(params);
  const unknown = [...options.keys()].find((name) => !OPTIONS.includes(name));
  if (unknown) throw new SqlError(SqlState.syntaxError, `type attribute "${unknown}" not recognized`);
  for (const name of ['canonical', 'subtype_opclass'])
    if (options.has(name)) throw unsupported(`${name.toUpperCase()} in a range type`);
  const subtype = subtypeOf(edit, options.get('subtype'));
  const otherPlace = multirangePlace(edit, place, options.get('multirange_type_name'));
  const range: RangeType = {
    ...{ kind: 'type', form: 'range', oid: edit.newOid(), arrayOid: edit.newOid(), ...place, subtype: subtype.oid },
    multirange: { oid: edit.newOid(), arrayOid: edit.newOid(), name: otherPlace.name },
    collation: collationOf(edit, subtype, options.get('collation')),
    difference: differenceOf(edit, subtype, options.get('subtype_diff')),
  };
  edit.put(range);
  claimTypeName(edit, otherPlace);
  const multirange = edit.put({
    kind: 'type',
    form: 'multirange',
    ...range.multirange,
    ...otherPlace,
    partOf: range.oid,
  });
  const inputs = (...types: Oid[]): RoutineParameter[] => types.map((type) => ({ mode: 'in', type }));
  putConstructor(edit, place, range.oid, 'range_constructor2', inputs(subtype.oid, subtype.oid));
  putConstructor(edit, place, range.oid, 'range_constructor3', inputs(subtype.oid, subtype.oid, Types.text.oid));
  putConstructor(edit, otherPlace, multirange.oid, 'multirange_constructor0', []);
  putConstructor(edit, otherPlace, multirange.oid, 'multirange_constructor1', inputs(range.oid));
  putConstructor(edit, otherPlace, multirange.oid, 'multirange_constructor2', [
    { mode: 'variadic', type: range.arrayOid },
  ]);
}
