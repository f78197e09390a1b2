// CREATE and ALTER of functions and procedures.

import type { AlterFunctionStmt, CreateFunctionStmt, DefElem, FunctionParameter, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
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
import { requireRoutine, routineSignature, routineWord, signatureType } from '../../sql/bind/routine-names.ts';
import { NO_COLUMNS } from '../../sql/bind/table-expressions.ts';
import { defineExpression } from '../../sql/define/define.ts';
import { variadicElement } from '../../sql/functions/lookup/stored-overloads.ts';
import {
  inputTypesOf,
  isInput,
  isOutput,
  type RoutineParameter,
  type StoredRoutine,
} from '../../sql/schema/routines.ts';
import type { Oid } from '../../sql/schema/tree.ts';
import { isPolymorphic, rangeKindOf } from '../../sql/types/pseudo.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { SchemaEdit } from './edit.ts';
import { type Place, placeOf } from './naming.ts';
import { atomicBody } from './routine-bodies.ts';
import { followRedefinition } from './routine-keys.ts';

const MODES: Readonly<Record<string, RoutineParameter['mode']>> = {
  FUNC_PARAM_OUT: 'out',
  FUNC_PARAM_INOUT: 'inout',
  FUNC_PARAM_VARIADIC: 'variadic',
  FUNC_PARAM_TABLE: 'table',
};

const FUNCTION_ATTRIBUTES = ['volatility', 'strict', 'leakproof', 'cost', 'rows', 'parallel', 'window', 'support'];

export const DEFAULT_TRAITS = {
  volatility: 'volatile',
  strict: false,
  securityDefiner: false,
  settings: [],
  leakproof: false,
  parallel: 'unsafe',
  cost: 100,
} as const;

export function badDefinition(message: string, detail?: string): SqlError {
  return new SqlError(SqlState.invalidFunctionDefinition, message, { detail });
}

export function readParameters(
  edit: SchemaEdit,
  written: readonly FunctionParameter[],
  form: StoredRoutine['form'],
): RoutineParameter[] {
  if (written.length > LIMITS.routineParameters) {
    throw new SqlError(
      SqlState.tooManyArguments,
      `${form}s cannot have more than ${LIMITS.routineParameters} arguments`,
    );
  }
  const parameters: RoutineParameter[] = [];
  for (const { name, mode = '', argType = {}, defexpr } of written) {
    if (argType.setof) throw badDefinition(`${form}s cannot accept set arguments`);
    const type = signatureType(argType, edit.names);
    const parameter: RoutineParameter = { name, mode: MODES[mode] ?? 'in', type: type.oid };
    checkPlace(parameter, parameters, form, !!defexpr);
    if (parameter.mode === 'variadic' && !variadicElement(type))
      throw badDefinition('VARIADIC parameter must be an array');
    const options = { clause: 'DEFAULT expressions', allowColumns: false, column: name ?? 'DEFAULT' };
    const wanted = isPolymorphic(type.oid) ? options : { ...options, type };
    const initial = defexpr && defineExpression(defexpr, NO_COLUMNS, edit.names, wanted).stored;
    parameters.push({ ...parameter, default: initial });
  }
  return parameters;
}

function checkPlace(
  parameter: RoutineParameter,
  earlier: readonly RoutineParameter[],
  form: string,
  hasDefault: boolean,
): void {
  const isListed = isInput(parameter) || form === 'procedure';
  if (isListed && earlier.some(({ mode }) => mode === 'variadic'))
    throw badDefinition(`VARIADIC parameter must be the last ${isInput(parameter) ? 'input ' : ''}parameter`);
  const clashes = (other: RoutineParameter): boolean =>
    other.name === parameter.name &&
    ((isInput(other) && isInput(parameter)) || (isOutput(other) && isOutput(parameter)));
  if (parameter.name !== undefined && earlier.some(clashes))
    throw badDefinition(`parameter name "${parameter.name}" used more than once`);
  if (hasDefault && !isInput(parameter)) throw badDefinition('only input parameters can have default values');
  if (hasDefault || !isListed || !earlier.some((other) => other.default)) return;
  throw badDefinition(
    isInput(parameter)
      ? 'input parameters after one with a default value must also have defaults'
      : 'procedure OUT parameters cannot appear after one with a default value',
  );
}

function resultOf(
  edit: SchemaEdit,
  { returnType, is_procedure }: CreateFunctionStmt,
  parameters: readonly RoutineParameter[],
): Oid {
  const outputs = parameters.filter(isOutput);
  if (is_procedure) return outputs.length > 0 ? Types.record.oid : Types.void.oid;
  const implied = outputs.length > 1 ? Types.record.oid : outputs.at(0)?.type;
  const result = returnType ? signatureType(returnType, edit.names).oid : implied;
  if (result === undefined) throw badDefinition('function result type must be specified');
  if (implied === undefined || implied === result) return result;
  throw badDefinition(`function result type must be ${edit.schema.type(implied).sqlName} because of OUT parameters`);
}

/** A polymorphic result takes its type from an input of its own family. */
export function checkDeducible({ schema }: SchemaEdit, oid: Oid, inputs: readonly Oid[], what = 'result'): void {
  if (!isPolymorphic(oid)) return;
  const isCompatible = (type: Oid): boolean => schema.type(type).name.startsWith('anycompatible');
  // Many range types may have one subtype, so only a range tells a range.
  const isRange = (type: Oid): boolean => rangeKindOf(schema.type(type)) !== undefined;
  const tells = (input: Oid): boolean =>
    isPolymorphic(input) && isCompatible(input) === isCompatible(oid) && (isRange(input) || !isRange(oid));
  if (inputs.some(tells)) return;
  const detail = `A result of type ${schema.type(oid).name} requires at least one polymorphic input of its family.`;
  throw badDefinition(`cannot determine ${what} data type`, detail);
}

function languageOf(option: DefElem | undefined, hasAtomicBody: boolean): 'sql' | 'plpgsql' {
  const language = option ? optionText(option) : hasAtomicBody ? 'sql' : undefined;
  if (language === undefined) throw badDefinition('no language specified');
  if (hasAtomicBody && language !== 'sql') throw badDefinition('inline SQL function body only valid for language SQL');
  if (language === 'sql' || language === 'plpgsql') return language;
  if (language === 'c' || language === 'internal')
    throw new SqlError(SqlState.insufficientPrivilege, `permission denied for language ${language}`);
  if (/^pl(perl|python3|tcl|v8)u?$/.test(language)) throw unsupported(`the language ${language}`);
  throw new SqlError(SqlState.undefinedObject, `language "${language}" does not exist`);
}

function sourceOf(option: DefElem | undefined, hasAtomicBody: boolean, language: string): string {
  if (option && hasAtomicBody) throw badDefinition('duplicate function body specified');
  if (!option && !hasAtomicBody) throw badDefinition('no function body specified');
  const [source = '', ...more] = option ? dottedName(option.arg) : [];
  if (more.length > 0) throw badDefinition(`only one AS item needed for language "${language}"`);
  return source;
}

/** SET may be repeated, unlike the other options. */
function splitOptions(nodes: readonly Node[] = []): { options: Map<string, DefElem>; sets: DefElem[] } {
  const isSet = (node: Node): boolean => bodyOf(node, 'DefElem')?.defname === 'set';
  return { options: optionsOf(nodes.filter((node) => !isSet(node))), sets: bodiesOf(nodes.filter(isSet), 'DefElem') };
}

export function parallelMode(option: DefElem): StoredRoutine['parallel'] {
  const mode = optionText(option)?.toLowerCase();
  if (mode === 'safe' || mode === 'restricted' || mode === 'unsafe') return mode;
  throw new SqlError(SqlState.syntaxError, 'parameter "parallel" must be SAFE, RESTRICTED, or UNSAFE');
}

function withOptions(
  { frame, names }: SchemaEdit,
  routine: StoredRoutine,
  nodes: readonly Node[] | undefined,
): StoredRoutine {
  const { options, sets } = splitOptions(nodes);
  if (routine.form === 'procedure' && FUNCTION_ATTRIBUTES.some((name) => options.has(name)))
    throw badDefinition('invalid attribute in procedure definition');
  for (const name of ['window', 'support', 'transform'])
    if (options.has(name)) throw unsupported(`${name.toUpperCase()} in a function's definition`);
  const read = <Result>(name: string, parse: (option: DefElem) => Result, otherwise: Result): Result => {
    const option = options.get(name);
    return option ? parse(option) : otherwise;
  };
  const positive = (option: DefElem): number => {
    const number = Number(optionText(option));
    if (number > 0) return number;
    throw new SqlError(SqlState.invalidParameterValue, `${option.defname?.toUpperCase()} must be positive`);
  };
  if (options.has('rows') && !routine.returnsSet)
    throw new SqlError(SqlState.invalidParameterValue, 'ROWS is not applicable when function does not return a set');
  if (read('leakproof', optionFlag, false) && !names.actor?.isSuperuser)
    throw new SqlError(SqlState.insufficientPrivilege, 'only superuser can define a leakproof function');
  const settings = new Map(routine.settings);
  for (const { arg } of sets) {
    const set = bodyOf(arg, 'VariableSetStmt') ?? {};
    const name = set.name?.toLowerCase() ?? '';
    if (set.kind === 'VAR_RESET_ALL') settings.clear();
    else if (set.kind === 'VAR_RESET' || set.kind === 'VAR_SET_DEFAULT') settings.delete(name);
    else settings.set(name, frame.routines.readSetting(frame, set));
  }
  return {
    ...routine,
    volatility: read('volatility', (option) => optionText(option) as StoredRoutine['volatility'], routine.volatility),
    strict: read('strict', optionFlag, routine.strict),
    securityDefiner: read('security', optionFlag, routine.securityDefiner),
    leakproof: read('leakproof', optionFlag, routine.leakproof),
    parallel: read('parallel', parallelMode, routine.parallel),
    cost: read('cost', positive, routine.cost),
    rows: read('rows', positive, routine.rows),
    settings: [...settings],
  };
}

function checkPseudoTypes({ schema }: SchemaEdit, { language, parameters, result }: StoredRoutine): void {
  const speaker = language === 'sql' ? 'SQL' : 'PL/pgSQL';
  const refuse = (message: string): SqlError =>
    language === 'sql' ? badDefinition(message) : new SqlError(SqlState.featureNotSupported, message);
  const isUnusable = (oid: Oid): boolean => 'PX'.includes(schema.type(oid).category) && !isPolymorphic(oid);
  const results = [Types.record.oid, Types.void.oid, ...(language === 'sql' ? [] : [Types.trigger.oid])];
  if (isUnusable(result) && !results.includes(result))
    throw refuse(`${speaker} functions cannot return type ${schema.type(result).sqlName}`);
  for (const { type } of parameters.filter(isInput)) {
    if (!isUnusable(type) || (language !== 'sql' && type === Types.record.oid)) continue;
    const verb = language === 'sql' ? 'have arguments of' : 'accept';
    throw refuse(`${speaker} functions cannot ${verb} type ${schema.type(type).sqlName}`);
  }
  if (result === Types.trigger.oid && parameters.length > 0)
    throw badDefinition('trigger functions cannot have declared arguments');
}

export function* createRoutine(edit: SchemaEdit, statement: CreateFunctionStmt): Task {
  const { funcname, is_procedure, returnType, sql_body } = statement;
  const form = is_procedure ? 'procedure' : 'function';
  const place = placeOf(edit, rangeOf(namesOf(funcname)));
  const { options } = splitOptions(statement.options);
  const language = languageOf(options.get('language'), !!sql_body);
  const parameters = readParameters(edit, bodiesOf(statement.parameters, 'FunctionParameter'), form);
  const result = resultOf(edit, statement, parameters);
  const returnsSet = !!returnType?.setof;
  const source = sourceOf(options.get('as'), !!sql_body, language);
  const bare = { kind: 'routine', oid: 0, ...place, form, parameters, result, returnsSet, language, source } as const;
  let routine = withOptions(edit, { ...bare, ...DEFAULT_TRAITS, rows: returnsSet ? 1000 : 0 }, statement.options);
  for (const type of [result, ...parameters.map((parameter) => parameter.type)])
    checkDeducible(edit, type, inputTypesOf(routine));
  checkPseudoTypes(edit, routine);
  if (sql_body) routine = { ...routine, atomic: yield* atomicBody(edit, routine, sql_body) };
  const old = findTwin(edit, routine, routine);
  routine = putRoutine(edit, routine, !!statement.replace);
  const isChecked = sql_body || edit.frame.getSetting('check_function_bodies') !== 'off';
  if (isChecked) yield* edit.frame.routines.validate(edit.frame, routine);
  if (old) yield* followRedefinition(edit, old);
}

function findTwin(
  { schema }: SchemaEdit,
  routine: StoredRoutine,
  { namespace, name }: Place,
): StoredRoutine | undefined {
  const types = inputTypesOf(routine).join();
  const overloads = schema.routinesNamed(namespace, name);
  const twin = overloads.find((other) => inputTypesOf(other).join() === types);
  if (twin || overloads.length < LIMITS.routineOverloads) return twin;
  const message = `a schema cannot have more than ${LIMITS.routineOverloads} routines named "${name}"`;
  throw new SqlError(SqlState.programLimitExceeded, message);
}

/** Gives it an oid, or that of the routine which it replaces. */
export function putRoutine(edit: SchemaEdit, routine: StoredRoutine, replaces: boolean): StoredRoutine {
  const old = findTwin(edit, routine, routine);
  if (!old) return edit.put({ ...routine, oid: edit.newOid() });
  if (!replaces)
    throw new SqlError(
      SqlState.duplicateFunction,
      `function "${routine.name}" already exists with same argument types`,
    );
  if (old.extension) throw unsupported("replacing an extension's function");
  edit.ownership.require(old);
  checkReplacement(edit, old, routine);
  return edit.put({ ...old, atomic: undefined, ...routine, oid: old.oid });
}

/** Stored calls of the old routine must mean the same with the new one. */
function checkReplacement({ names }: SchemaEdit, old: StoredRoutine, routine: StoredRoutine): void {
  if (old.form !== routine.form) {
    const detail = `"${old.name}" is ${old.form === 'aggregate' ? 'an aggregate function' : `a ${old.form}`}.`;
    throw new SqlError(SqlState.wrongObjectType, 'cannot change routine kind', { detail });
  }
  const refuse = (message: string, detail?: string): SqlError =>
    new SqlError(SqlState.invalidFunctionDefinition, message, {
      detail,
      hint: `Use DROP ${old.form.toUpperCase()} ${routineSignature(old, names)} first.`,
    });
  if (old.result !== routine.result || old.returnsSet !== routine.returnsSet) {
    throw refuse(
      old.form === 'procedure'
        ? 'cannot change whether a procedure has output parameters'
        : 'cannot change return type of existing function',
    );
  }
  const rowOf = ({ parameters }: StoredRoutine): string =>
    JSON.stringify(parameters.filter(isOutput).map(({ name, type }) => [name, type]));
  if (old.result === Types.record.oid && rowOf(old) !== rowOf(routine))
    throw refuse('cannot change return type of existing function', 'Row type defined by OUT parameters is different.');
  const inputs = routine.parameters.filter(isInput);
  for (const [i, { name, mode, default: initial }] of old.parameters.filter(isInput).entries()) {
    if (name !== undefined && name !== inputs[i].name) throw refuse(`cannot change name of input parameter "${name}"`);
    if (initial && !inputs[i].default) throw refuse('cannot remove parameter defaults from existing function');
    if ((mode === 'variadic') !== (inputs[i].mode === 'variadic') && names.schema.dependentsOn(old.oid).length > 0)
      throw refuse('cannot change whether a function is variadic while other objects depend on it');
  }
}

export function* alterRoutine(edit: SchemaEdit, { objtype, func = {}, actions }: AlterFunctionStmt): Task {
  const routine = requireRoutine(func, routineWord(objtype) ?? 'routine', edit.names);
  if (routine.form === 'aggregate')
    throw new SqlError(SqlState.wrongObjectType, `"${routine.name}" is an aggregate function`);
  edit.put(withOptions(edit, routine, actions));
  yield* followRedefinition(edit, routine);
}

/** For RENAME and SET SCHEMA. */
export function moveRoutine(edit: SchemaEdit, routine: StoredRoutine, place: Place): void {
  if (findTwin(edit, routine, place)) {
    const types = inputTypesOf(routine).map((oid) => edit.schema.type(oid).sqlName);
    const schemaName = edit.schema.get('namespace', place.namespace).name;
    const message = `function ${place.name}(${types.join(', ')}) already exists in schema "${schemaName}"`;
    throw new SqlError(SqlState.duplicateFunction, message);
  }
  edit.put({ ...routine, ...place });
}
