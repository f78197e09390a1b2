// From the parser's expressions to bound ones.

import type {
  BoolExpr,
  BooleanTest,
  CaseExpr,
  ColumnRef,
  Node,
  NullTest,
  SQLValueFunction,
  TypeCast,
} from '@pgsql/types';
import { invariant, SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { connect, constant, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import { isVector } from '../types/introspection.ts';
import { Types } from '../types/registry/builtin.ts';
import { baseOf } from '../types/type.ts';
import { bindCall, bindRowCall, callNamed } from './calls.ts';
import { coerce, coerceArgument, requireOrder, settleUnknown, unify } from './coercion.ts';
import { bindCollate, inCollatedOrder } from './collations.ts';
import { bindComparison, share } from './comparisons.ts';
import { asVector, bindArray, bindIndirection, bindRow, fieldsOf, rowOfRange, settleRow } from './composites.ts';
import { bindGroupingCall } from './grouping-sets.ts';
import { bindJsonArrayQuery, bindJsonCall } from './json-constructors.ts';
import { jsonCallOf } from './json-syntax.ts';
import { bindLiteral } from './literals.ts';
import { bindMergeAction } from './merge.ts';
import { nameParts, resolveTypeName } from './names.ts';
import { bindOperator } from './operators.ts';
import type { Scope } from './scope.ts';
import { refuseSetCondition, refuseSets } from './sets.ts';
import { nameNodes, resolvedIn } from './stored-terms.ts';
import { bindSubLink } from './subqueries.ts';
import { bindNumbered, bindVariable } from './variables.ts';

export function bindExpression(node: Node | undefined, scope: Scope): Expression {
  return settleRow(bindOperand(node, scope), scope.binding);
}

/** As `bindExpression`, but the literals of a row stay untyped, for a comparison to decide field by field. */
export function bindOperand(node: Node | undefined, scope: Scope): Expression {
  invariant(node, 'the parser gave an expression');
  scope.binding.countNodes(1);
  return scope.binding.traced(
    node,
    located(node, () => bindNode(node, scope)),
  );
}

export function bindCondition(node: Node | undefined, scope: Scope, construct: string): Expression {
  const value = bindExpression(node, scope);
  return located(node, () =>
    refuseSetCondition(coerceArgument(value, Types.bool, construct, scope.binding), construct, scope),
  );
}

/** Points errors that have no place yet at this node. */
export function located<Result>(node: Node | undefined, bind: () => Result): Result {
  try {
    return bind();
  } catch (error) {
    const location = node && (Object.values(node)[0] as { location?: number }).location;
    const hasPlace = error instanceof SqlError && error.code !== SqlState.insufficientPrivilege;
    if (hasPlace && location !== undefined && location >= 0) error.fields.location ??= location;
    throw error;
  }
}

function bindNode(node: Node, scope: Scope): Expression {
  const { binding } = scope;
  if ('ColumnRef' in node) return bindColumn(node.ColumnRef, scope);
  if ('A_Const' in node) return bindLiteral(node.A_Const, binding);
  if ('ParamRef' in node) return bindNumbered(node.ParamRef.number ?? 0, binding);
  if ('A_Expr' in node) return bindOperator(node.A_Expr, scope);
  if ('BoolExpr' in node) return bindLogic(node.BoolExpr, scope);
  if ('FuncCall' in node) return bindCall(node.FuncCall, scope);
  if ('TypeCast' in node) return bindCast(node.TypeCast, scope);
  if ('NullTest' in node) return bindNullTest(node.NullTest, scope);
  if ('BooleanTest' in node) return bindBooleanTest(node.BooleanTest, scope);
  if ('CaseExpr' in node) return bindCase(node.CaseExpr, scope);
  if ('SubLink' in node) return bindSubLink(node.SubLink, scope);
  if ('A_ArrayExpr' in node) return bindArray(node.A_ArrayExpr, scope);
  if ('RowExpr' in node) return bindRow(node.RowExpr, scope);
  if ('A_Indirection' in node) return bindIndirection(node.A_Indirection, scope);
  if ('SQLValueFunction' in node) return bindValueFunction(node.SQLValueFunction, scope);
  if ('CoalesceExpr' in node) return bindChoice('coalesce', node.CoalesceExpr.args, scope);
  if ('MinMaxExpr' in node) {
    return bindChoice(node.MinMaxExpr.op === 'IS_GREATEST' ? 'greatest' : 'least', node.MinMaxExpr.args, scope);
  }
  if ('CollateClause' in node)
    return bindCollate(node.CollateClause, bindExpression(node.CollateClause.arg, scope), binding);
  if ('GroupingFunc' in node) return bindGroupingCall(node.GroupingFunc, scope);
  if ('MergeSupportFunc' in node) return bindMergeAction(scope);
  if ('SetToDefault' in node) throw new SqlError(SqlState.syntaxError, 'DEFAULT is not allowed in this context');
  const resolved = resolvedIn<Expression>(node);
  if (resolved) return resolved.bind(scope);
  if ('JsonArrayQueryConstructor' in node) return bindJsonArrayQuery(node.JsonArrayQueryConstructor, scope);
  const json = jsonCallOf(node, binding.env);
  if (json) return bindJsonCall(json, scope);
  throw unsupported(describeSyntax(node));
}

export function describeSyntax(node: Node): string {
  const [tag] = Object.keys(node);
  if (tag.startsWith('Xml') || tag === 'RangeTableFunc') return 'XML expressions';
  return tag;
}

function bindColumn(node: ColumnRef, scope: Scope): Expression {
  const { fields } = node;
  if (scope.clause.noColumns) {
    throw new SqlError(SqlState.featureNotSupported, `cannot use column reference in ${scope.clause.name}`);
  }
  const parts = nameParts(fields);
  const variable = bindVariable(parts, scope);
  if (variable) return variable;
  const name = parts[parts.length - 1];
  const alias = parts.at(-2);
  if (alias === undefined) {
    const found = scope.findColumn(name);
    if (found) return found;
    if (scope.findRange(name)) return rowOfRange(scope.requireRange(name), scope);
    throw missingColumn(name, `"${name}"`);
  }
  const range = scope.requireRange(alias, parts.at(-3));
  if (fields && 'A_Star' in fields[fields.length - 1]) return rowOfRange(range, scope);
  const found = scope.pick([range], name);
  if (found) return found;
  const row = { ColumnRef: { fields: [...nameNodes(parts.slice(0, -1)), { A_Star: {} }] } };
  const call = { FuncCall: { funcname: nameNodes([name]), args: [row] } };
  const result = range.scalar ? undefined : bindRowCall(call, scope);
  if (!result) throw missingColumn(name, `${alias}.${name}`);
  scope.binding.trace?.meanings.set(node, call);
  return result;
}

function missingColumn(name: string, written: string): SqlError {
  if (['ctid', 'xmin', 'xmax', 'cmin', 'cmax'].includes(name)) return unsupported(`the system column ${name}`);
  return new SqlError(SqlState.undefinedColumn, `column ${written} does not exist`);
}

function bindLogic({ boolop, args = [] }: BoolExpr, scope: Scope): Expression {
  if (boolop === 'NOT_EXPR') return test('not', bindCondition(args[0], scope, 'NOT'));
  const kind = boolop === 'AND_EXPR' ? 'and' : 'or';
  const conditions = args.map((arg) => bindCondition(arg, scope, kind.toUpperCase()));
  return connect(kind, conditions);
}

function bindCast({ arg, typeName = {} }: TypeCast, scope: Scope): Expression {
  const { type, typmod } = resolveTypeName(typeName, scope.binding.env);
  const isRecord = (type.element ?? type) === Types.record;
  const isTypedArray = arg && 'A_ArrayExpr' in arg && !(isRecord && arg.A_ArrayExpr.elements);
  const value = isTypedArray ? bindArray(arg.A_ArrayExpr, scope, baseOf(type).element) : bindExpression(arg, scope);
  // The type `record` knows no fields, so a row keeps its own type, without which it could not be printed or compared.
  if (isRecord && (type.element ? value.type.element : value.type)?.fields) return value;
  const converted = isTypedArray && isVector(baseOf(type)) ? asVector(value, baseOf(type)) : value;
  return coerce(converted, type, 'explicit', scope.binding, typmod);
}

/** A row IS NULL when all its fields are, and IS NOT NULL when none is. */
function bindNullTest({ arg, nulltesttype }: NullTest, scope: Scope): Expression {
  const value = bindExpression(arg, scope);
  const check = (part: Expression): Expression =>
    nulltesttype === 'IS_NULL' ? test('isNull', part) : test('not', test('isNull', part));
  if (!baseOf(value.type).fields || value.type === Types.record) return check(value);
  return share(value, scope.binding, (row) => connect('and', fieldsOf(row).map(check)));
}

function bindBooleanTest({ arg, booltesttype = 'IS_TRUE' }: BooleanTest, scope: Scope): Expression {
  const value = bindCondition(arg, scope, booltesttype.replaceAll('_', ' '));
  const kind = booltesttype.endsWith('UNKNOWN') ? 'isNull' : booltesttype.endsWith('TRUE') ? 'isTrue' : 'isFalse';
  return booltesttype.includes('NOT') ? test('not', test(kind, value)) : test(kind, value);
}

function bindCase({ arg, args = [], defresult }: CaseExpr, scope: Scope): Expression {
  const { binding } = scope;
  const arms = args.flatMap((node) => ('CaseWhen' in node ? [node.CaseWhen] : []));
  const build = (subject?: Expression): Expression => {
    const bound = arms.map(({ expr, result }) => ({
      when: subject
        ? refuseSetCondition(bindComparison('=', subject, bindOperand(expr, scope), binding), 'CASE/WHEN', scope)
        : bindCondition(expr, scope, 'CASE/WHEN'),
      result: bindExpression(result, scope),
    }));
    const fallback = defresult ? bindExpression(defresult, scope) : constant(null, Types.unknown);
    // As in PostgreSQL, the ELSE has first say in the type.
    const [otherwise, ...results] = unify([fallback, ...bound.map((arm) => arm.result)], 'CASE', binding);
    return {
      kind: 'case',
      args: [...bound.flatMap((arm, i) => [arm.when, results[i]]), otherwise],
      type: otherwise.type,
    };
  };
  const subject = arg && refuseSets(settleUnknown(bindExpression(arg, scope), binding), 'CASE', scope);
  return refuseSets(subject ? share(subject, binding, build) : build(), 'CASE', scope);
}

function bindChoice(kind: 'coalesce' | 'greatest' | 'least', nodes: Node[] | undefined, scope: Scope): Expression {
  const values = (nodes ?? []).map((node) => bindExpression(node, scope));
  const args = unify(values, kind.toUpperCase(), scope.binding);
  if (kind !== 'coalesce') requireOrder(args[0], 'ordering', scope.binding);
  const choice: Expression = {
    kind,
    args: kind === 'coalesce' ? args : inCollatedOrder(args, scope.binding),
    type: args[0].type,
  };
  return kind === 'coalesce' ? refuseSets(choice, 'COALESCE', scope) : choice;
}

export function valueFunctionName({ op = 'SVFOP_CURRENT_DATE' }: SQLValueFunction): string {
  return op.replace(/^SVFOP_|_N$/g, '').toLowerCase();
}

function bindValueFunction(node: SQLValueFunction, scope: Scope): Expression {
  const name = valueFunctionName(node);
  const synonyms: Record<string, string | undefined> = {
    user: 'current_user',
    current_role: 'current_user',
    current_catalog: 'current_database',
  };
  const value = callNamed(synonyms[name] ?? name, [], scope.binding);
  const typmod = node.op?.endsWith('_N') ? value.type.modifier?.encode([node.typmod ?? 0]) : undefined;
  return coerce(value, value.type, 'explicit', scope.binding, typmod);
}
