// One piece of SQL in a routine. It is planned for each combination of the types of its variables, since a record's may change.
// An expression that reads no table and cannot pause becomes a closure over the variables, with no statement around it.

import type { Node, SelectStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { type Task, tryAtOnce } from '../../base/task.ts';
import { compileExpression } from '../../executor/expressions/compile.ts';
import type { Evaluator } from '../../executor/expressions/evaluator.ts';
import { countLongOperations, needsSteps } from '../../executor/expressions/long-calls.ts';
import { bindExpression } from '../../sql/bind/expressions.ts';
import type { Scope } from '../../sql/bind/scope.ts';
import { resolvedNode } from '../../sql/bind/stored-terms.ts';
import type { Expression } from '../../sql/plan/expression.ts';
import type { Plan } from '../../sql/plan/plan.ts';
import { mapArguments } from '../../sql/plan/rewrite.ts';
import type { Variables } from '../../sql/plan/statement.ts';
import { canPause, isVolatile, someExpression } from '../../sql/plan/walk.ts';
import { nameKey, type Sql } from '../../sql/plpgsql/syntax.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { baseOf, type Type, type Value } from '../../sql/types/type.ts';
import { nestedStatement, type ParsedStatement, parseNested, placeInNested } from '../running/nested.ts';
import { findPlan, makePlan } from '../running/plans.ts';
import type { SessionState } from '../state/state.ts';
import type { Statement } from '../statements/statement.ts';
import type { Activation, Declared } from './activation.ts';
import { adoptShape, convertForVariable, sameShape } from './conversions.ts';
import { firstRows } from './nested-rows.ts';

interface Variant {
  /** Of `slots`. */
  readonly types: readonly Type[];
  readonly target: Declared | undefined;
  readonly statement: Statement;
  /** Whether the statement itself converts its value to the target's type. */
  readonly converts: boolean;
  planned: Planned | undefined;
}

/** What an expression was found to be, which holds while the first three stay the same. */
interface Planned {
  readonly revision: object;
  readonly searchPathKey: string;
  readonly actorKey: unknown;
  readonly type: Type;
  readonly readsNoRows: boolean;
  readonly evaluate: Evaluator | undefined;
  readonly mayBeLong: boolean;
  /** If so it may change the search path. */
  readonly isVolatile: boolean;
  /** Whether its value may hold an array that a variable does. */
  readonly mayShare: boolean;
  /** If it appends an element to a variable: that variable's slot, and how the element is computed. */
  readonly append: { readonly slot: number; readonly evaluate: Evaluator } | undefined;
}

/** Binds an expression in place of the written one, which it is given. */
export type Rewrite = (node: Node, target: Declared, scope: Scope) => Expression;

const convert: Rewrite = (node, target, scope) =>
  convertForVariable(bindExpression(node, scope), target, scope.binding);

/** By the names, which the copies of one piece of SQL share. So checking a block and running it parse it once. */
const trees = new WeakMap<Sql['names'], ParsedStatement>();

export class Fragment {
  /** While an activation is in this epoch, `shortcut` gives its value, of `shortcutType`, with no further checks. */
  shortcutEpoch = 0;
  shortcut: Evaluator = () => null;
  shortcutType = Types.unknown;
  private readonly slots: readonly number[];
  private variants: readonly Variant[] = [];
  private converter: Fragment | undefined = undefined;
  private line: string | undefined = undefined;

  constructor(
    readonly sql: Sql,
    private readonly scratch: number,
    private readonly rewrite = convert,
  ) {
    this.slots = [...new Set([...sql.names.values()].flatMap((meanings) => meanings.map(({ slot }) => slot)))];
  }

  /** Gives the value of the slot, converted. */
  static converting(slot: number): Fragment {
    const names = new Map([['$1', [{ slot, length: 1 }]]]);
    return new Fragment({ form: 'expression', text: 'SELECT $1', shown: '', shift: 0, start: 0, names }, slot);
  }

  /** Its line of CONTEXT. */
  get context(): string | undefined {
    const { form, shown } = this.sql;
    if (shown !== '') this.line ??= contextOf(form === 'statement' ? 'SQL statement' : `PL/pgSQL ${form}`, shown);
    return this.line;
  }

  /** Undefined if it takes planning or pauses. */
  valueAtOnce(run: Activation, target: Declared | undefined): Value | undefined {
    const planned = this.find(run, target)?.planned;
    if (planned?.evaluate === undefined || !holds(planned, run)) return undefined;
    if (planned.mayShare) this.share(run);
    run.lastType = planned.type;
    const { evaluate } = planned;
    if (planned.isVolatile) run.newEpoch();
    else if (!planned.mayShare && !planned.mayBeLong) {
      this.shortcutEpoch = run.epoch;
      this.shortcut = evaluate;
      this.shortcutType = planned.type;
    }
    return planned.mayBeLong ? tryAtOnce(evaluate, run.values, run.frame) : evaluate(run.values, run.frame);
  }

  /** The element that it appends to the variable in `slot`. Undefined if it is not known to do just that. */
  appendedAtOnce(run: Activation, slot: number): Value | undefined {
    const planned = this.find(run, run.declared[slot])?.planned;
    if (planned?.append?.slot !== slot || !holds(planned, run)) return undefined;
    if (planned.isVolatile) run.newEpoch();
    return tryAtOnce(planned.append.evaluate, run.values, run.frame);
  }

  *value(run: Activation, target: Declared | undefined): Task<Value> {
    run.newEpoch();
    this.share(run);
    const variant = this.find(run, target) ?? (yield* this.addVariant(run, target));
    let { planned } = variant;
    if (!planned || !holds(planned, run)) {
      planned = yield* this.plan(run, variant);
      run.lastType = planned.type;
      const value = planned.evaluate && tryAtOnce(planned.evaluate, run.values, run.frame);
      if (value !== undefined) return value;
    }
    if (!planned.readsNoRows) run.sqlContext = this.context;
    const { rows, result } = yield* firstRows(run, variant.statement, run.values, 2, this.sql);
    if (result.columns?.length !== 1)
      throw new SqlError(SqlState.syntaxError, `query returned ${result.columns?.length} columns`);
    if (rows.length > 1) throw new SqlError(SqlState.cardinalityViolation, 'query returned more than one row');
    const value = rows[0]?.[0] ?? null;
    const type = adoptShape(value, result.columns[0].type);
    run.lastType = type;
    // A row whose fields are known only now has not been converted.
    if (!target || (variant.converts && type === result.columns[0].type)) return value;
    run.setTyped(this.scratch, value, type);
    this.converter ??= Fragment.converting(this.scratch);
    return yield* this.converter.value(run, target);
  }

  /** Undefined until `statement` has made it. */
  knownStatement(run: Activation): Statement | undefined {
    this.share(run);
    return this.find(run, undefined)?.statement;
  }

  *statement(run: Activation): Task<Statement> {
    return this.knownStatement(run) ?? (yield* this.addVariant(run, undefined)).statement;
  }

  /** Throws if its syntax is wrong. */
  *parse(session: SessionState): Task<ParsedStatement> {
    try {
      const { names, text } = this.sql;
      const known = trees.get(names);
      if (known?.source.request === text) return known;
      const parsed = yield* parseFragment(session, this.sql);
      trees.set(names, parsed);
      return parsed;
    } catch (error) {
      throw placeInFragment(error, this.sql);
    }
  }

  private share({ unshared }: Activation): void {
    if (unshared) for (const slot of this.slots) unshared[slot] = undefined;
  }

  private find(run: Activation, target: Declared | undefined): Variant | undefined {
    const { variants, slots } = this;
    const { types } = run;
    for (let v = 0; v < variants.length; v++) {
      const variant = variants[v];
      let fits = variant.target === target || sameTarget(variant.target, target);
      for (let i = 0; fits && i < slots.length; i++)
        fits = variant.types[i] === types[slots[i]] || sameShape(variant.types[i], types[slots[i]]);
      if (fits) return variant;
    }
    return undefined;
  }

  private *addVariant(run: Activation, target: Declared | undefined): Task<Variant> {
    const { source, tree } = yield* this.parse(run.session);
    const types = typesIn(run, this.slots);
    const node = target && loneValue((tree as { SelectStmt: SelectStmt }).SelectStmt);
    const bind = (scope: Scope): Expression => this.rewrite(node as Node, target as Declared, scope);
    const select = { SelectStmt: { targetList: [{ ResTarget: { name: 'value', val: resolvedNode({ bind }) } }] } };
    const variables = variablesOf(this.sql, new Map(this.slots.map((slot, i) => [slot, types[i]])), run);
    const statement = nestedStatement({ source, tree: node ? select : tree }, variables);
    const variant = { types, target, statement, converts: !!node, planned: undefined };
    this.variants = [variant, ...this.variants].slice(0, LIMITS.planVariants);
    return variant;
  }

  private *plan(run: Activation, variant: Variant): Task<Planned> {
    const { session, frame, actorKey } = run;
    const { statement } = variant;
    const { searchPathKey } = session.settings.effective;
    run.sqlContext = this.context;
    try {
      const { planned: query } =
        findPlan(session, statement, frame.schema, frame.actor) ?? (yield* makePlan(frame, statement));
      const value = loneResult(query.plan);
      const isDirect = value && !canPause(value) && !needsSteps([value]) && (variant.converts || !variant.target);
      const planned = {
        revision: frame.schema.revision,
        searchPathKey,
        actorKey,
        type: query.columns?.[0]?.type ?? Types.unknown,
        readsNoRows: !!value && !someExpression(value, (part) => 'plan' in part),
        evaluate: isDirect ? compileOverVariables(value, this.slots) : undefined,
        mayShare: !!value && holdsMembers(value.type),
        append: isDirect ? appendOf(value, this.slots) : undefined,
        isVolatile: !!value && isVolatile(value),
        mayBeLong: !!value && countLongOperations(value) > 0,
      };
      variant.planned = query.reusable ? planned : undefined;
      run.sqlContext = undefined;
      return planned;
    } catch (error) {
      throw placeInFragment(placeInNested(error, statement.source), this.sql);
    }
  }
}

/** Apart from its caller, whose closures are cached and would otherwise keep the activation alive. */
function typesIn(run: Activation, slots: readonly number[]): Type[] {
  return slots.map((slot) => run.types[slot]);
}

function holds(planned: Planned, { frame, session, actorKey }: Activation): boolean {
  return (
    planned.revision === frame.schema.revision &&
    planned.actorKey === actorKey &&
    planned.searchPathKey === session.settings.effective.searchPathKey
  );
}

function sameTarget(a: Declared | undefined, b: Declared | undefined): boolean {
  return !!a && !!b && (a.typmod ?? -1) === (b.typmod ?? -1) && sameShape(a.type, b.type);
}

export function contextOf(noun: string, text: string): string {
  return `${noun} "${text.slice(0, LIMITS.monitoredSqlChars)}"`;
}

function* parseFragment(session: SessionState, { form, text }: Sql): Task<ParsedStatement> {
  const [parsed, second] = yield* parseNested(session, text);
  if (!parsed || second) throw new SqlError(SqlState.syntaxError, 'expected exactly one statement');
  const select = 'SelectStmt' in parsed.tree ? parsed.tree.SelectStmt : undefined;
  if (form === 'statement' || (select && !select.larg && !select.intoClause)) return parsed;
  throw new SqlError(SqlState.syntaxError, `syntax error at or near "${select?.larg ? select.op?.slice(6) : 'INTO'}"`);
}

/** Hides the SELECT that was put before an expression. */
export function placeInFragment(error: unknown, { text, shown, shift }: Sql): unknown {
  if (!(error instanceof SqlError) || error.fields.internalQuery !== text || error.fields.where) return error;
  const internalPosition = Math.max(1, (error.fields.internalPosition ?? 1) + shift);
  return new SqlError(error.code, error.message, { ...error.fields, internalQuery: shown, internalPosition });
}

/** The expression of a SELECT that has nothing else. */
function loneValue({ targetList = [], limitOption, op, ...clauses }: SelectStmt): Node | undefined {
  const [first] = targetList;
  if (targetList.length !== 1 || Object.keys(clauses).length > 0 || !('ResTarget' in first)) return undefined;
  return first.ResTarget.val;
}

function loneResult(plan: Plan): Expression | undefined {
  if (plan.kind !== 'project' || plan.values.length !== 1) return undefined;
  const { input } = plan;
  return input.kind === 'values' && input.rows.length === 1 && input.columns.length === 0 ? plan.values[0] : undefined;
}

function holdsMembers(type: Type): boolean {
  const { element, fields } = baseOf(type);
  return !!(element ?? fields);
}

function appendOf(value: Expression, slots: readonly number[]): Planned['append'] {
  if (value.kind !== 'call' || value.callee.routine.kind !== 'scalar') return undefined;
  const [array, item] = value.args;
  const appends = ['array_append', '||'].includes(value.callee.routine.name) && array.kind === 'parameter';
  if (!appends || item?.type !== array.type.element || holdsMembers(item.type)) return undefined;
  return { slot: array.index, evaluate: compileOverVariables(item, slots) };
}

/** The variables become the columns of a row, with ids that the binder never gives. */
function compileOverVariables(expression: Expression, slots: readonly number[]): Evaluator {
  const layout: number[] = [];
  for (const slot of slots) layout[slot] = -1 - slot;
  const overColumns = (part: Expression): Expression =>
    part.kind === 'parameter'
      ? { kind: 'column', id: -1 - part.index, type: part.type }
      : mapArguments(part, overColumns);
  return compileExpression(overColumns(expression), layout);
}

function variablesOf({ names }: Sql, types: ReadonlyMap<number, Type>, run: Activation): Variables {
  const { onConflict, program } = run.code;
  const variableAt = (index: number) => ({ index, type: types.get(index) as Type });
  return {
    onConflict,
    numbered(number) {
      const meaning = names.get(`$${number}`)?.[0];
      return meaning && variableAt(meaning.slot);
    },
    named(parts, isColumn) {
      const meaning = names
        .get(nameKey(parts))
        ?.find(({ slot, length }) => length >= parts.length || length === 2 || baseOf(variableAt(slot).type).fields);
      if (!meaning) return undefined;
      const variable = variableAt(meaning.slot);
      if (variable.type === Types.record && parts.length > meaning.length && !isColumn)
        throw notAssigned(program.variables[meaning.slot].name);
      return { variable, length: meaning.length };
    },
  };
}

export function notAssigned(name: string): SqlError {
  return new SqlError(SqlState.objectNotInPrerequisiteState, `record "${name}" is not assigned yet`, {
    detail: 'The tuple structure of a not-yet-assigned record is indeterminate.',
  });
}
