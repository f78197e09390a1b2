// Calls of stored routines: finding the routine, and giving each of its parameters a value.

import type { FuncCall, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { functionsByName } from '../functions/lookup/registry.ts';
import { choose, noSingleChoice } from '../functions/lookup/resolve.ts';
import { type Candidate, chooseStored } from '../functions/lookup/stored-overloads.ts';
import { instanceOf } from '../functions/lookup/stored-routines.ts';
import type { RoutineInstance } from '../functions/stored.ts';
import { constant, oneRow } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { NameEnvironment, ProcedureCall } from '../plan/statement.ts';
import { CATALOG_NAMESPACE } from '../schema/objects.ts';
import { Privilege, requirePrivilege } from '../schema/privileges.ts';
import { isInput, type StoredRoutine } from '../schema/routines.ts';
import type { Oid } from '../schema/tree.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import type { Field, Type } from '../types/type.ts';
import { coerce, settleUnknown, unify } from './coercion.ts';
import { bindExpression } from './expressions.ts';
import { builtinName, nameParts } from './names.ts';
import type { Query } from './query.ts';
import { routinesOnPath } from './routine-names.ts';
import type { Scope } from './scope.ts';
import { storedNode } from './table-expressions.ts';

/** A stored definition names its routine by oid, which no text parses to. */
export interface CallNode extends FuncCall {
  readonly routineOid?: Oid;
}

export interface WrittenArguments {
  readonly values: readonly Expression[];
  /** Those of the last arguments. */
  readonly names: readonly string[];
}

export interface StoredCall {
  readonly instance: RoutineInstance;
  /** One for each input. */
  readonly args: Expression[];
}

export function bindWritten(nodes: readonly Node[], scope: Scope): WrittenArguments {
  const names: string[] = [];
  const values = nodes.map((node) => {
    if (!('NamedArgExpr' in node)) {
      if (names.length > 0)
        throw new SqlError(SqlState.syntaxError, 'positional argument cannot follow named argument');
      return bindExpression(node, scope);
    }
    const { name = '', arg } = node.NamedArgExpr;
    if (names.includes(name)) throw new SqlError(SqlState.syntaxError, `argument name "${name}" used more than once`);
    names.push(name);
    return bindExpression(arg, scope);
  });
  return { values, names };
}

export function describeCall({ funcname }: FuncCall, { values, names }: WrittenArguments): string {
  const args = values.map(({ type }, i) => {
    const name = names[i - values.length + names.length];
    return name === undefined ? type.sqlName : `${name} => ${type.sqlName}`;
  });
  return `${nameParts(funcname).join('.')}(${args.join(', ')})`;
}

function overloadsOf({ funcname, routineOid }: CallNode, env: NameEnvironment): (readonly StoredRoutine[])[] {
  return routineOid ? [[env.schema.get('routine', routineOid)]] : routinesOnPath(nameParts(funcname), env);
}

/** Undefined if the call is left to the built-in functions. */
export function findStored(
  node: CallNode,
  written: WrittenArguments,
  scope: Scope,
  isCall = false,
): Candidate | undefined {
  const { binding } = scope;
  const ranks = overloadsOf(node, binding.env);
  if (ranks.length === 0) return undefined;
  const shape = {
    types: written.values.map(({ type }) => type),
    names: written.names,
    passesArray: !!node.func_variadic,
    hasOutputs: isCall,
  };
  const builtins = (!node.routineOid && functionsByName.get(builtinName(node.funcname))) || [];
  const rivals = shape.names.length > 0 || shape.passesArray ? [] : builtins;
  const call = describeCall(node, written);
  binding.countNodes(ranks.flat().reduce((count, { parameters }) => count + 1 + parameters.length, 0) / 4);
  const chosen = chooseStored(call, ranks, rivals, shape, binding.env.schema);
  if (!chosen && builtins.length === 0) throw noSingleChoice(isCall ? 'procedure' : 'function', call, 0);
  if (!chosen) return undefined;
  const { env } = binding;
  const mayShadow = env.prefersBuiltins && !binding.trace && chosen.routine.language !== 'c';
  if (mayShadow && builtins.length > 0 && (rivals.length === 0 || choose(rivals, shape.types).length > 0))
    return undefined;
  const { routine } = chosen;
  if (!node.routineOid && routine.namespace !== CATALOG_NAMESPACE.oid)
    requirePrivilege(env, env.schema.get('namespace', routine.namespace), Privilege.USAGE);
  // Any other routine is checked as it is called.
  if (routine.form === 'aggregate' || routine.language === 'c') requirePrivilege(env, routine, Privilege.EXECUTE);
  binding.callsRoutines = true;
  binding.callsVolatileRoutines ||= routine.volatility === 'volatile' && routine.language !== 'c';
  binding.usesSearchPath ||= !node.routineOid && node.funcname?.length === 1;
  binding.trace?.routines.set(node, chosen.routine.oid);
  if (isCall === (chosen.routine.form === 'procedure')) return chosen;
  throw isCall
    ? notProcedure(call)
    : new SqlError(SqlState.wrongObjectType, `${call} is a procedure`, { hint: 'To call a procedure, use CALL.' });
}

function notProcedure(call: string): SqlError {
  return new SqlError(SqlState.wrongObjectType, `${call} is not a procedure`, {
    hint: 'To call a function, use SELECT.',
  });
}

/** `fields` come from a column definition list. */
export function bindStoredCall(
  { routine, places, gathered }: Candidate,
  { values }: WrittenArguments,
  scope: Scope,
  fields?: readonly Field[],
): StoredCall {
  const { binding } = scope;
  const { schema } = binding.env;
  const given = routine.parameters.map((parameter, at): readonly Expression[] => {
    if (places.includes(at)) return values.filter((_, i) => places[i] === at);
    if (!parameter.default) return [constant(null, Types.unknown)];
    return [bindExpression(storedNode(parameter.default, []), scope)];
  });
  const listedType = (at: number): Type => {
    if (schema.type(routine.parameters[at].type).element) return Types.unknown;
    const known = given[at].filter(({ type }) => type !== Types.unknown);
    return known.length > 0 ? arrayOf(unify(known, 'VARIADIC', binding)[0].type) : Types.unknown;
  };
  const actuals = given.map(([first], at) => (at === gathered ? listedType(at) : first.type));
  const instance = instanceOf(routine, actuals, schema, fields);
  const args = instance.parameterTypes.flatMap((type, at): Expression | Expression[] => {
    const context = places.includes(at) ? 'implicit' : 'assignment';
    const convert = (value: Expression, to: Type): Expression =>
      settleUnknown(coerce(value, to, context, binding), binding);
    if (at === gathered)
      return { kind: 'array', args: given[at].map((value) => convert(value, type.element as Type)), type };
    if (isInput(routine.parameters[at])) return convert(given[at][0], type);
    // An output's argument is never computed, but a client's parameter there needs a type.
    if (given[at][0].kind === 'parameter') convert(given[at][0], type);
    return [];
  });
  return { instance, args };
}

/** CALL is planned as a query that gives the values of the procedure's parameters. */
export function bindProcedureCall(node: FuncCall, root: Scope): { query: Query; procedure: ProcedureCall } {
  const scope = root.within({ name: 'CALL argument', noSubqueries: true });
  const nodes = node.args ?? [];
  for (const arg of nodes) scope.binding.parameters.undeclareVoid(arg);
  const written = bindWritten(nodes, scope);
  const chosen = findStored(node, written, scope, true);
  if (!chosen) {
    const call = describeCall(node, written);
    throw functionsByName.has(builtinName(node.funcname)) ? notProcedure(call) : noSingleChoice('procedure', call, 0);
  }
  const { instance, args } = bindStoredCall(chosen, written, scope);
  const { parameters } = instance.routine;
  const outputs = parameters.map((parameter, at) => ({
    name: parameter.name ?? '?column?',
    value: isInput(parameter) ? (args.shift() as Expression) : constant(null, instance.parameterTypes[at]),
  }));
  const argumentNodes = parameters.map((_, at) => {
    const arg: Node | undefined = nodes[chosen.places.indexOf(at)];
    return arg && 'NamedArgExpr' in arg ? arg.NamedArgExpr.arg : arg;
  });
  return { query: { input: oneRow(), outputs }, procedure: { instance, argumentNodes } };
}
