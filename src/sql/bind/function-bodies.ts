// The statements of a function in SQL: how they see its arguments, and how the last gives its result.

import type { Node, SelectStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { REACHES_OUT } from '../functions/confinement.ts';
import type { RoutineInstance } from '../functions/stored.ts';
import { parseQuery } from '../parse/parser.ts';
import { connect, constant, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { mapArguments } from '../plan/rewrite.ts';
import type { Variable, Variables } from '../plan/statement.ts';
import { someExpression, volatilityOf } from '../plan/walk.ts';
import { isInput, type StoredRoutine } from '../schema/routines.ts';
import type { QueryTree } from '../schema/tree.ts';
import { recordOf, Types } from '../types/registry/builtin.ts';
import type { Type } from '../types/type.ts';
import { Binding } from './binding.ts';
import { tryCoerce } from './coercion.ts';
import { share } from './comparisons.ts';
import { type Query, settleOutputs } from './query.ts';
import { Scope } from './scope.ts';
import { bindStatement } from './statement.ts';

/** `$n` counts only the inputs, and a column hides an argument of the same name. */
export function argumentsAsVariables(
  { name, parameters }: Pick<StoredRoutine, 'name' | 'parameters'>,
  types: readonly Type[],
  args?: readonly Expression[],
): Variables {
  const inputs = parameters
    .flatMap((parameter, index): Variable[] => (isInput(parameter) ? [{ index, type: types[index] }] : []))
    .map((input, i) => (args ? { ...input, value: args[i] } : input));
  const find = (wanted: string | undefined): Variable | undefined =>
    wanted === undefined ? undefined : inputs.find(({ index }) => parameters[index].name === wanted);
  return {
    onConflict: 'column',
    numbered: (number) => inputs[number - 1],
    named(parts) {
      const qualified = parts[0] === name ? find(parts[1]) : undefined;
      const variable = qualified ?? find(parts[0]);
      return variable && { variable, length: qualified ? 2 : 1 };
    },
  };
}

/** Stands for a query of BEGIN ATOMIC among the parser's statements, though no text parses to one. */
export interface StoredStatement {
  readonly SelectStmt: SelectStmt & { readonly storedTree?: QueryTree };
}

export function storedStatement(storedTree: QueryTree): StoredStatement {
  return { SelectStmt: { storedTree } };
}

export function resultMismatch(result: Type, detail: string): SqlError {
  const message = `return type mismatch in function declared to return ${result.sqlName}`;
  return new SqlError(SqlState.invalidFunctionDefinition, message, { detail });
}

/** Makes one value of the result type of each row. A procedure's one output is never taken for its whole row. */
export function asResult({ input, outputs }: Query, { routine, result }: RoutineInstance, binding: Binding): Query {
  const giving = (value: Expression): Query => ({ input, outputs: [{ name: routine.name, value }] });
  const { fields } = result;
  const isWhole = outputs.length === 1 && (!fields || (routine.form !== 'procedure' && !!outputs[0].value.type.fields));
  if (isWhole && !(fields?.length === 1 && fields[0].type.fields && outputs[0].value.type.oid !== result.oid)) {
    const [{ value }] = outputs;
    const converted = tryCoerce(value, result, 'assignment', binding);
    if (converted) return giving(converted);
    if (!fields) throw resultMismatch(result, `Actual return type is ${value.type.sqlName}.`);
  }
  if (!fields) throw resultMismatch(result, 'Final statement must return exactly one column.');
  const args = outputs.map(({ value }, i) => {
    if (i >= fields.length) throw resultMismatch(result, 'Final statement returns too many columns.');
    const converted = tryCoerce(value, fields[i].type, 'assignment', binding, fields[i].typmod);
    if (converted) return converted;
    const types = `${value.type.sqlName} instead of ${fields[i].type.sqlName}`;
    throw resultMismatch(result, `Final statement returns ${types} at column ${i + 1}.`);
  });
  if (args.length < fields.length) throw resultMismatch(result, 'Final statement returns too few columns.');
  return giving({ kind: 'row', args, type: result });
}

/** Binds a body apart from the statement that calls it, whose literals and names are none of its business. */
function bodyBinding(
  caller: Binding,
  { routine, parameterTypes }: RoutineInstance,
  args?: readonly Expression[],
): Binding {
  const binding = new Binding({ ...caller.env, variables: argumentsAsVariables(routine, parameterTypes, args) });
  binding.inlining = [...caller.inlining, routine];
  binding.newId = () => caller.newId();
  binding.countNodes = (count) => caller.countNodes(count);
  return binding;
}

const bodies = new WeakMap<StoredRoutine, Node | undefined>();

/** Undefined unless the body is one query. */
function queryOf(routine: StoredRoutine): Node | undefined {
  if (bodies.has(routine)) return bodies.get(routine);
  const { atomic, source } = routine;
  const [first, ...more] = atomic?.statements ?? [];
  let node: Node | undefined =
    first && 'query' in first && more.length === 0 ? storedStatement(first.query.tree) : undefined;
  bodies.set(routine, node);
  if (!atomic && source !== '' && source.length <= LIMITS.inlineParseBytes) node = parseQuery(source);
  if (!node || !('SelectStmt' in node) || node.SelectStmt.intoClause) return undefined;
  bodies.set(routine, node);
  return node;
}

/** The fields of the record that a function's body gives, where nothing else declares them. */
export function bodyResultType(instance: RoutineInstance, caller: Binding): Type | undefined {
  const outputs = bindBody(instance, caller)?.query.outputs;
  if (!outputs) return undefined;
  if (outputs.length === 1 && outputs[0].value.type.fields) return outputs[0].value.type;
  return recordOf(outputs.map(({ name, value }) => ({ name, type: value.type })));
}

/** The body's rows as values of the result type, with the arguments in place of its parameters. */
export function bindSetBody(instance: RoutineInstance, args: readonly Expression[], caller: Binding): Body | undefined {
  return bindBody(instance, caller, false, args);
}

interface Body {
  readonly query: Query;
  readonly binding: Binding;
}

function bindBody(
  instance: RoutineInstance,
  caller: Binding,
  isExpression = false,
  args?: readonly Expression[],
): Body | undefined {
  const { routine } = instance;
  if (routine.language !== 'sql' || caller.inlining.includes(routine) || caller.inlining.length >= INLINED_DEPTH)
    return undefined;
  try {
    const node = queryOf(routine);
    if (!node || (isExpression && readsTables(node))) return undefined;
    const binding = bodyBinding(caller, instance, args);
    const query = settleOutputs(bindStatement(node, Scope.root(binding)), binding);
    return { query: args ? asResult(query, instance, binding) : query, binding };
  } catch (error) {
    // The call will raise it, if it is ever made.
    if (error instanceof SqlError) return undefined;
    throw error;
  }
}

function readsTables(node: Node): boolean {
  const { fromClause, storedTree } = (node as StoredStatement).SelectStmt;
  return storedTree ? storedTree.kind !== 'select' || storedTree.from.length > 0 : fromClause !== undefined;
}

/** Stored code has no rights outside its database, and an inlined body would have its caller's. */
function dependsOnRights(part: Expression): boolean {
  return part.kind === 'call' && REACHES_OUT.test(part.callee.routine.name);
}

const INLINED_DEPTH = 4;
const STRENGTHS = ['immutable', 'stable', 'volatile'];

/** The body in place of the call, if it is one expression that means the same there. */
export function inlineCall(
  instance: RoutineInstance,
  args: readonly Expression[],
  caller: Binding,
): Expression | undefined {
  const { routine, result } = instance;
  if (routine.securityDefiner || routine.settings.length > 0 || result.fields || result === Types.void)
    return undefined;
  // A call checks the caller's privilege as it runs.
  const body = routine.acl ? undefined : bindBody(instance, caller, true);
  if (!body) return undefined;
  const { query, binding } = body;
  const { input, outputs } = query;
  if (input.kind !== 'values' || input.rows.length !== 1 || input.columns.length > 0 || outputs.length !== 1)
    return undefined;
  const value = tryCoerce(outputs[0].value, result, 'assignment', binding);
  const { reusable, namesObjects } = binding.parameters.finish();
  // A table's expressions are compiled once for all sessions, so nothing in them may depend on one's search path.
  if (!value || !reusable || namesObjects || binding.usesSearchPath) return undefined;
  if (someExpression(value, (part) => 'plan' in part || dependsOnRights(part))) return undefined;
  if (STRENGTHS.indexOf(volatilityOf(value)) > STRENGTHS.indexOf(routine.volatility)) return undefined;
  caller.callsVolatileRoutines ||= binding.callsVolatileRoutines;
  const places = routine.parameters.flatMap((parameter, at) => (isInput(parameter) ? at : []));
  const over = (shared: readonly Expression[]): Expression => {
    if (shared.length < args.length) return share(args[shared.length], caller, (arg) => over([...shared, arg]));
    const replace = (part: Expression): Expression =>
      part.kind === 'parameter' ? shared[places.indexOf(part.index)] : mapArguments(part, replace);
    const inlined = replace(value);
    if (!routine.strict || shared.length === 0) return inlined;
    const isSkipped = connect(
      'or',
      shared.map((arg) => test('isNull', arg)),
    );
    return { kind: 'case', args: [isSkipped, constant(null, result), inlined], type: result };
  };
  const inlined = over([]);
  // A bare argument or column would be taken for one, in a stored definition or a result's description.
  return 'args' in inlined ? inlined : { kind: 'coalesce', args: [inlined, constant(null, result)], type: result };
}
