// Operator syntax: symbols, ANY and ALL, IN, BETWEEN, NULLIF and IS DISTINCT FROM.

import type { A_Expr, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { connect, constant, test } from '../plan/build.ts';
import type { Comparison, Expression, Quantified } from '../plan/expression.ts';
import { someExpression } from '../plan/walk.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import { baseOf } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { callOf } from './calls.ts';
import { coerce, unify } from './coercion.ts';
import { collatedCall, comparedOperands } from './collations.ts';
import { asVarchar, bindComparison, comparedTypes, isComparison, share } from './comparisons.ts';
import { fieldsOf } from './composites.ts';
import { bindExpression, bindOperand } from './expressions.ts';
import { findOperator, type OperatorNode, operatorSymbol } from './extension-names.ts';
import { bindListed } from './literals.ts';
import { listItems } from './names.ts';
import type { Scope } from './scope.ts';
import { refuseSetCondition } from './sets.ts';
import { bindRowSubquery } from './subqueries.ts';

export function bindOperator(node: A_Expr, scope: Scope): Expression {
  const { binding } = scope;
  const symbol = operatorSymbol(node.name, binding.env);
  if (!node.lexpr) return applyOperator(symbol, [bindExpression(node.rexpr, scope)], binding, node);
  const left = bindOperand(node.lexpr, scope);
  switch (node.kind) {
    case 'AEXPR_OP_ANY':
    case 'AEXPR_OP_ALL':
      return quantify(
        node.kind === 'AEXPR_OP_ANY' ? 'any' : 'all',
        symbol,
        left,
        bindExpression(node.rexpr, scope),
        binding,
        node,
      );
    case 'AEXPR_DISTINCT':
      return test('not', bindSame(left, bindOperand(node.rexpr, scope), binding));
    case 'AEXPR_NOT_DISTINCT':
      return bindSame(left, bindOperand(node.rexpr, scope), binding);
    case 'AEXPR_NULLIF':
      return bindNullIf(left, bindExpression(node.rexpr, scope), binding);
    case 'AEXPR_IN':
      return bindIn(symbol === '=' ? '=' : '<>', left, listItems(node.rexpr), scope);
    case 'AEXPR_BETWEEN':
    case 'AEXPR_NOT_BETWEEN':
    case 'AEXPR_BETWEEN_SYM':
    case 'AEXPR_NOT_BETWEEN_SYM': {
      const [from, to] = listItems(node.rexpr);
      const symmetric = node.kind.endsWith('SYM');
      const inside = withOperand(node.lexpr, from, scope, (low) =>
        withOperand(node.lexpr, to, scope, (high) => bindBetween(left, low, high, symmetric, binding)),
      );
      refuseSetCondition(inside, 'BETWEEN', scope);
      return node.kind.includes('NOT') ? test('not', inside) : inside;
    }
    default:
      return withOperand(node.lexpr, node.rexpr, scope, (right) => {
        const result = applyOperator(symbol, [left, right], binding, node);
        return left.kind === 'row' && right.kind === 'row'
          ? refuseSetCondition(result, 'a row comparison', scope)
          : result;
      });
  }
}

/** Binds what stands to the right of `left`. Opposite a row that is written out, a subquery gives a row too. */
function withOperand(
  left: Node | undefined,
  node: Node | undefined,
  scope: Scope,
  build: (operand: Expression) => Expression,
): Expression {
  const link = node && 'SubLink' in node ? node.SubLink : undefined;
  if (!left || !('RowExpr' in left) || link?.subLinkType !== 'EXPR_SUBLINK') return build(bindOperand(node, scope));
  scope.binding.countNodes(1);
  return share(bindRowSubquery(link, scope), scope.binding, (row) =>
    build({ kind: 'row', args: fieldsOf(row), type: row.type }),
  );
}

function applyOperator(symbol: string, args: readonly Expression[], binding: Binding, node: OperatorNode): Expression {
  if (args.length === 2 && isComparison(symbol)) return bindComparison(symbol, args[0], args[1], binding);
  const types = args.map((arg) => arg.type);
  return callOf(findOperator(symbol, types, node, binding), args, binding);
}

function bindSame(left: Expression, right: Expression, binding: Binding): Expression {
  const isBareNull = (side: Expression): boolean =>
    side.kind === 'constant' && side.value === null && side.type === Types.unknown;
  if (isBareNull(right)) return test('isNull', left);
  return isBareNull(left) ? test('isNull', right) : bindComparison('same', left, right, binding);
}

function bindNullIf(left: Expression, right: Expression, binding: Binding): Expression {
  const [compared] = comparedTypes(left.type, right.type, '=');
  // PostgreSQL compares dates and timestamps as they are, so the result keeps the left one's type.
  const type = left.type.category === 'D' ? left.type : compared === Types.varchar ? Types.text : compared;
  const value = coerce(left, baseOf(type), 'implicit', binding);
  return share(value, binding, (shared) => ({
    kind: 'case',
    args: [bindComparison('=', shared, right, binding), constant(null, shared.type), shared],
    type: shared.type,
  }));
}

function bindBetween(
  value: Expression,
  low: Expression,
  high: Expression,
  symmetric: boolean,
  binding: Binding,
): Expression {
  return share(value, binding, (shared) => {
    const between = (from: Expression, to: Expression): Expression =>
      connect('and', [bindComparison('>=', shared, from, binding), bindComparison('<=', shared, to, binding)]);
    if (!symmetric) return between(low, high);
    return share(low, binding, (a) => share(high, binding, (b) => connect('or', [between(a, b), between(b, a)])));
  });
}

function bindIn(operator: Comparison, left: Expression, nodes: readonly Node[], scope: Scope): Expression {
  const { binding } = scope;
  const items = nodes.map((node) => bindListed(node, nodes.length, scope));
  const array = items.length > 1 ? arrayOfItems(left, items, binding) : undefined;
  if (array) return quantify(operator === '=' ? 'any' : 'all', operator, left, array, binding);
  binding.countNodes(items.length);
  const result = share(left, binding, (shared) => {
    const comparisons = items.map((item) => bindComparison(operator, shared, item, binding));
    return connect(operator === '=' ? 'or' : 'and', comparisons);
  });
  return refuseSetCondition(result, 'IN', scope);
}

function varies(part: Expression): boolean {
  return part.kind === 'column' || 'plan' in part;
}

/** The items as one array, if they are the same for every row and have a type in common with the left side. */
function arrayOfItems(left: Expression, items: readonly Expression[], binding: Binding): Expression | undefined {
  const categories = new Set([left.type.category]);
  for (let i = 0; i < items.length; i++) {
    if (someExpression(items[i], varies)) return undefined;
    categories.add(items[i].type.category);
  }
  categories.delete('X');
  if (categories.size > 1 || categories.has('A') || categories.has('P') || categories.has('C')) return undefined;
  const args = unify([constant(null, left.type) as Expression].concat(items), 'IN', binding).slice(1);
  return { kind: 'array', args, type: arrayOf(args[0].type) };
}

export function quantify(
  quantifier: Quantified['quantifier'],
  symbol: string,
  left: Expression,
  array: Expression,
  binding: Binding,
  node: OperatorNode = { extensionOid: 0 },
): Expression {
  const element = array.type === Types.unknown ? Types.unknown : baseOf(array.type).element;
  if (!element) throw new SqlError(SqlState.wrongObjectType, 'op ANY/ALL (array) requires array on right side');
  const operator = isComparison(symbol) ? symbol : findOperator(symbol, [left.type, element], node, binding);
  if (typeof operator !== 'string' && operator.types.result !== Types.bool) {
    throw new SqlError(SqlState.wrongObjectType, 'op ANY/ALL (array) requires operator to yield boolean');
  }
  const [leftType, elementType] =
    typeof operator === 'string' ? comparedTypes(left.type, element, operator) : operator.types.args;
  const args = [
    coerce(left, leftType, 'implicit', binding),
    coerce(array, arrayOf(elementType), 'implicit', binding),
  ] as const;
  if (typeof operator !== 'string')
    return { kind: 'quantified', quantifier, operator: collatedCall(operator, args, binding), args, type: Types.bool };
  const compared = comparedOperands(operator, [asVarchar(args[0]), asVarchar(args[1])] as const, binding);
  return { kind: 'quantified', quantifier, operator, args: compared, type: Types.bool };
}
