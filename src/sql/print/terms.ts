// Stored terms as SQL, spelt as PostgreSQL's pg_get_expr spells them, since tools parse and compare that text.

import { spend } from '../../base/task.ts';
import { collationName } from '../bind/collation-names.ts';
import { memberName } from '../bind/extension-names.ts';
import { columnNamesOf } from '../bind/relations.ts';
import { routineName } from '../bind/routine-names.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import { currentFields } from '../schema/declared-types.ts';
import { quoteLiteral, quoteName } from '../schema/identifiers.ts';
import type { Table } from '../schema/objects.ts';
import { isInput, type StoredRoutine } from '../schema/routines.ts';
import type {
  CallTerm,
  CaseTerm,
  CastTerm,
  ColumnTerm,
  ConstantTerm,
  FrameBound,
  OperatorTerm,
  QueryTree,
  SortTerm,
  SubqueryTerm,
  TableOidTerm,
  Term,
  WholeRowTerm,
  WindowTerm,
} from '../schema/tree.ts';
import { readValue } from '../schema/tree-walk.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Datum, FormatContext, Type } from '../types/type.ts';
import { type JsonParts, printJsonCall } from './json.ts';
import { finish, Layout } from './layout.ts';
import { continuesChain, standsBare } from './precedence.ts';

export interface PrintOptions {
  /** Names are qualified where this search path would not find them. */
  readonly env: NameEnvironment;
  /** Leaves out the parentheses that precedence makes needless. */
  readonly pretty: boolean;
  /** Default: the session's. */
  readonly format?: FormatContext;
  /** The routine whose body is being printed. */
  readonly routine?: StoredRoutine;
}

/** A literal stands without quotes only if it would be read back as the same type. */
export function literalOf(value: Datum, type: Type, format: FormatContext): { text: string; isBare: boolean } {
  if (type === Types.bool) return { text: String(value), isBare: true };
  const text = type.format(value, format);
  const isBare = type === Types.int4 ? /^\d/.test(text) : type === Types.numeric && /^\d+\./.test(text);
  return { text: isBare ? text : quoteLiteral(text), isBare };
}

/** Below this depth even the plain form saves parentheses, since the parser would not read back too many levels of them. */
const DEEP = 100;

export abstract class TermPrinter {
  private depth = 0;
  constructor(
    protected readonly options: PrintOptions,
    protected readonly layout: Layout,
  ) {}

  protected abstract column(term: ColumnTerm): string;
  protected abstract tableOid(term: TableOidTerm): string;
  protected abstract aliasOf(term: WholeRowTerm): string;
  protected abstract rowTypeOf(term: WholeRowTerm): number | undefined;
  protected abstract output(position: number): string;
  protected abstract subquery(query: QueryTree): string;

  term(term: Term): string {
    spend(20);
    this.depth++;
    const text = this.spell(term);
    return this.depth-- === DEEP && !standsBare(term, undefined) ? `(${text})` : text;
  }

  private get isSparing(): boolean {
    return this.options.pretty || this.depth >= DEEP;
  }

  private spell(term: Term): string {
    switch (term.kind) {
      case 'constant':
        return this.constant(term);
      case 'column':
        return this.column(term);
      case 'tableOid':
        return this.tableOid(term);
      case 'wholeRow':
        return `${quoteName(this.aliasOf(term))}.*`;
      case 'output':
        return this.output(term.position);
      case 'cast':
        return this.cast(term);
      case 'collate':
        return this.operation(
          `${this.operand(term.args[0], term)} COLLATE ${collationName(this.options.env, term.collation).map(quoteName).join('.')}`,
        );
      case 'operator':
        return this.operator(term);
      case 'distinct':
        return this.operation(this.operands(term).join(' IS DISTINCT FROM '));
      case 'and':
      case 'or':
        return this.operation(this.operands(term).join(` ${term.kind.toUpperCase()} `));
      case 'not':
        return this.operation(`NOT ${this.operand(term.args[0], term)}`);
      case 'test':
        return this.operation(`${this.operand(term.args[0], term)} IS ${term.is.toUpperCase()}`);
      case 'array':
        return `ARRAY[${this.list(term.args)}]`;
      case 'row':
        return `ROW(${currentFields(term, this.options.env.schema)
          .map((arg) => this.single(arg))
          .join(', ')})`;
      case 'grouping':
      case 'nullif':
      case 'coalesce':
      case 'greatest':
      case 'least':
        return `${term.kind.toUpperCase()}(${this.list(term.args)})`;
      case 'parameter':
        return this.argument(term.number);
      case 'keyword':
        return term.name.toUpperCase() + (term.precision === undefined ? '' : `(${term.precision})`);
      case 'case':
        return this.choice(term);
      case 'subscript': {
        const [arg] = term.args;
        const isBare = arg.kind === 'column' || arg.kind === 'field' || term.isChained;
        const value = isBare ? this.term(arg) : `(${this.term(arg)})`;
        const [lower, upper] = [term.lower, term.upper].map((index) => (index ? this.term(index) : ''));
        return `${value}[${term.isSlice ? `${lower}:` : ''}${upper}]`;
      }
      case 'field': {
        const { args, field } = term;
        const name =
          typeof field === 'string' ? field : columnNamesOf(this.options.env.schema, field.relation)[field.position];
        const isBare = args[0].kind === 'subscript' || args[0].kind === 'field';
        return `${isBare ? this.term(args[0]) : `(${this.term(args[0])})`}.${quoteName(name ?? '')}`;
      }
      case 'call':
        return (term.syntax === 'keywords' && this.keywordCall(term)) || this.call(term);
      case 'json': {
        if (term.form.name === 'is json')
          return this.operation(printJsonCall(term, '', { ...this.jsonParts, term: (arg) => this.operand(arg, term) }));
        const order = term.order ? ` ORDER BY ${this.sort(term.order)}` : '';
        return printJsonCall(term, order, this.jsonParts) + this.filterAndWindow(term);
      }
      case 'subquery':
        return this.sublink(term);
    }
  }

  /** Where a column could have the same name, it is qualified by its routine's. */
  protected argument(number: number, isQualified = false): string {
    const { routine } = this.options;
    const name = routine?.parameters.filter(isInput)[number - 1].name;
    if (!routine || name === undefined) return `$${number}`;
    return isQualified ? `${quoteName(routine.name)}.${quoteName(name)}` : quoteName(name);
  }

  /** For the places where `t.*` would be read back as all its columns. */
  protected single(term: Term): string {
    return term.kind === 'wholeRow'
      ? `${this.term(term)}::${this.typeName(this.rowTypeOf(term) ?? Types.record.oid, -1)}`
      : this.term(term);
  }

  protected list(terms: readonly Term[]): string {
    return terms.map((term) => this.term(term)).join(', ');
  }

  protected typeName(type: number, typmod: number): string {
    return this.options.env.context.inSession().catalog.formatType(type, typmod);
  }

  /** An item of ORDER BY, GROUP BY, DISTINCT ON or PARTITION BY, where a bare number would mean an output. */
  protected key(term: Term): string {
    if (term.kind === 'constant') return this.constant(term, 'always');
    if (term.kind === 'column' || term.kind === 'wholeRow') return this.term(term);
    const isCall = term.kind === 'call' || (term.kind === 'cast' && standsBare(term, undefined) === 'as a call');
    return this.options.pretty || isCall ? `(${this.term(term)})` : this.term(term);
  }

  protected sort(order: readonly SortTerm[], key = (term: Term): string => this.key(term)): string {
    const items = order.map(({ value, descending, nullsFirst }) => {
      const nulls = nullsFirst === descending ? '' : ` NULLS ${nullsFirst ? 'FIRST' : 'LAST'}`;
      return `${key(value)}${descending ? ' DESC' : ''}${nulls}`;
    });
    return items.join(', ');
  }

  protected window({ base, partition, order, frame }: WindowTerm): string {
    const bound = ({ edge, offset }: FrameBound): string =>
      `${offset ? `${this.term(offset)} ` : ''}${edge.toUpperCase()}`;
    const words = [
      base && quoteName(base),
      partition.length > 0 && `PARTITION BY ${partition.map((term) => this.key(term)).join(', ')}`,
      order.length > 0 && `ORDER BY ${this.sort(order)}`,
      frame?.mode.toUpperCase(),
      frame && (frame.end ? `BETWEEN ${bound(frame.start)} AND ${bound(frame.end)}` : bound(frame.start)),
      frame?.exclude && `EXCLUDE ${frame.exclude.toUpperCase()}`,
    ];
    return `(${words.filter(Boolean).join(' ')})`;
  }

  private operation(text: string): string {
    return this.isSparing ? text : `(${text})`;
  }

  private operand(term: Term, parent: Term): string {
    const isBare = standsBare(term, parent) || (this.depth >= DEEP && continuesChain(term, parent));
    return this.isSparing && !isBare ? `(${this.term(term)})` : this.term(term);
  }

  private operands(parent: Term & { args: readonly Term[] }): string[] {
    return parent.args.map((arg) => this.operand(arg, parent));
  }

  private constant({ type: oid, value }: ConstantTerm, label: 'always' | 'never' | 'if needed' = 'if needed'): string {
    const { env, format = env.context } = this.options;
    const type = env.schema.type(oid);
    const { text, isBare } =
      value === null ? { text: 'NULL', isBare: false } : literalOf(readValue(value, type), type, format);
    const isNeeded = !isBare && (type !== Types.unknown || value === null);
    return label === 'always' || (label === 'if needed' && isNeeded) ? `${text}::${this.typeName(oid, -1)}` : text;
  }

  private cast(term: CastTerm): string {
    const [arg] = term.args;
    let value: string;
    if (arg.kind === 'constant' && arg.type === term.type) value = this.constant(arg, 'never');
    else if (
      (arg.kind === 'row' && arg.fieldsOf?.type === term.type) ||
      (arg.kind === 'array' && arg.args.length === 0)
    )
      value = this.term(arg);
    else value = this.operation(this.operand(arg, term));
    return `${value}::${this.typeName(term.type, term.typmod)}`;
  }

  private operator(term: OperatorTerm): string {
    const { extension, quantifier, args } = term;
    const name = extension ? memberName(extension, term.symbol, this.options.env) : term.symbol;
    const symbol = name === term.symbol ? name : `OPERATOR(${name})`;
    const first = this.operand(args[0], term);
    if (args.length === 1) return this.operation(`${symbol} ${first}`);
    const array = args[1];
    const isMarked =
      quantifier && array.kind === 'cast' && array.from === array.type && array.args[0].kind === 'subquery';
    const second = isMarked
      ? `${this.operand(array.args[0], term)}::${this.typeName(array.type, array.typmod)}`
      : this.operand(array, term);
    if (quantifier) return this.operation(`${first} ${symbol} ${quantifier.toUpperCase()} (${second})`);
    const text = `${first} ${symbol} ${second}`;
    return args.every(({ kind }) => kind === 'row') ? `(${text})` : this.operation(text);
  }

  private choice({ subject, arms, otherwise }: CaseTerm): string {
    const { layout } = this;
    const start = layout.line('CASE', 0, 4) + (subject ? ` ${this.term(subject)}` : '');
    const lines = arms.map(({ when, result }) => `${layout.line('WHEN ')}${this.term(when)} THEN ${this.term(result)}`);
    return start + lines.join('') + layout.line('ELSE ') + this.term(otherwise) + layout.line('END', -4);
  }

  private call({ name, routine, args, argumentNames = [], syntax, distinct, order, filter, window }: CallTerm): string {
    const items = args.map((arg, i) => {
      const label = argumentNames[i - args.length + argumentNames.length];
      const variadic = syntax === 'variadic' && i === args.length - 1 ? 'VARIADIC ' : '';
      return `${variadic}${label === undefined ? '' : `${quoteName(label)} => `}${this.term(arg)}`;
    });
    const sorted = order ? `${syntax === 'within group' ? ') WITHIN GROUP (' : ' '}ORDER BY ${this.sort(order)}` : '';
    const inside = syntax === 'star' ? '*' : `${distinct ? 'DISTINCT ' : ''}${items.join(', ')}${sorted}`;
    const { env } = this.options;
    const callee = routine
      ? routineName(env.schema.get('routine', routine), env)
      : name.split('.').map(quoteName).join('.');
    return `${callee}(${inside})${this.filterAndWindow({ filter, window })}`;
  }

  private filterAndWindow({ filter, window }: Pick<CallTerm, 'filter' | 'window'>): string {
    const filtered = filter ? ` FILTER (WHERE ${this.term(filter)})` : '';
    const over = window && (typeof window === 'string' ? quoteName(window) : this.window(window));
    return `${filtered}${over ? ` OVER ${over}` : ''}`;
  }

  protected get jsonParts(): JsonParts {
    return {
      term: (term) => this.term(term),
      typeName: (type, typmod) => this.typeName(type, typmod),
      isString: (type) => this.options.env.schema.type(type).category === 'S',
    };
  }

  /** Undefined for a call that has no such form, or whose form would not read back. */
  private keywordCall(term: CallTerm): string | undefined {
    const { name, args } = term;
    const word = (arg: Term): string | undefined =>
      arg.kind === 'constant' && arg.value !== null ? String(readValue(arg.value, Types.text)) : undefined;
    const spelt = (...words: string[]): string => args.map((arg, i) => words[i] + this.term(arg)).join('');
    switch (name) {
      case 'extract':
        return /^\w+$/.test(word(args[0]) ?? '') ? `EXTRACT(${word(args[0])} FROM ${this.term(args[1])})` : undefined;
      case 'timezone':
        if (args.length === 1) return `(${this.operand(args[0], term)} AT LOCAL)`;
        return `(${this.operand(args[1], term)} AT TIME ZONE ${this.operand(args[0], term)})`;
      case 'position':
        return `POSITION((${this.term(args[1])}) IN (${this.term(args[0])}))`;
      case 'overlay':
        return `OVERLAY(${spelt('', ' PLACING ', ' FROM ', ' FOR ')})`;
      case 'substring': {
        const isSimilar = args.length === 3 && 'type' in args[1] && args[1].type === Types.text.oid;
        return `SUBSTRING(${isSimilar ? spelt('', ' SIMILAR ', ' ESCAPE ') : spelt('', ' FROM ', ' FOR ')})`;
      }
      case 'btrim':
      case 'ltrim':
      case 'rtrim': {
        const side = { btrim: 'BOTH', ltrim: 'LEADING', rtrim: 'TRAILING' }[name];
        return `TRIM(${side}${args[1] ? ` ${this.term(args[1])}` : ''} FROM ${this.term(args[0])})`;
      }
      case 'normalize':
        return `NORMALIZE(${this.term(args[0])}${args[1] ? `, ${word(args[1])}` : ''})`;
      case 'is_normalized':
        return `(${this.operand(args[0], term)} IS${args[1] ? ` ${word(args[1])}` : ''} NORMALIZED)`;
      case 'overlaps':
        return `(${spelt('(', ', ', ') OVERLAPS (', ', ')}))`;
      default:
        return undefined;
    }
  }

  private sublink({ form, symbol, args, query }: SubqueryTerm): string {
    if (form === 'scalar') return `(${this.subquery(query)})`;
    if (form === 'array') return `ARRAY(${this.subquery(query)})`;
    if (form === 'exists') return `(EXISTS (${this.subquery(query)}))`;
    const tested = args.length > 1 ? `(${this.list(args)})` : this.term(args[0]);
    const test = form === 'row' ? symbol : form === 'any' && symbol === '=' ? 'IN' : `${symbol} ${form.toUpperCase()}`;
    return `(${tested} ${test} (${this.subquery(query)}))`;
  }
}

class TablePrinter extends TermPrinter {
  constructor(
    options: PrintOptions,
    private readonly table: Table,
  ) {
    super(options, new Layout(0, 0));
  }

  protected column({ position }: ColumnTerm): string {
    const isOfDomain = this.options.env.schema.find(this.table.oid)?.kind === 'type';
    return isOfDomain ? 'VALUE' : quoteName(this.table.columns[position].name);
  }

  protected tableOid(): string {
    return 'tableoid';
  }

  protected rowTypeOf(): number | undefined {
    return this.table.rowType;
  }

  protected aliasOf(): string {
    return this.table.name;
  }

  protected output(): never {
    throw new Error("a table's expression has no outputs");
  }

  protected subquery(): never {
    throw new Error("a table's expression has no subqueries");
  }
}

/** An expression over one row of the table. */
export function printExpression(term: Term, table: Table, options: PrintOptions): string {
  return finish(new TablePrinter(options, table).term(term));
}
