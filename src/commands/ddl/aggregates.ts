// CREATE AGGREGATE.

import type { DefElem, DefineStmt, FunctionParameter } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import {
  bodiesOf,
  bodyOf,
  dottedName,
  namesOf,
  optionFlag,
  optionsOf,
  optionText,
  rangeOf,
} from '../../sql/bind/command-syntax.ts';
import { builtinName, listItems } from '../../sql/bind/names.ts';
import { routinesOnPath, signatureType } from '../../sql/bind/routine-names.ts';
import { nameNodes } from '../../sql/bind/stored-terms.ts';
import { functionsByName } from '../../sql/functions/lookup/registry.ts';
import { noSingleChoice } from '../../sql/functions/lookup/resolve.ts';
import { chooseStored } from '../../sql/functions/lookup/stored-overloads.ts';
import { type SupportFunction, supportFunction } from '../../sql/functions/lookup/stored-routines.ts';
import { Privilege, requirePrivilege } from '../../sql/schema/privileges.ts';
import { isInput, type RoutineReference } from '../../sql/schema/routines.ts';
import { isPolymorphic } from '../../sql/types/pseudo.ts';
import { arrayOf, Types } from '../../sql/types/registry/builtin.ts';
import type { Type } from '../../sql/types/type.ts';
import type { SchemaEdit } from './edit.ts';
import { placeOf } from './naming.ts';
import { badDefinition, checkDeducible, DEFAULT_TRAITS, parallelMode, putRoutine, readParameters } from './routines.ts';

/** These only let PostgreSQL compute the same result in another way. */
const HINTS = /^(sspace|finalfunc_modify|sortop|m(sfunc|invfunc|stype|sspace|finalfunc(_extra|_modify)?|initcond))$/;
const OPTIONS = /^(basetype|sfunc|stype|initcond|finalfunc|finalfunc_extra|combinefunc|parallel)$/;

/** A polymorphic aggregate's functions are checked with one type, which nothing is converted to or from. */
const SAMPLE = Types.uuid;

function sampled(type: Type): Type {
  if (!isPolymorphic(type.oid)) return type;
  return type.name.endsWith('array') && !type.name.endsWith('nonarray') ? arrayOf(SAMPLE) : SAMPLE;
}

function findSupport(
  { names, schema }: SchemaEdit,
  option: DefElem,
  formals: readonly Type[],
): SupportFunction & { reference: RoutineReference } {
  const parts = dottedName(option.arg);
  const name = builtinName(nameNodes(parts));
  const types = formals.map(sampled);
  const call = `${parts.join('.')}(${formals.map(({ sqlName }) => sqlName).join(', ')})`;
  const shape = { types, names: [], passesArray: true, hasOutputs: false };
  const builtins = functionsByName.get(name) ?? [];
  const stored = chooseStored(call, routinesOnPath(parts, names), builtins, shape, schema)?.routine;
  if (!stored && builtins.length === 0 && /^(u?int|float|numeric|text|bool|array|interval)/.test(name))
    throw unsupported(`the function ${name}`);
  if (!stored && builtins.length === 0) throw noSingleChoice('function', call, 0);
  if (stored && (stored.form !== 'function' || stored.parameters.filter(isInput).length !== types.length))
    throw noSingleChoice('function', call, 0);
  if (stored) requirePrivilege(names, stored, Privilege.EXECUTE);
  const reference = stored?.oid ?? name;
  const found = supportFunction(reference, types, schema);
  if (stored?.returnsSet || !['scalar', 'pausing'].includes(found.routine.kind))
    throw new SqlError(SqlState.datatypeMismatch, `function ${call} returns a set`);
  // A built-in one would run with the rights of whoever calls the aggregate.
  if (!stored && (found.routine.volatility === 'volatile' || name.startsWith('pg_')))
    throw unsupported(`${name} in an aggregate`);
  if (
    found.types.args.some(
      (type, i) => type.oid !== types[i].oid && !(type.category === 'S' && types[i] === Types.varchar),
    )
  )
    throw new SqlError(SqlState.datatypeMismatch, `function ${call} requires run-time type coercion`);
  return { ...found, reference };
}

function writtenParameters({ oldstyle, args = [] }: DefineStmt, base: DefElem | undefined): FunctionParameter[] {
  if (!oldstyle) {
    if ((bodyOf(args[1], 'Integer')?.ival ?? 0) >= 0) throw unsupported('ordered-set aggregates of your own');
    return bodiesOf(listItems(args[0]), 'FunctionParameter');
  }
  if (!base) throw badDefinition('aggregate input type must be specified');
  return optionText(base)?.toLowerCase() === 'any'
    ? []
    : [{ argType: { names: nameNodes(dottedName(base.arg)), ...bodyOf(base.arg, 'TypeName') } }];
}

export function createAggregate(edit: SchemaEdit, statement: DefineStmt): void {
  const { names, schema } = edit;
  const place = placeOf(edit, rangeOf(namesOf(statement.defnames)));
  const options = new Map(
    [...optionsOf(statement.definition)].map(([name, option]) => [name.replace(/1$/, ''), option]),
  );
  for (const name of options.keys())
    if (!OPTIONS.test(name) && !HINTS.test(name)) throw unsupported(`the aggregate attribute "${name}"`);
  const required = (name: string): DefElem => {
    const option = options.get(name);
    if (option) return option;
    throw badDefinition(`aggregate ${name} must be specified`);
  };
  const stateName = required('stype').arg;
  const state = signatureType(bodyOf(stateName, 'TypeName') ?? { names: nameNodes(dottedName(stateName)) }, names);
  const parameters = readParameters(edit, writtenParameters(statement, options.get('basetype')), 'aggregate');
  const inputs = parameters.map(({ type }) => schema.type(type));
  checkDeducible(
    edit,
    state.oid,
    inputs.map(({ oid }) => oid),
    'transition',
  );
  if (state.category === 'P' && !isPolymorphic(state.oid))
    throw badDefinition(`aggregate transition data type cannot be ${state.sqlName}`);
  const giving = (option: DefElem, formals: readonly Type[]): ReturnType<typeof findSupport> => {
    const found = findSupport(edit, option, formals);
    if (found.types.result.oid === sampled(state).oid) return found;
    const message = `return type of transition function ${optionText(option)} is not ${state.sqlName}`;
    throw new SqlError(SqlState.datatypeMismatch, message);
  };
  const transition = giving(required('sfunc'), [state, ...inputs]);
  const [initialOption, finalOption, combineOption, parallel] = [
    'initcond',
    'finalfunc',
    'combinefunc',
    'parallel',
  ].map((name) => options.get(name));
  const initial = initialOption && optionText(initialOption);
  if (initial !== undefined && !isPolymorphic(state.oid)) state.parse(initial, names.context);
  if (initial === undefined && !transition.routine.acceptsNull && inputs[0]?.oid !== state.oid) {
    throw badDefinition(
      'must not omit initial value when transition function is strict and transition type is not compatible with input type',
    );
  }
  const finalTakesArguments = optionFlag(options.get('finalfunc_extra'));
  const final = finalOption && findSupport(edit, finalOption, [state, ...(finalTakesArguments ? inputs : [])]);
  const combine = combineOption && giving(combineOption, [state, state]).reference;
  const aggregate = {
    transition: transition.reference,
    stateType: state.oid,
    initial,
    final: final?.reference,
    finalTakesArguments,
    combine,
  };
  const result = final ? unsampled(final.types.result, [state, ...inputs]) : state;
  const traits = {
    ...DEFAULT_TRAITS,
    volatility: 'immutable',
    parallel: parallel ? parallelMode(parallel) : 'unsafe',
    cost: 1,
    rows: 0,
  } as const;
  const routine = {
    kind: 'routine',
    oid: 0,
    form: 'aggregate',
    returnsSet: false,
    language: 'internal',
    source: '',
  } as const;
  putRoutine(edit, { ...routine, ...place, ...traits, parameters, result: result.oid, aggregate }, !!statement.replace);
}

function unsampled(result: Type, formals: readonly Type[]): Type {
  const polymorphic = formals.find(({ oid }) => isPolymorphic(oid));
  if (!polymorphic || (result.element ?? result) !== SAMPLE) return result;
  if (polymorphic.name.startsWith('anycompatible'))
    return result.element ? Types.anycompatiblearray : Types.anycompatible;
  return result.element ? Types.anyarray : Types.anyelement;
}
