// Finds or makes the plan for a statement under one schema.

import type { Node } from '@pgsql/types';
import { invariant, SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { type CompiledExpression, NO_ROW } from '../../executor/expressions/evaluator.ts';
import { compileWithoutSubqueries } from '../../executor/expressions/pausing.ts';
import { compilePlan } from '../../executor/operators/compile.ts';
import { literalIndex, literalText, locateLiterals } from '../../sql/parse/literals.ts';
import type { ComputedParameter } from '../../sql/plan/statement.ts';
import { type PlannedStatement, planStatement } from '../../sql/planner.ts';
import type { Actor } from '../../sql/schema/roles.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { type Kept, WatchedSchema } from '../../sql/schema/watch.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { FormatContext, Type, Value } from '../../sql/types/type.ts';
import type { SessionState } from '../state/state.ts';
import { detach } from '../statements/plan-cache.ts';
import { estimateBytes, sizeOfPlan } from '../statements/size.ts';
import type { Statement } from '../statements/statement.ts';
import type { CompiledPlan, ReusablePlan } from '../statements/template.ts';
import { treeOf } from './parsing.ts';
import { countRows, type StatementFrame, withFrame } from './statement-frame.ts';

const NAMES_ROLES = /regrole|aclitem/i;
const RECOUNT_AFTER_US = 5000;
/** A plan is made again once a table has this many times more or fewer rows, give or take a page of them. */
const DRIFT_FACTOR = 3;
const DRIFT_ROWS = 50;

export function findPlan(
  session: SessionState,
  statement: Statement,
  schema: Schema,
  actor: Actor,
): CompiledPlan | undefined {
  const { template } = statement;
  for (const plan of template.plansFor(schema)) {
    if (!fits(plan, session, statement, actor)) continue;
    if (!hasDrifted(session, plan, schema)) return agreesOnParameters(statement, plan.planned) ? plan : undefined;
    template.remove(plan);
  }
  return undefined;
}

function fits(
  { actorKey, rowSecurity, searchPathKey, parameterKey, fixedLiterals }: ReusablePlan,
  session: SessionState,
  statement: Statement,
  actor: Actor,
): boolean {
  if (actorKey !== actor.key || rowSecurity !== session.settings.effective.rowSecurity) return false;
  if (searchPathKey !== session.settings.effective.searchPathKey || parameterKey !== statement.parameterKey)
    return false;
  const { literals } = statement.source;
  for (const fixed of fixedLiterals) if (literals[fixed[0]] !== fixed[1]) return false;
  return true;
}

function hasDrifted(session: SessionState, plan: ReusablePlan, schema: Schema): boolean {
  if (Math.abs(session.activity.statementStartUs - plan.checkedAtUs) < RECOUNT_AFTER_US) return false;
  plan.checkedAtUs = session.activity.statementStartUs;
  return plan.planned.reads.some(({ table, rowCount: assumed }) => {
    const actual = countRows(session, schema, table);
    return Math.max(actual, assumed) > Math.min(actual, assumed) * DRIFT_FACTOR + DRIFT_ROWS;
  });
}

function agreesOnParameters({ parameterTypes: told }: Statement, { parameterTypes }: PlannedStatement): boolean {
  if (told === undefined || told === parameterTypes) return true;
  for (let i = 0; i < told.length; i++) if (told[i].oid !== parameterTypes[i]?.oid) return false;
  return true;
}

export function* makePlan(frame: StatementFrame, statement: Statement): Task<CompiledPlan> {
  const { session, schema } = frame;
  const { source, template } = statement;
  // A plan that no change has touched is only compiled again, since operators keep their schema.
  const earlier = template.reusableIn(schema).find((plan) => fits(plan, session, statement, frame.actor));
  if (
    earlier &&
    agreesOnParameters(statement, earlier.planned) &&
    !hasDrifted(session, { ...earlier, checkedAtUs: 0 }, schema)
  ) {
    const plan = { ...earlier, schema, operator: compilePlan(earlier.planned.plan, schema) };
    keep(session, statement, plan);
    return plan;
  }
  const watched = new WatchedSchema(schema);
  // Rights were worked out before the plan, which must still be made again when they change.
  void watched.rolesRevision;
  for (const name of session.settings.effective.searchPath) watched.namespace(name);
  const tree = (yield* treeOf(session, statement)) as Node;
  // Reading a role's name cannot wait, and the users that it may name are known only to the main thread.
  if (!frame.isStoredCode && NAMES_ROLES.test(template.form.text)) yield* frame.catalog.roles.users();
  frame.isClientsOwn = true;
  const ordinals = yield* locateLiterals(source);
  const planned = yield* planStatement(tree, {
    ...frame.names,
    schema: watched,
    parameterTypes: statement.declared?.map((oid) => declaredType(watched, oid)),
    variables: statement.variables,
    computesAhead: true,
    tracksRows: statement.tracksRows,
    literalAt: (location) => ordinals?.get(location),
    rowCount: (table) => countRows(session, watched, table),
  });
  if (!agreesOnParameters(statement, planned)) {
    // The schema has changed what would be inferred, but the client still sends the types that it was told.
    const told = (statement.parameterTypes ?? []).map(({ oid }) => oid);
    invariant(told.join() !== statement.parameterKey, 'a plan takes the parameters that were declared');
    return yield* makePlan(frame, statement.declare(told));
  }
  const lifted = new Set(planned.lifted.map(({ ordinal }) => literalIndex(ordinal)));
  const fixedLiterals = [...source.literals.entries()].filter(([index]) => !lifted.has(index));
  const isLong = source.text.length > LIMITS.longTextCharacters;
  const operator = compilePlan(planned.plan, schema);
  if (sliceOver(source.tokenCount)) yield;
  const bytes = sizeOfPlan(planned.plan, source);
  if (sliceOver()) yield;
  const reusable: ReusablePlan = {
    planned,
    actorKey: frame.actor.key,
    rowSecurity: session.settings.effective.rowSecurity,
    searchPathKey: session.settings.effective.searchPathKey,
    parameterKey: statement.parameterKey,
    fixedLiterals: isLong ? fixedLiterals : fixedLiterals.map(([index, text]) => [index, detach(text)]),
    bytes,
    checkedAtUs: session.activity.statementStartUs,
  };
  if (!planned.reusable || !(statement.declared || (source.key !== undefined && !isLong)))
    return { ...reusable, schema, operator };
  const kept = planned.namesObjects ? undefined : watched.keep(reusable);
  const plan = { ...reusable, schema, operator, bytes: bytes + (kept?.sizeBytes ?? 0) };
  keep(session, statement, plan, kept);
  return plan;
}

function keep(
  session: SessionState,
  { source, template }: Statement,
  plan: CompiledPlan,
  kept?: Kept<ReusablePlan>,
): void {
  if (session.shared.plans.put(source.key, template, template.add(plan, kept))) return;
  template.forgetPlans();
  // The cache has no room for it. If it is large only because its text is, the memory that a prepared statement
  // reserves for that text covers it, so the statement may keep it.
  if (plan.bytes <= 2 * estimateBytes(source)) template.add(plan);
}

/** For describing a statement, which takes no snapshot. */
export function currentPlan(session: SessionState, statement: Statement): Task<CompiledPlan> {
  return withFrame(session, session.transactions.open().peekView(), function* (frame) {
    return findPlan(session, statement, frame.schema, frame.actor) ?? (yield* makePlan(frame, statement));
  });
}

/** Describes a query if that takes no real work, and so no admission. */
export function describeFromCache(session: SessionState, statement: Statement): boolean {
  if (statement.template.kind !== 'query' || !session.database.store) return false;
  const schema = session.transactions.open().peekSchema();
  const { actors, settings, database } = session;
  const plan =
    schema && findPlan(session, statement, schema, actors.get(settings.effective.currentUser, schema, database.record));
  if (plan) statement.describeAs(plan.planned);
  return plan !== undefined;
}

const UNKNOWN_OID = 705;

export function declaredType(schema: Schema, oid: number): Type | undefined {
  if (oid === 0 || oid === UNKNOWN_OID) return undefined;
  const type = schema.findType(oid);
  if (!type) throw new SqlError(SqlState.undefinedObject, `type with OID ${oid} does not exist`);
  return type;
}

/** The client's parameters, then the statement's lifted literals. */
export function* parametersFor(
  format: FormatContext,
  { source }: Statement,
  { lifted }: PlannedStatement,
  given: readonly Value[],
): Task<readonly Value[]> {
  const values = given.slice();
  for (const { ordinal, type } of lifted) {
    try {
      const text = literalText(source, ordinal);
      values.push(type.sliced ? yield* type.sliced.parse(text, format) : type.parse(text, format));
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      const location = Buffer.byteLength(source.text.slice(0, source.literalStarts[literalIndex(ordinal)]));
      throw new SqlError(error.code, error.message, { ...error.fields, location });
    }
    if (sliceOver(2)) yield;
  }
  return values;
}

const evaluators = new WeakMap<ComputedParameter, CompiledExpression>();

/** Adds to the frame's parameters, once it has all the others. */
export function* computeParameters(frame: StatementFrame, computed: readonly ComputedParameter[]): Task {
  const values = frame.parameters.slice();
  for (const parameter of computed) {
    const compiled = evaluators.get(parameter) ?? compileWithoutSubqueries(parameter.value, []);
    evaluators.set(parameter, compiled);
    const value = compiled.pauses ? yield* compiled.evaluate(NO_ROW, frame) : compiled.evaluate(NO_ROW, frame);
    frame.memory.reserve(approximateBytes(value));
    values[parameter.index] = value;
  }
  frame.parameters = values;
}
