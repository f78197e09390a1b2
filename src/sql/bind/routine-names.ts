// Finding the stored routines that a call or a command names.

import type { Node, ObjectWithArgs, TypeName } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { functionsByName } from '../functions/lookup/registry.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import { quoteName } from '../schema/identifiers.ts';
import { CATALOG_NAMESPACE } from '../schema/objects.ts';
import { Privilege, requirePrivilege } from '../schema/privileges.ts';
import { inputTypesOf, type StoredRoutine } from '../schema/routines.ts';
import type { Oid } from '../schema/tree.ts';
import { arrayOf } from '../types/registry/builtin.ts';
import type { Type } from '../types/type.ts';
import { findColumn, isSystemNamespace, missingColumn, missingNamespace, requireRelation } from './command-names.ts';
import { bodiesOf, rangeOf } from './command-syntax.ts';
import { nameParts, resolveTypeName } from './names.ts';

/** The word of a command: `routine` stands for any of the three forms. */
export type RoutineWord = StoredRoutine['form'] | 'routine';

export function routineWord(objectType: string | undefined): RoutineWord | undefined {
  return (['function', 'procedure', 'aggregate', 'routine'] as const).find(
    (word) => objectType === `OBJECT_${word.toUpperCase()}`,
  );
}

/** The overloads in each schema that has some, in the order of the path. A temporary one is found only by its full name. */
export function routinesOnPath(parts: readonly string[], env: NameEnvironment): (readonly StoredRoutine[])[] {
  const { catalogname, schemaname, relname = '' } = rangeOf(parts);
  if (catalogname !== undefined && catalogname !== env.context.databaseName)
    throw unsupported(`cross-database references: ${parts.join('.')}`);
  const path = schemaname === undefined ? env.searchPath.filter((name) => !name.startsWith('pg_temp')) : [schemaname];
  if (schemaname === undefined && !path.includes(CATALOG_NAMESPACE.name)) path.unshift(CATALOG_NAMESPACE.name);
  return path.flatMap((name) => {
    const namespace = env.schema.namespaceToRead(name);
    if (namespace && namespace !== CATALOG_NAMESPACE && schemaname !== undefined)
      requirePrivilege(env, namespace, Privilege.USAGE);
    const routines = namespace ? env.schema.routinesNamed(namespace.oid, relname) : [];
    return routines.length > 0 ? [routines] : [];
  });
}

/** With its schema, unless its name and types alone would find it. */
export function routineName(routine: StoredRoutine, env: NameEnvironment): string {
  const types = inputTypesOf(routine).join();
  const isBuiltin = functionsByName
    .get(routine.name)
    ?.some(({ args }) => args.map((arg) => (typeof arg === 'string' ? arg : arg.oid)).join() === types);
  const first = routinesOnPath([routine.name], env)
    .flat()
    .find((other) => inputTypesOf(other).join() === types);
  const name = quoteName(routine.name);
  return first?.oid === routine.oid && !isBuiltin
    ? name
    : `${quoteName(env.schema.get('namespace', routine.namespace).name)}.${name}`;
}

/** As `regprocedure` prints it. */
export function routineSignature(routine: StoredRoutine, env: NameEnvironment): string {
  const { catalog } = env.context.inSession();
  const types = inputTypesOf(routine).map((oid) => catalog.formatType(oid, null));
  return `${routineName(routine, env)}(${types.join(',')})`;
}

/** A signature drops the modifiers of its types, and may take one from a column with %TYPE. */
export function signatureType(typeName: TypeName, env: NameEnvironment): Type {
  if (!typeName.pct_type) return resolveTypeName({ ...typeName, setof: false }, env).type;
  const parts = nameParts(typeName.names);
  const relation = requireRelation(env, rangeOf(parts.slice(0, -1)));
  const column = 'columns' in relation ? relation.columns[findColumn(relation, parts.at(-1))] : undefined;
  if (!column) throw missingColumn(relation, parts.at(-1));
  const type = env.schema.type(column.type);
  return typeName.arrayBounds ? arrayOf(type) : type;
}

/** Gives the error for one that does not exist, which IF EXISTS turns into a notice. */
export function findRoutine(named: ObjectWithArgs, word: RoutineWord, env: NameEnvironment): StoredRoutine | SqlError {
  const parts = nameParts(named.objname);
  const written = parts.join('.');
  const schemaName = parts.at(-2);
  if (schemaName !== undefined && !isSystemNamespace(schemaName) && !env.schema.namespace(schemaName))
    return missingNamespace(schemaName);
  const noun = word === 'routine' ? 'function' : word;
  const overloads = routinesOnPath(parts, env).flat();
  if (
    overloads.length === 0 &&
    (schemaName ?? 'pg_catalog') === 'pg_catalog' &&
    functionsByName.has(parts.at(-1) ?? '')
  )
    throw new SqlError(SqlState.insufficientPrivilege, `must be owner of ${noun} ${written}`);
  const isOfKind = ({ form }: StoredRoutine): boolean =>
    word === 'routine' || word === form || (word === 'function' && form === 'aggregate');
  const only = (found: readonly StoredRoutine[]): StoredRoutine | undefined => {
    const [first] = found;
    const isHidden = (other: StoredRoutine): boolean => inputTypesOf(other).join() === inputTypesOf(first).join();
    if (found.every(isHidden)) return first;
    const hint = named.args_unspecified ? `Specify the argument list to select the ${word} unambiguously.` : undefined;
    throw new SqlError(SqlState.ambiguousFunction, `${word} name "${written}" is not unique`, { hint });
  };
  if (named.args_unspecified) {
    const missing = `could not find ${word === 'aggregate' ? 'an' : 'a'} ${noun} named "${written}"`;
    return only(overloads.filter(isOfKind)) ?? new SqlError(SqlState.undefinedFunction, missing);
  }
  let types: Type[];
  try {
    types = bodiesOf(named.objargs, 'TypeName').map((typeName) => signatureType(typeName, env));
  } catch (error) {
    if (error instanceof SqlError && error.code === SqlState.undefinedObject) return error;
    throw error;
  }
  const matches = (oids: readonly Oid[]): boolean => oids.join() === types.map(({ oid }) => oid).join();
  // Where no mode is written, the list may hold a procedure's outputs too.
  const mayListOutputs =
    (word === 'procedure' || word === 'routine') &&
    bodiesOf(named.objfuncargs, 'FunctionParameter').every(({ mode }) => mode === 'FUNC_PARAM_DEFAULT');
  const found = only(
    overloads.filter(
      (routine) =>
        matches(inputTypesOf(routine)) ||
        (mayListOutputs && isOfKind(routine) && matches(routine.parameters.map(({ type }) => type))),
    ),
  );
  const call = `${written}(${types.map(({ sqlName }) => sqlName).join(', ') || (word === 'aggregate' ? '*' : '')})`;
  if (!found) return new SqlError(SqlState.undefinedFunction, `${noun} ${call} does not exist`);
  if (isOfKind(found)) return found;
  const message = word === 'aggregate' ? `function ${call} is not an aggregate` : `${call} is not a ${word}`;
  throw new SqlError(SqlState.wrongObjectType, message);
}

/** The routine that a command such as COMMENT or ALTER names, or undefined if it names another kind of object. */
export function namedRoutine(
  objectType: string | undefined,
  object: Node | undefined,
  env: NameEnvironment,
): StoredRoutine | undefined {
  const word = routineWord(objectType);
  return word && object && 'ObjectWithArgs' in object ? requireRoutine(object.ObjectWithArgs, word, env) : undefined;
}

export function requireRoutine(named: ObjectWithArgs, word: RoutineWord, env: NameEnvironment): StoredRoutine {
  const found = findRoutine(named, word, env);
  if (found instanceof SqlError) throw found;
  return found;
}
