// A bound expression over one table as SQL, spelt as PostgreSQL's pg_get_expr spells it, since tools parse that.

import { quoteLiteral, quoteName } from '../schema/identifiers.ts';
import { Types } from '../types/catalog.ts';
import type { FormatContext, Type } from '../types/type.ts';
import type { Call, Constant, Expression } from './expression.ts';
import { someExpression } from './walk.ts';

export interface PrintContext {
  /** By column id. */
  readonly columnNames: readonly string[];
  /** Leaves out the parentheses that precedence makes needless. */
  readonly pretty: boolean;
  readonly format: FormatContext;
  typeName(type: Type, typmod: number): string;
}

const KEYWORD_CALLS = /^(current_(date|time|timestamp|user)|localtime(stamp)?|session_user)$/;
const ARITHMETIC: Readonly<Record<string, number | undefined>> = { '+': 1, '-': 1, '*': 2, '/': 2, '%': 2 };
const LOGIC: Readonly<Record<string, number | undefined>> = { or: 1, and: 2, not: 3 };

/** False where binding has put something of its own, which SQL cannot say. */
export function isPrintable(expression: Expression): boolean {
  return !someExpression(
    expression,
    (part) => part.kind === 'let' || (part.kind === 'call' && /^field |^array_slice$/.test(part.callee.routine.name)),
  );
}

export function printExpression(expression: Expression, context: PrintContext): string {
  return new Printer(context).whole(expression);
}

export function looksLikeCall(value: Expression): boolean {
  return value.kind === 'call' ? !symbolOf(value) : ['coalesce', 'greatest', 'least'].includes(value.kind);
}

function symbolOf(value: Expression): string | undefined {
  return value.kind === 'call' && !/\w/.test(value.callee.routine.name) ? value.callee.routine.name : undefined;
}

function isOperation(value: Expression): boolean {
  return symbolOf(value) !== undefined || /^(compare|quantified|and|or|not|is)/.test(value.kind);
}

function bindsTighter(child: Expression, parent: Expression): boolean {
  const outer = LOGIC[parent.kind];
  if (outer) return child.kind !== 'quantified' && (LOGIC[child.kind] ?? outer) >= outer;
  const [inner, around] = [child, parent].map((value) =>
    value.kind === 'call' && value.args.length === 2 ? ARITHMETIC[value.callee.routine.name] : undefined,
  );
  return !!inner && !!around && (inner > around || (inner === around && (parent as Call).args[0] === child));
}

class Printer {
  constructor(private readonly context: PrintContext) {}

  whole(value: Expression): string {
    return isOperation(value) && !this.context.pretty ? `(${this.bare(value)})` : this.bare(value);
  }

  private operand(value: Expression, parent: Expression): string {
    const needsParentheses = isOperation(value) && !(this.context.pretty && bindsTighter(value, parent));
    return needsParentheses ? `(${this.bare(value)})` : this.bare(value);
  }

  /** PostgreSQL has no comparison of varchar, and shows the cast to text. */
  private compared(value: Expression, parent: Expression): string {
    if ((value.type.element ?? value.type) !== Types.varchar) return this.operand(value, parent);
    return `${this.castOperand(value)}::text${value.type.element ? '[]' : ''}`;
  }

  private castOperand(value: Expression): string {
    return this.context.pretty && !isOperation(value) ? this.bare(value) : `(${this.whole(value)})`;
  }

  private list(values: readonly Expression[]): string {
    return values.map((value) => this.whole(value)).join(', ');
  }

  private bare(value: Expression): string {
    const { columnNames, typeName } = this.context;
    switch (value.kind) {
      case 'constant':
        return this.constant(value, -1);
      case 'column':
        return quoteName(columnNames[value.id]);
      case 'call':
        return this.call(value);
      case 'cast':
        return `${this.castOperand(value.args[0])}::${typeName(value.type, -1)}`;
      case 'fit': {
        const [arg] = value.args;
        if (arg.kind === 'constant') return this.constant(arg, value.typmod);
        return `${this.castOperand(arg.kind === 'cast' ? arg.args[0] : arg)}::${typeName(value.type, value.typmod)}`;
      }
      case 'compare': {
        const symbol = value.operator === 'same' ? 'IS NOT DISTINCT FROM' : value.operator;
        return value.args.map((arg) => this.compared(arg, value)).join(` ${symbol} `);
      }
      case 'quantified': {
        const symbol = typeof value.operator === 'string' ? value.operator : value.operator.routine.name;
        const [left, array] = value.args.map((arg) => this.compared(arg, value));
        return `${left} ${symbol} ${value.quantifier.toUpperCase()} (${array})`;
      }
      case 'and':
      case 'or':
        return value.args.map((arg) => this.operand(arg, value)).join(` ${value.kind.toUpperCase()} `);
      case 'not':
        return this.negation(value.args[0], value);
      case 'isNull':
      case 'isTrue':
      case 'isFalse':
        return `${this.operand(value.args[0], value)} IS ${value.kind.slice(2).toUpperCase()}`;
      case 'case':
        return this.choice(value.args);
      case 'array':
        return `ARRAY[${this.list(value.args)}]${value.args.length === 0 ? `::${typeName(value.type, -1)}` : ''}`;
      default:
        return `${value.kind.toUpperCase()}(${this.list('args' in value ? value.args : [])})`;
    }
  }

  private negation(arg: Expression, value: Expression): string {
    if (arg.kind === 'isNull' || arg.kind === 'isTrue' || arg.kind === 'isFalse') {
      return `${this.operand(arg.args[0], arg)} IS NOT ${arg.kind.slice(2).toUpperCase()}`;
    }
    if (arg.kind !== 'compare' || arg.operator !== 'same') return `NOT ${this.operand(arg, value)}`;
    return arg.args.map((side) => this.compared(side, arg)).join(' IS DISTINCT FROM ');
  }

  private choice(args: readonly Expression[]): string {
    const parts = args.map((arg, i) => {
      const word = i === args.length - 1 ? '\n    ELSE' : i % 2 === 0 ? '\n    WHEN' : ' THEN';
      return `${word} ${this.whole(arg)}`;
    });
    return `\nCASE${parts.join('')}\nEND`;
  }

  private call(value: Call): string {
    const { name } = value.callee.routine;
    const { args } = value;
    if (name === 'array_subscript') return `${this.castOperand(args[0])}[${this.whole(args[1])}]`;
    if (KEYWORD_CALLS.test(name)) return name.toUpperCase();
    if (!symbolOf(value)) return `${quoteName(name)}(${this.list(args)})`;
    const operands = args.map((arg) => this.operand(arg, value));
    return operands.length === 1 ? `${name} ${operands[0]}` : operands.join(` ${name} `);
  }

  /** A literal stands bare only if it would be read back as the same type. */
  private constant({ value, type }: Constant, typmod: number): string {
    const label = `::${this.context.typeName(type, typmod)}`;
    if (value === null) return `NULL${label}`;
    if (type === Types.bool) return String(value);
    const text = type.format(value, this.context.format);
    const isBare = type === Types.int4 ? /^\d/.test(text) : type === Types.numeric && /^\d+\./.test(text);
    if (isBare) return typmod < 0 ? text : text + label;
    return quoteLiteral(text) + label;
  }
}
