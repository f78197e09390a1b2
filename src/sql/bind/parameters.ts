// A statement's inputs: the client's `$n`, whose types are inferred, and the literals that become parameters.

import type { Node, ParamRef } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { spend } from '../../base/task.ts';
import { constant } from '../plan/build.ts';
import type { Constant, Expression, Parameter } from '../plan/expression.ts';
import type { Plan } from '../plan/plan.ts';
import { mapArguments, mapExpressions, mapSubqueries, rewriteUpwards } from '../plan/rewrite.ts';
import type { LiftedLiteral, PlanEnvironment, StatementPlan } from '../plan/statement.ts';
import { argumentsOf, expressionsOf, someExpression, somePlan } from '../plan/walk.ts';
import { isObjectId } from '../types/introspection.ts';
import { Types } from '../types/registry/builtin.ts';
import type { FormatContext, Type } from '../types/type.ts';

export class Parameters {
  private readonly types: (Type | undefined)[] | undefined;
  /** Where each literal that may still be lifted was written. */
  private readonly locations = new Map<Expression, number>();
  private readonly lifted: (LiftedLiteral & { readonly slot: { index: number } })[] = [];
  /** The literals that `lifted` stands for. */
  private readonly taken = new Set<Expression>();
  /** Constants whose value came from the clock or the time zone. */
  private readonly sessionValues = new Set<Expression>();
  private readonly mentions: number[] = [];
  private lifts = true;
  /** Whether a literal such as `'t'::regclass` was looked up, which the session does in its own schema. */
  private namesObjects = false;

  constructor(
    private readonly context: FormatContext,
    private readonly client?: Pick<PlanEnvironment, 'parameterTypes' | 'literalAt'>,
  ) {
    this.types = client?.parameterTypes?.map((type) => (type === Types.unknown ? undefined : type));
  }

  reference(number: number): Parameter {
    if (!this.types || number < 1 || number > LIMITS.parameters) {
      throw new SqlError(SqlState.undefinedParameter, `there is no parameter $${number}`);
    }
    const type = this.types[number - 1] ?? Types.unknown;
    this.types[number - 1] = type;
    this.mentions[number - 1] = (this.mentions[number - 1] ?? 0) + 1;
    return { kind: 'parameter', index: number - 1, type };
  }

  /** A client declares a parameter as `void` to mark the place of a routine's OUT argument. */
  isVoid(node: Node): node is { ParamRef: ParamRef } {
    return 'ParamRef' in node && this.types?.[(node.ParamRef.number ?? 0) - 1] === Types.void;
  }

  /** A procedure's call keeps its OUT arguments, which take their types from the procedure. */
  undeclareVoid(node: Node): void {
    if (this.types && this.isVoid(node)) this.types[(node.ParamRef.number ?? 0) - 1] = Types.unknown;
  }

  infer({ index }: Parameter, type: Type): Parameter {
    const known = this.types?.[index];
    if (known !== type && known !== Types.unknown) {
      throw new SqlError(SqlState.ambiguousParameter, `inconsistent types deduced for parameter $${index + 1}`, {
        detail: `${known?.sqlName} versus ${type.sqlName}`,
      });
    }
    if (this.types) this.types[index] = type;
    return { kind: 'parameter', index, type };
  }

  /** Takes back the type that was inferred for it, unless another mention may rely on that. */
  retract({ index }: Parameter): boolean {
    if (!this.types || this.mentions[index] > 1) return false;
    this.types[index] = Types.unknown;
    return true;
  }

  written(literal: Constant, location: number): void {
    if (this.lifts) this.locations.set(literal, location);
  }

  /** Gives a quoted literal its type. */
  read(literal: Constant, type: Type, typmod: number): Constant {
    if (literal.value === null) return constant(null, type);
    const location = this.locations.get(literal);
    const context = new WatchedContext(this.context);
    let typed: Constant;
    try {
      typed = constant(type.parse(literal.value as string, context, typmod), type);
    } catch (error) {
      if (error instanceof SqlError) error.fields.location ??= location;
      throw error;
    }
    this.namesObjects ||= isObjectId(type.element ?? type);
    if (context.consulted) this.sessionValues.add(typed);
    // A run reads a lifted literal without a typmod, which changes what an interval's text means.
    if (location !== undefined && (typmod < 0 || type.category !== 'T')) this.locations.set(typed, location);
    return typed;
  }

  /** Keeps the literals of an expression that is about to be copied in the plan. */
  pin(expression: Expression): void {
    this.locations.delete(expression);
    for (const arg of argumentsOf(expression)) this.pin(arg);
  }

  /** For a statement whose plan depends on the values of its literals. */
  stopLifting(): void {
    this.lifts = false;
  }

  lift(expression: Expression): Expression {
    if (expression.kind !== 'constant') return mapArguments(expression, (arg) => this.lift(arg));
    const location = this.lifts ? this.locations.get(expression) : undefined;
    const ordinal = location === undefined ? undefined : this.client?.literalAt(location);
    if (ordinal === undefined || expression.type === Types.unknown) return expression;
    const slot = { kind: 'parameter' as const, index: this.lifted.length, type: expression.type };
    this.lifted.push({ ordinal, type: expression.type, slot });
    this.sessionValues.delete(expression);
    this.taken.add(expression);
    return slot;
  }

  /** Lifts what columns are compared with. Other literals may decide the plan, as in `1 = 0` or a LIKE prefix. */
  liftCondition(condition: Expression): Expression {
    if (condition.kind === 'and' || condition.kind === 'or' || condition.kind === 'not') {
      return mapArguments(condition, (arg) => this.liftCondition(arg));
    }
    if (isSearchOfNames(condition)) return mapArguments(condition, (arg) => this.lift(arg));
    if (condition.kind !== 'compare' && condition.kind !== 'quantified') return condition;
    const hasColumn = (side: Expression): boolean => someExpression(side, (part) => part.kind === 'column');
    if (!hasColumn(condition)) return condition;
    return mapArguments(condition, (side) => (hasColumn(side) ? side : this.lift(side)));
  }

  /** For a query of the catalogs, which a tool sends again for each table. It lifts the literals that name objects. */
  liftObjectIds(bound: Plan): Plan {
    const candidates = [...this.locations.keys()].filter(({ type }) => type === Types.oid || isObjectId(type));
    spend(this.locations.size >> 3);
    if (candidates.every((literal) => this.taken.has(literal))) return bound;
    const unseen = new Set(candidates.filter((literal) => !this.taken.has(literal)));
    const see = (part: Expression): boolean => unseen.delete(part) && false;
    somePlan(bound, (node) => expressionsOf(node).some((root) => someExpression(root, see)));
    // A literal that is not in the plan may have been merged with an equal one, as in GROUP BY, which must then stay.
    const merged = new Set(Array.from(unseen, (literal) => (literal as Constant).value));
    const lifting = new Set(candidates.filter((literal) => !merged.has((literal as Constant).value)));
    const take = (part: Expression): Expression => (lifting.has(part) ? this.lift(part) : mapArguments(part, take));
    const rewrite = (plan: Plan): Plan =>
      rewriteUpwards(plan, (node) => mapSubqueries(mapExpressions(node, take), rewrite));
    return rewrite(bound);
  }

  /** Only now is the number of the client's parameters known, after which the lifted ones come. */
  finish(): Pick<StatementPlan, 'parameterTypes' | 'lifted' | 'reusable' | 'namesObjects'> {
    const parameterTypes = Array.from(this.types ?? [], (type, index) => {
      if (type) return type === Types.unknown ? Types.text : type;
      throw new SqlError(SqlState.indeterminateDatatype, `could not determine data type of parameter $${index + 1}`);
    });
    spend(parameterTypes.length);
    for (const { slot } of this.lifted) slot.index += parameterTypes.length;
    return {
      parameterTypes,
      lifted: this.lifted,
      reusable: this.sessionValues.size === 0,
      namesObjects: this.namesObjects,
    };
  }
}

/** As in psql's `relname ~ '^(t)$'`. A catalog is searched by the pattern when the plan runs. */
function isSearchOfNames(condition: Expression): boolean {
  if (condition.kind !== 'call' || condition.callee.routine.name !== '~' || condition.args.length !== 2) return false;
  const [subject, pattern] = condition.args;
  const column = subject.kind === 'cast' ? subject.args[0] : subject;
  return pattern.kind === 'constant' && column.kind === 'column' && column.type === Types.name;
}

class WatchedContext implements FormatContext {
  consulted = false;
  readonly extraFloatDigits: number;

  readonly catalog: FormatContext['catalog'];

  constructor(private readonly session: FormatContext) {
    this.extraFloatDigits = session.extraFloatDigits;
    this.catalog = session.catalog;
  }

  get timeZone(): string {
    this.consulted = true;
    return this.session.timeZone;
  }

  get styles(): FormatContext['styles'] {
    this.consulted = true;
    return this.session.styles;
  }

  get transactionStartUs(): number {
    this.consulted = true;
    return this.session.transactionStartUs;
  }
}
