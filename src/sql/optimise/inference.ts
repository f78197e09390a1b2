// Rules that draw conclusions from conditions.

import { sameExpression } from '../plan/equality.ts';
import type { ColumnId, ColumnReference, Expression } from '../plan/expression.ts';
import { substitute } from '../plan/rewrite.ts';
import { columnsUsed, isCopyable, usesAny } from '../plan/walk.ts';

const MOST_INFERRED = 64;
const MOST_CONDITIONS = 512;
const COPIED_NODES = 128;

/** From `a = b` and `a < 5`, infers `b < 5`, which may let another table use an index or skip partitions. */
export function inferConditions(conditions: readonly Expression[], local: ReadonlySet<ColumnId>): Expression[] {
  if (conditions.length > MOST_CONDITIONS) return [];
  const equals = new Map<ColumnId, ColumnReference[]>();
  for (const condition of conditions) {
    if (condition.kind !== 'compare' || condition.operator !== '=') continue;
    const [a, b] = condition.args;
    if (a.kind !== 'column' || b.kind !== 'column' || !local.has(a.id) || !local.has(b.id)) continue;
    equals.set(a.id, [...(equals.get(a.id) ?? []), b]).set(b.id, [...(equals.get(b.id) ?? []), a]);
  }
  const known = equals.size > 0 ? conditions.filter((condition) => boundColumn(condition, local)) : [];
  const given = known.length;
  for (let i = 0; i < known.length && known.length < given + MOST_INFERRED; i++) {
    const [id] = [...columnsUsed(known[i])].filter((used) => local.has(used));
    for (const other of equals.get(id) ?? []) {
      const inferred = substitute(known[i], new Map([[id, other]]));
      if (!known.some((condition) => sameExpression(condition, inferred))) known.push(inferred);
    }
  }
  return known.slice(given);
}

/** Whether the condition compares one bare column with something that is the same for every row. */
function boundColumn(condition: Expression, local: ReadonlySet<ColumnId>): boolean {
  if (condition.kind !== 'compare' && (condition.kind !== 'quantified' || typeof condition.operator !== 'string'))
    return false;
  const own = condition.args.filter((side) => usesAny(side, local));
  return own.length === 1 && own[0].kind === 'column' && !own[0].type.element && isCopyable(condition, COPIED_NODES);
}

/** Whether the condition cannot be true while all of these columns are NULL. */
export function rejectsNulls(condition: Expression, ids: ReadonlySet<ColumnId>): boolean {
  switch (condition.kind) {
    case 'and':
      return condition.args.some((arg) => rejectsNulls(arg, ids));
    case 'or':
      return condition.args.every((arg) => rejectsNulls(arg, ids));
    case 'isTrue':
      return rejectsNulls(condition.args[0], ids);
    case 'quantified':
      return (
        condition.quantifier === 'any' && typeof condition.operator === 'string' && isNullWith(condition.args[0], ids)
      );
    case 'not': {
      const [arg] = condition.args;
      return isNullWith(arg.kind === 'isNull' ? arg.args[0] : arg, ids);
    }
    default:
      return isNullWith(condition, ids);
  }
}

function isNullWith(value: Expression, ids: ReadonlySet<ColumnId>): boolean {
  if (value.kind === 'column') return ids.has(value.id);
  const isStrict =
    value.kind === 'cast' ||
    value.kind === 'fit' ||
    value.kind === 'not' ||
    (value.kind === 'compare' && value.operator !== 'same') ||
    (value.kind === 'call' && !value.callee.routine.acceptsNull);
  return isStrict && value.args.some((arg) => isNullWith(arg, ids));
}
