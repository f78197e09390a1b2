// Function calls. Those over many rows are handed to their query's Level, and stand as its columns.

import type { FuncCall, Node } from '@pgsql/types';
import { invariant, SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { isTemporary } from '../../base/temporary.ts';
import { isOrderedSet } from '../functions/aggregates/ordered-sets.ts';
import { asStoredCall, REACHES_OUT } from '../functions/confinement.ts';
import { isRecordExpander } from '../functions/json/records.ts';
import { functionsByName } from '../functions/lookup/registry.ts';
import { resolveFunction } from '../functions/lookup/resolve.ts';
import { resolveSpread } from '../functions/lookup/spread.ts';
import type { Candidate } from '../functions/lookup/stored-overloads.ts';
import {
  asAggregate,
  asFunction,
  asImplemented,
  asSet,
  asSource,
  instanceOf,
} from '../functions/lookup/stored-routines.ts';
import type { AggregateRoutine, Formal, Resolved, Routine, SetRoutine } from '../functions/routine.ts';
import { constant, reference } from '../plan/build.ts';
import { sameExpression, sameExpressions, sameSortKeys } from '../plan/equality.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { AggregateCall } from '../plan/plan.ts';
import { columnsUsed, isVolatile } from '../plan/walk.ts';
import { isOutput, type StoredRoutine } from '../schema/routines.ts';
import { builtinTypeByName, Types } from '../types/registry/builtin.ts';
import type { Field } from '../types/type.ts';
import { baseOf } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { coerce, requireOrder, settleUnknown, tryCoerce } from './coercion.ts';
import { collatedCall, sortingOf } from './collations.ts';
import { lookUpType } from './command-names.ts';
import { rangeOf } from './command-syntax.ts';
import { bindField, rowOf } from './composites.ts';
import { checkDomains } from './domains.ts';
import { bindCondition, bindExpression } from './expressions.ts';
import { bodyResultType, inlineCall } from './function-bodies.ts';
import { bindHypothetical, directArgument, isHypothetical } from './hypothetical-sets.ts';
import { withValidDomains } from './json-queries.ts';
import { builtinName, nameParts } from './names.ts';
import { sortKey } from './ordering.ts';
import type { Scope } from './scope.ts';
import { bindStoredCall, bindWritten, findStored, type WrittenArguments } from './stored-calls.ts';
import { isStoredCall } from './stored-terms.ts';
import { bindWindowCall } from './windows.ts';

export function isKind<Kind extends Routine['kind']>(
  callee: Resolved,
  ...kinds: Kind[]
): callee is Resolved<Extract<Routine, { kind: Kind }>> {
  return kinds.includes(callee.routine.kind as Kind);
}

export function coerceArguments(callee: Resolved, args: readonly Expression[], binding: Binding): Expression[] {
  return args.map((arg, i) => settleUnknown(coerce(arg, callee.types.args[i], 'implicit', binding), binding));
}

export function callOf(callee: Resolved, args: readonly Expression[], binding: Binding): Expression {
  invariant(isKind(callee, 'scalar', 'pausing'), `${callee.routine.name} takes one row`);
  const coerced = coerceArguments(callee, args, binding);
  const { routine, types } = callee;
  const type = types.result;
  if (routine.kind !== 'scalar' || !routine.castsToText)
    return { kind: 'call', callee: collatedCall(callee, coerced, binding), args: coerced, type };
  const texts = coerced.map((arg) => coerce(arg, Types.text, 'explicit', binding));
  const onTexts = { routine, types: { args: texts.map(() => Types.text), result: type } };
  return { kind: 'call', callee: onTexts, args: texts, type };
}

export function resolveCall(name: string, args: readonly Expression[]): Resolved {
  const types = args.map((arg) => arg.type);
  return resolveFunction(name, types);
}

export function callNamed(name: string, args: readonly Expression[], binding: Binding): Expression {
  return callOf(resolveCall(name, args), args, binding);
}

export function bindCall(node: FuncCall, scope: Scope): Expression {
  const { binding } = scope;
  const name = builtinName(node.funcname);
  if (isRecordExpander(name)) {
    throw new SqlError(SqlState.syntaxError, `a column definition list is required for ${name}, which belongs in FROM`);
  }
  const written = bindWritten(node.args?.filter((arg) => !binding.parameters.isVoid(arg)) ?? [], scope);
  const stored = node.agg_within_group ? undefined : findStored(node, written, scope);
  if (stored) return bindStored(node, stored, written, scope);
  const args = inParameterOrder(name, written);
  if (node.agg_within_group && isHypothetical(name)) return bindHypothetical(node, name, args, scope);
  if (node.agg_within_group || isOrderedSet(name)) {
    const sorted = bindSortedArgument(node, name, scope);
    const callee = resolveCall(name, [...args, sorted]);
    const direct = coerceArguments(callee, args, binding).map((arg) => directArgument(arg, scope));
    return bindResolved(node, name, callee, [...direct, sorted], scope);
  }
  // A type's name called as a function, such as date(created_at), is a cast.
  const type = args.length === 1 ? builtinTypeByName(name) : undefined;
  const fields = args.length === 1 && !node.over && !node.agg_distinct ? baseOf(args[0].type).fields : undefined;
  const cast = type && !fields && tryCoerce(args[0], type, 'explicit', binding);
  if (cast) return cast;
  const declared =
    args.length === 1 && !functionsByName.has(name) && lookUpType(binding.env, rangeOf(nameParts(node.funcname)));
  // Like a temporary function, a temporary type is called only by its full name.
  const isCallable = declared && (!isTemporary(declared.oid) || (node.funcname?.length ?? 0) > 1);
  if (isCallable && (declared.form === 'domain' || declared.form === 'enum') && !fields && written.names.length === 0) {
    const meaning = { TypeCast: { arg: node.args?.[0], typeName: { typeOid: declared.oid } } };
    binding.trace?.meanings.set(node, meaning);
    return bindExpression(meaning, scope);
  }
  // A field's name called as a function selects that field, unless a function of the name takes the record.
  if (fields?.some((field) => field.name === name) && !takesRecord(name)) {
    binding.trace?.fieldCalls.add(node);
    return bindField(args[0], name);
  }
  const found = node.func_variadic
    ? resolveSpread(
        name,
        args.map((arg) => arg.type),
      )
    : resolveCall(name, args);
  scope.binding.reachesOut ||= REACHES_OUT.test(found.routine.name);
  return bindResolved(node, name, isStoredCall(node) ? asStoredCall(found) : found, args, scope);
}

function bindStored(node: FuncCall, candidate: Candidate, written: WrittenArguments, scope: Scope): Expression {
  const { binding, clause } = scope;
  const { schema } = binding.env;
  const { routine } = candidate;
  const source = clause.source?.call === node ? clause.source : undefined;
  let { instance, args } = bindStoredCall(candidate, written, scope, source?.fields);
  if (source) checkColumnList(routine, source.fields);
  if (routine.language === 'c') return bindResolved(node, routine.name, asImplemented(instance), args, scope);
  if (instance.result === Types.record) {
    const fields = bodyResultType(instance, binding)?.fields;
    if (fields) instance = instanceOf(routine, instance.parameterTypes, schema, fields);
  }
  if (routine.form === 'aggregate') {
    if (written.names.length > 0)
      throw new SqlError(SqlState.featureNotSupported, 'aggregates cannot use named arguments');
    return bindResolved(node, routine.name, asAggregate(instance, schema), args, scope);
  }
  if (source || routine.returnsSet)
    return bindResolved(node, routine.name, (source ? asSource : asSet)(instance), args, scope);
  if (routine.result === Types.trigger.oid)
    throw new SqlError(SqlState.featureNotSupported, 'trigger functions can only be called as triggers');
  const call = bindResolved(node, routine.name, asFunction(instance), args, scope);
  return inlineCall(instance, args, binding) ?? call;
}

function checkColumnList({ result, parameters }: StoredRoutine, fields: readonly Field[] | undefined): void {
  const isOpen = result === Types.record.oid && !parameters.some(isOutput);
  if (isOpen === (fields !== undefined)) return;
  const rule = isOpen ? 'required' : 'only allowed';
  throw new SqlError(SqlState.syntaxError, `a column definition list is ${rule} for functions returning "record"`);
}

function bindResolved(
  node: FuncCall,
  name: string,
  callee: Resolved,
  args: readonly Expression[],
  scope: Scope,
): Expression {
  const { binding } = scope;
  if (isKind(callee, 'aggregate') && args.length === 0 && !node.agg_star) {
    throw new SqlError(SqlState.wrongObjectType, `${name}(*) must be used to call a parameterless aggregate function`);
  }
  if (node.over) return bindWindowCall(node, callee, coerceArguments(callee, args, binding), scope);
  if (isKind(callee, 'aggregate')) return bindAggregate(node, callee, coerceArguments(callee, args, binding), scope);
  if (isKind(callee, 'window')) {
    throw new SqlError(SqlState.wrongObjectType, `window function ${name} requires an OVER clause`);
  }
  refuseAggregateSyntax(node, name);
  const value = isKind(callee, 'set')
    ? bindSetCall(callee, coerceArguments(callee, args, binding), scope)
    : callOf(callee, args, binding);
  if (name === 'jsonb_populate_record_valid' && !callee.routine.stored) return withValidDomains(value, args, binding);
  // In FROM, the checks are made on the rows of the scan.
  const isScanned = isKind(callee, 'set') && scope.clause.source?.call === node;
  if (!('parsesResult' in callee.routine) || isScanned) return value;
  const checked = checkDomains(value, binding);
  return args[0]?.type.domain?.base === value.type ? coerce(checked, args[0].type, 'implicit', binding) : checked;
}

function takesRecord(name: string): boolean {
  const isOpen = (formal: Formal): boolean => formal === 'any' || formal === 'anyelement' || formal === 'anyrecord';
  return !!functionsByName.get(name)?.some(({ args }) => args.length === 1 && isOpen(args[0]));
}

/** `alias.name` calls a function on the whole row, if the row has no such column. Undefined if there is no function. */
export function bindRowCall(call: Node, scope: Scope): Expression | undefined {
  try {
    return bindExpression(call, scope);
  } catch (error) {
    const isMissing =
      error instanceof SqlError &&
      (error.code === SqlState.undefinedFunction || error.code === SqlState.featureNotSupported);
    if (isMissing) return undefined;
    throw error;
  }
}

/** The value after WITHIN GROUP is passed as one more argument. */
function bindSortedArgument(node: FuncCall, name: string, scope: Scope): Expression {
  if (!isOrderedSet(name)) {
    const code = functionsByName.has(name) ? SqlState.wrongObjectType : SqlState.undefinedFunction;
    throw new SqlError(code, `${name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP`);
  }
  if (!node.agg_within_group) {
    throw new SqlError(SqlState.wrongObjectType, `WITHIN GROUP is required for ordered-set aggregate ${name}`);
  }
  const [item, ...more] = node.agg_order ?? [];
  if (node.over || more.length > 0) throw unsupported(`${name} over a window or over several sort keys`);
  return sortKey(item, (value) => bindExpression(value, scope), scope.binding).value;
}

function refuseAggregateSyntax({ agg_star, agg_distinct, agg_order, agg_filter }: FuncCall, name: string): void {
  const written =
    (agg_star && `${name}(*)`) || (agg_distinct && 'DISTINCT') || (agg_order && 'ORDER BY') || (agg_filter && 'FILTER');
  if (!written) return;
  throw new SqlError(SqlState.wrongObjectType, `${written} specified, but ${name} is not an aggregate function`);
}

export function bindFilter({ agg_filter }: FuncCall, scope: Scope): Expression | undefined {
  return (
    agg_filter && bindCondition(agg_filter, scope.within({ ...scope.clause, name: 'FILTER', sets: false }), 'FILTER')
  );
}

function bindAggregate(
  node: FuncCall,
  callee: Resolved<AggregateRoutine>,
  args: Expression[],
  scope: Scope,
): Expression {
  const { binding } = scope;
  const bindKey = (written: Node | undefined): Expression => {
    const value = bindExpression(written, scope);
    return args.find((arg) => sameExpression(arg, value)) ?? value;
  };
  const order = (node.agg_order ?? []).map((item) => sortKey(item, bindKey, binding));
  const call: AggregateCall = {
    callee: collatedCall(callee, args, binding),
    args,
    distinct: node.agg_distinct ?? false,
    sortings: node.agg_distinct ? args.map((arg) => sortingOf(arg, binding) ?? null) : undefined,
    filter: bindFilter(node, scope),
    order,
  };
  if (call.distinct) checkDistinctCall(call, binding);
  const used = new Set<ColumnId>();
  for (const part of [...args, ...order.map((key) => key.value), ...(call.filter ? [call.filter] : [])])
    columnsUsed(part, used);
  const owner = owningScope(used, scope);
  const { level, clause } = owner;
  refuseNested(used, scope);
  refuseNested(used, owner);
  if (!clause.aggregates)
    throw new SqlError(SqlState.groupingError, `aggregate functions are not allowed in ${clause.name}`);
  binding.countNodes(level.aggregates.length / 32);
  let pending = level.aggregates.find((other) => sameAggregate(other.call, call));
  if (!pending) {
    pending = { column: binding.newColumn(callee.routine.name, callee.types.result, args), call };
    level.aggregates.push(pending);
  }
  return reference(pending.column);
}

function checkDistinctCall({ args, order }: AggregateCall, binding: Binding): void {
  for (const arg of args) requireOrder(arg, 'equality', binding);
  const isArgument = (value: Expression): boolean =>
    args.some((arg) => sameExpression(arg, value) || (arg.kind === 'cast' && sameExpression(arg.args[0], value)));
  if (order.every((key) => isArgument(key.value))) return;
  throw new SqlError(
    SqlState.invalidColumnReference,
    'in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list',
  );
}

/** An aggregate belongs to the innermost query whose columns or aggregates it uses. */
export function owningScope(used: ReadonlySet<ColumnId>, scope: Scope): Scope {
  const depth = Math.max(-1, ...[...used].map((id) => scope.binding.sources[id]?.level?.depth ?? -1));
  for (let owner: Scope | undefined = scope; owner; owner = owner.parent) {
    const { level } = owner;
    if (level.depth <= depth || level.aggregates.some(({ column }) => used.has(column.id))) return owner;
  }
  return scope;
}

export function refuseNested(used: ReadonlySet<ColumnId>, { level }: Scope): void {
  if ([...level.aggregates, ...level.groupings].some(({ column }) => used.has(column.id))) {
    throw new SqlError(SqlState.groupingError, 'aggregate function calls cannot be nested');
  }
  if (level.windows.some(({ column }) => used.has(column.id))) {
    throw new SqlError(SqlState.groupingError, 'aggregate function calls cannot contain window function calls');
  }
  if (level.sets.some(({ columns }) => columns.some((column) => used.has(column.id)))) {
    throw new SqlError(
      SqlState.featureNotSupported,
      'aggregate function calls cannot contain set-returning function calls',
    );
  }
}

function sameAggregate(a: AggregateCall, b: AggregateCall): boolean {
  return (
    a.callee.routine === b.callee.routine &&
    a.distinct === b.distinct &&
    sameExpressions(a.args, b.args) &&
    sameExpressions(a.filter ? [a.filter] : [], b.filter ? [b.filter] : []) &&
    sameSortKeys(a.order, b.order) &&
    !a.args.some(isVolatile)
  );
}

function outputsOf({ routine, types }: Resolved<SetRoutine>): readonly Field[] {
  return (
    routine.outputs ?? [
      {
        name: routine.stored?.routine.name ?? routine.name,
        type: types.result === Types.unknown ? Types.text : types.result,
      },
    ]
  );
}

function bindSetCall(callee: Resolved<SetRoutine>, args: Expression[], { binding, level, clause }: Scope): Expression {
  if (!clause.sets) {
    throw new SqlError(SqlState.featureNotSupported, `set-returning functions are not allowed in ${clause.name}`);
  }
  // Other clauses refer to a call of the select list by repeating it, but there a volatile one is a call of its own.
  const isOwn =
    clause.name === 'SELECT' && (args.some(isVolatile) || callee.routine.stored?.routine.volatility === 'volatile');
  let pending = level.sets.find(
    (other) => !isOwn && other.callee.routine === callee.routine && sameExpressions(other.args, args),
  );
  if (!pending) {
    pending = {
      columns: outputsOf(callee).map((field) =>
        field.collation ? binding.newDeclared(field) : binding.newColumn(field.name, field.type, args),
      ),
      callee,
      args,
    };
    level.sets.push(pending);
  }
  const fields = pending.columns.map((column) => ({ name: column.name, value: reference(column) }));
  return fields.length === 1 ? fields[0].value : rowOf(fields);
}

// Arguments given by name, for the functions that applications call so.

const PARAMETERS = new Map([
  ['make_interval', ['years', 'months', 'weeks', 'days', 'hours', 'mins', 'secs']],
  ['make_date', ['year', 'month', 'day']],
  ['make_time', ['hour', 'min', 'sec']],
  ['make_timestamp', ['year', 'month', 'mday', 'hour', 'min', 'sec']],
  ['make_timestamptz', ['year', 'month', 'mday', 'hour', 'min', 'sec', 'timezone']],
  ['random', ['min', 'max']],
  ['random_normal', ['mean', 'stddev']],
  ['parse_ident', ['str', 'strict']],
  ['uuidv7', ['shift']],
  ['jsonb_set', ['jsonb_in', 'path', 'replacement', 'create_if_missing']],
  ['jsonb_set_lax', ['jsonb_in', 'path', 'replacement', 'create_if_missing', 'null_value_treatment']],
  ['json_strip_nulls', ['target', 'strip_in_arrays']],
  ['jsonb_strip_nulls', ['target', 'strip_in_arrays']],
  ['jsonb_insert', ['jsonb_in', 'path', 'replacement', 'insert_after']],
]);

const PATH_PARAMETERS = ['target', 'path', 'vars', 'silent'];

/** Of the parameters that may be left out though a later one is given. Those of make_interval are all 0. */
const DEFAULTS = new Map([
  ['vars', constant('{}', Types.jsonb)],
  ['create_if_missing', constant(true, Types.bool)],
]);

/** In the order of the function's parameters. */
function inParameterOrder(name: string, { values, names }: WrittenArguments): Expression[] {
  if (names.length === 0) return [...values];
  const parameters = PARAMETERS.get(name) ?? (name.startsWith('jsonb_path_') ? PATH_PARAMETERS : undefined);
  if (!parameters) throw unsupported(`named arguments of ${name}`);
  const mismatch = (): SqlError =>
    new SqlError(SqlState.undefinedFunction, `function ${name} takes the arguments ${parameters.join(', ')}`);
  const args = values.slice(0, values.length - names.length);
  for (const [i, label] of names.entries()) {
    const at = parameters.indexOf(label);
    if (at < 0 || args[at]) throw mismatch();
    args[at] = values[values.length - names.length + i];
  }
  return Array.from(args, (arg, at) => {
    const value = arg ?? (name === 'make_interval' ? constant(0, Types.int4) : DEFAULTS.get(parameters[at]));
    if (value) return value;
    throw mismatch();
  });
}
