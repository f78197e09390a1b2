// Rule: compute what is known now. As in PostgreSQL, an error here fails the statement even if no row
// would have met it, and branches that cannot be reached are dropped before they are computed.
// Plans are shared between sessions, so a call that reads a session's settings or clock is left to the run.

import { LIMITS } from '../../base/limits.ts';
import { Unfinished } from '../../base/task.ts';
import { DerivedFrame } from '../functions/derived-frame.ts';
import type { CallFrame } from '../functions/routine.ts';
import { compare, connect, constant, NEGATED, test } from '../plan/build.ts';
import type { Call, Case, Combination, Compare, Constant, Conversion, Expression, Fit } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import { mapArguments, mapExpressions, rewriteUpwards } from '../plan/rewrite.ts';
import { approximateBytes, checkedArray } from '../types/array-size.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Datum, Value } from '../types/type.ts';

const isConstant = (value: Expression): value is Constant => value.kind === 'constant';
const isNull = (value: Expression): boolean => isConstant(value) && value.value === null;

/** Notes whether a call has read a setting or the clock. */
class WatchedFrame extends DerivedFrame {
  readsSession = false;

  override get timeZone(): string {
    this.readsSession = true;
    return this.frame.timeZone;
  }

  override get extraFloatDigits(): number {
    this.readsSession = true;
    return this.frame.extraFloatDigits;
  }

  override get styles(): CallFrame['styles'] {
    this.readsSession = true;
    return this.frame.styles;
  }

  override get transactionStartUs(): number {
    this.readsSession = true;
    return this.frame.transactionStartUs;
  }
}

export class ConstantFolder {
  /** Planning cannot pause or reserve memory, so past these allowances calls are left to the run. */
  private msLeft: number = LIMITS.foldingMs;
  private bytesLeft: number = LIMITS.foldedBytes;
  private readonly context: WatchedFrame;

  constructor(session: CallFrame) {
    this.context = new WatchedFrame(session.memory, session);
  }

  readonly foldPlan = (plan: Plan): Plan => rewriteUpwards(plan, (node) => mapExpressions(node, this.fold));

  readonly fold = (written: Expression): Expression => {
    if (!('args' in written)) return written;
    if (written.kind === 'and' || written.kind === 'or') return this.foldLogic(written.kind, written.args);
    if (written.kind === 'case') return this.foldCase(written);
    if (written.kind === 'coalesce') return this.foldCoalesce(written);
    const value = mapArguments(written, this.fold);
    switch (value.kind) {
      case 'subquery':
      case 'anySubquery':
        return { ...value, plan: this.foldPlan(value.plan) };
      case 'call':
        return this.foldCall(value);
      case 'cast':
      case 'fit':
        return this.foldConversion(value);
      case 'compare':
        return foldCompare(value);
      case 'not':
        return negate(value.args[0]);
      case 'isNull':
      case 'isTrue':
      case 'isFalse': {
        const [arg] = value.args;
        const expected = value.kind === 'isNull' ? null : value.kind === 'isTrue';
        return isConstant(arg) ? constant(arg.value === expected, Types.bool) : value;
      }
      case 'array':
        return value.args.every(isConstant)
          ? constant(checkedArray(value.args.map((arg) => arg.value)), value.type)
          : value;
      default:
        return value;
    }
  };

  private foldLogic(kind: 'and' | 'or', written: readonly Expression[]): Expression {
    const decisive = kind === 'or';
    const args: Expression[] = [];
    for (const item of written) {
      const arg = this.fold(item);
      if (isConstant(arg) && arg.value === decisive) return arg;
      if (arg.kind === kind) args.push(...arg.args);
      else if (!isConstant(arg) || arg.value === null) args.push(arg);
    }
    return args.length > 0 && args.every(isNull) ? args[0] : connect(kind, args);
  }

  private foldCase(written: Case): Expression {
    const args: Expression[] = [];
    let otherwise = written.args[written.args.length - 1];
    for (let i = 0; i + 1 < written.args.length; i += 2) {
      const when = this.fold(written.args[i]);
      if (!isConstant(when)) args.push(when, this.fold(written.args[i + 1]));
      else if (when.value === true) {
        otherwise = written.args[i + 1];
        break;
      }
    }
    return args.length > 0 ? { ...written, args: [...args, this.fold(otherwise)] } : this.fold(otherwise);
  }

  private foldCoalesce(written: Combination): Expression {
    const args: Expression[] = [];
    for (const item of written.args) {
      const arg = this.fold(item);
      if (isNull(arg)) continue;
      args.push(arg);
      if (isConstant(arg)) break;
    }
    return args.length > 1 ? { ...written, args } : (args[0] ?? constant(null, written.type));
  }

  private foldCall(call: Call): Expression {
    const { routine, types } = call.callee;
    if (!routine.acceptsNull && call.args.some(isNull)) return constant(null, call.type);
    const { args } = call;
    if (routine.kind !== 'scalar' || (routine.volatility ?? 'immutable') !== 'immutable' || !args.every(isConstant))
      return call;
    return this.compute(call, () => routine.bind(types)(this.context, ...(args.map((arg) => arg.value) as never[])));
  }

  private foldConversion(conversion: Conversion | Fit): Expression {
    const [arg] = conversion.args;
    if (!isConstant(arg)) return conversion;
    const { value } = arg;
    const { type } = conversion;
    if (value === null) return constant(null, type);
    if (conversion.kind === 'fit') {
      const { modifier } = type;
      return modifier && !type.element
        ? this.compute(conversion, () => modifier.apply(value, conversion.typmod, conversion.explicit))
        : conversion;
    }
    const { convert, volatility = 'immutable' } = conversion.cast;
    if (!convert) return constant(value, type);
    return volatility === 'immutable'
      ? this.compute(conversion, () => convert(this.context, value as never))
      : conversion;
  }

  private compute(expression: Expression, evaluate: () => Value): Expression {
    if (this.msLeft <= 0 || this.bytesLeft <= 0) return expression;
    const startMs = performance.now();
    this.context.readsSession = false;
    let value: Value;
    try {
      value = evaluate();
    } catch (error) {
      if (error instanceof Unfinished) return expression;
      throw error;
    } finally {
      this.msLeft -= performance.now() - startMs;
    }
    if (this.context.readsSession) return expression;
    this.bytesLeft -= approximateBytes(value);
    return this.bytesLeft < 0 ? expression : constant(value, expression.type);
  }
}

function foldCompare(comparison: Compare): Expression {
  const { operator, args } = comparison;
  const [left, right] = args;
  if (operator !== 'same' && args.some(isNull)) return constant(null, Types.bool);
  if (isConstant(left) !== isConstant(right) && left.type === Types.bool && (operator === '=' || operator === '<>')) {
    const [known, other] = isConstant(left) ? [left, right] : [right as Constant, left];
    return known.value === (operator === '=') ? other : negate(other);
  }
  if (!isConstant(left) || !isConstant(right)) return comparison;
  if (args.some(isNull)) return constant(args.every(isNull), Types.bool);
  const order = left.type.order?.compare(left.value as Datum, right.value as Datum) ?? 0;
  const holds = {
    '=': order === 0,
    same: order === 0,
    '<>': order !== 0,
    '<': order < 0,
    '<=': order <= 0,
    '>': order > 0,
    '>=': order >= 0,
  };
  return constant(holds[operator], Types.bool);
}

/** Moves NOT inwards, where it may turn into a comparison that an index can serve. */
function negate(value: Expression): Expression {
  if (isConstant(value)) return value.value === null ? value : constant(!value.value, Types.bool);
  if (value.kind === 'not') return value.args[0];
  if (value.kind === 'compare' && value.operator !== 'same') return compare(NEGATED[value.operator], ...value.args);
  if (value.kind === 'and' || value.kind === 'or')
    return connect(value.kind === 'and' ? 'or' : 'and', value.args.map(negate));
  if (value.kind === 'quantified' && typeof value.operator === 'string')
    return { ...value, quantifier: value.quantifier === 'any' ? 'all' : 'any', operator: NEGATED[value.operator] };
  return test('not', value);
}
