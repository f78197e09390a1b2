// The state of binding one statement: its columns, parameters, literals and the tables that it touches.
// 1. Binding does not pause, so it is bounded by counting the nodes and relations that it visits.
// 2. A literal is lifted only if the plan holds no other copy of it.

import type { ColumnRef, FuncCall, JsonArrayQueryConstructor, Node, RangeFunction } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import { spend, UnpausedWork } from '../../base/task.ts';
import type { ColumnId, Expression } from '../plan/expression.ts';
import type { PlanColumn, Project } from '../plan/plan.ts';
import type { NameEnvironment, ResultColumn } from '../plan/statement.ts';
import { isCollatable } from '../schema/collations.ts';
import type { Table, View } from '../schema/objects.ts';
import type { StoredRoutine } from '../schema/routines.ts';
import type { Oid } from '../schema/tree.ts';
import type { Field, Type } from '../types/type.ts';
import { Access } from './access.ts';
import { commonDerivation, type Derivation, implicit, outwardly } from './collations.ts';
import type { DomainTest } from './domains.ts';
import { Parameters } from './parameters.ts';
import type { Source } from './relations.ts';
import type { Level, Range } from './scope.ts';

const UNITS_PER_NODE = 20;
const SHORT_LITERAL = 1024;

/** What is known of a column. Only those of FROM items have a level and a label. */
export interface ColumnSource {
  readonly level?: Level;
  readonly label?: string;
  readonly typmod: number;
  readonly origin?: ResultColumn['origin'];
  /** Columns that determine this one: its table's primary key. */
  readonly key?: readonly ColumnId[];
}

/** What binding made of the parser's nodes, noted when they are to be stored as a definition. */
export interface Trace {
  readonly values: Map<Node, Expression>;
  /** The type that each value was converted to without a cast having been written. */
  readonly conversions: Map<Expression, Type>;
  readonly sources: Map<Node, Source>;
  readonly routines: Map<FuncCall, Oid>;
  /** The extension of each operator that is not built in. */
  readonly operators: Map<object, Oid>;
  /** The tables whose primary key let GROUP BY leave out a column. */
  readonly groupedByKey: Set<Oid>;
  /** Each row whose literals were taken as text, and the value that `values` has for it. */
  readonly settledRows: Map<Expression, Expression>;
  /** The values that were converted to the type of a named record's field, each with the modifier that a written cast gave it. */
  readonly fieldValues: Map<Expression, number>;
  /** The calls that select a field. */
  readonly fieldCalls: Set<FuncCall>;
  /** What is meant by a reference to a column that is a call, or by a call that is a cast. */
  readonly meanings: Map<ColumnRef | FuncCall | JsonArrayQueryConstructor, Node>;
  /** The named record types whose fields are the columns of a function in FROM. */
  readonly expanded: Map<RangeFunction, readonly Type[]>;
}

export function newTrace(binding: Binding): Trace {
  binding.trace = {
    values: new Map(),
    conversions: new Map(),
    sources: new Map(),
    routines: new Map(),
    operators: new Map(),
    groupedByKey: new Set(),
    settledRows: new Map(),
    fieldValues: new Map(),
    fieldCalls: new Set(),
    meanings: new Map(),
    expanded: new Map(),
  };
  return binding.trace;
}

export class Binding {
  readonly sources: (ColumnSource | undefined)[] = [];
  /** A column that is not here has its type's. */
  readonly collations = new Map<ColumnId, Derivation | undefined>();
  readonly reads = new Set<Table>();
  readonly writes = new Set<Table>();
  /** The FROM items of the statement's own SELECT, unless a row of it can stand for several of theirs. */
  topRanges: readonly Range[] = [];
  readsSystem = false;
  readsCatalog = false;
  /** The views being expanded, innermost last. */
  readonly views: View[] = [];
  /** The functions whose bodies are being bound in place of their calls, innermost last. */
  inlining: readonly StoredRoutine[] = [];
  callsRoutines = false;
  callsVolatileRoutines = false;
  /** Whether it has bound any part of a stored definition. */
  usesDefinitions = false;
  /** Whether it reads a system relation, or calls a built-in function that can tell of more than its database. */
  reachesOut = false;
  /** Whether a stored routine was found by its bare name. */
  usesSearchPath = false;
  trace: Trace | undefined;
  /** The literals and parameters of rows that were taken as text, each as it was before, in case its row is given a type. */
  readonly unsettled = new Map<Expression, Expression>();
  readonly access: Access;
  hidesRows = false;
  /** What `domains.ts` has worked out for each type: the test of its own constraints, and that of its members' too. */
  readonly domainTests: Record<'own' | 'whole', Map<Type, DomainTest | 'under way' | undefined>> = {
    own: new Map(),
    whole: new Map(),
  };
  private nextId = 0;
  private nodes = 0;
  private work = new UnpausedWork();
  private relations = 0;
  private partitions = 0;

  constructor(
    readonly env: NameEnvironment,
    readonly parameters = new Parameters(env.context),
  ) {
    this.access = new Access(this);
  }

  newId(): number {
    return this.nextId++;
  }

  /** Its collation is derived from the values that it is computed from. */
  newColumn(name: string, type: Type, from?: readonly Expression[]): PlanColumn {
    const id = this.newId();
    if (from && isCollatable(type) && from.some((value) => isCollatable(value.type)))
      this.collations.set(id, commonDerivation(from, this));
    return { id, name, type };
  }

  /** As `newColumn`, for one that a query gives to others. */
  newOutput(name: string, type: Type, from: readonly Expression[]): PlanColumn {
    const column = this.newColumn(name, type, from);
    const derivation = this.collations.get(column.id);
    if (derivation) this.collations.set(column.id, outwardly(derivation));
    return column;
  }

  /** As `newColumn`, for a table's column or a record's field. */
  newDeclared({ name, type, collation }: Field): PlanColumn {
    const column = this.newColumn(name, type);
    if (collation !== undefined) this.collations.set(column.id, implicit(collation));
    return column;
  }

  typmodOf(expression: Expression): number {
    switch (expression.kind) {
      case 'fit':
        return expression.typmod;
      case 'cast':
        return expression.collation === undefined ? -1 : this.typmodOf(expression.args[0]);
      case 'column':
        return this.sources[expression.id]?.typmod ?? -1;
      case 'call':
        return expression.callee.routine.typmod ?? -1;
      case 'coalesce':
      case 'greatest':
      case 'least':
        return this.sharedTypmod(expression.args);
      case 'case':
        return this.sharedTypmod(expression.args.filter((_, i, all) => i % 2 === 1 || i === all.length - 1));
      case 'subquery':
        return expression.form === 'scalar' && expression.plan.kind === 'project'
          ? this.typmodOf(expression.plan.values[0])
          : -1;
      default:
        return -1;
    }
  }

  /** A choice among values keeps a typmod that they all have. */
  sharedTypmod([first, ...others]: readonly Expression[]): number {
    const typmod = this.typmodOf(first);
    return typmod >= 0 && others.every((other) => this.typmodOf(other) === typmod) ? typmod : -1;
  }

  originOf(expression: Expression): ResultColumn['origin'] {
    return expression.kind === 'column' ? this.sources[expression.id]?.origin : undefined;
  }

  /** Lets a projection's columns keep the typmod and origin of those that they pass on. */
  inherit({ columns, values }: Project): void {
    columns.forEach(({ id }, i) => {
      this.sources[id] = { typmod: this.typmodOf(values[i]), origin: this.originOf(values[i]) };
    });
  }

  countNodes(count: number): void {
    spend(count * UNITS_PER_NODE);
    this.nodes += count;
    if (this.nodes > LIMITS.planNodes)
      throw tooComplex(`${LIMITS.planNodes} expression nodes or ${LIMITS.listItems} list items`);
  }

  /** Before a literal is read. Short ones may still follow the longest. */
  checkSteps(literal: string): void {
    const steps = Math.ceil(this.work.steps);
    const limit = LIMITS.bindingSteps * (literal.length > SHORT_LITERAL ? 1 : 1.5);
    if (steps <= limit) return;
    const hint = 'Pass long values and lists as parameters.';
    throw overLimit('the number of steps to read a statement and its literals', steps, limit, hint);
  }

  /** Binds one of many rows, between which the caller pauses, against an allowance of its own. */
  separately<Result>(bind: () => Result): Result {
    const before = this.nodes;
    this.work = new UnpausedWork();
    const result = bind();
    this.nodes = before;
    return result;
  }

  /** Planning a join copies and searches the columns and names of both its sides. */
  countJoin(columns: number, ranges: number): void {
    this.countNodes(columns / 16 + ranges * 1.5);
  }

  countRelation(columns: number): void {
    this.countNodes(columns / 8);
    if (++this.relations > LIMITS.relationsPerQuery) throw tooComplex(`${LIMITS.relationsPerQuery} relations`);
  }

  /** A lifted literal prunes only when the plan runs, so a statement with many partitions keeps its literals. */
  countPartitions(count: number): void {
    this.partitions += count;
    if (this.partitions > LIMITS.plannedPartitions / 2) this.parameters.stopLifting();
  }

  /** A column is one object wherever it is named, so each mention gets a copy by which its conversion is known. */
  traced(node: Node, value: Expression): Expression {
    if ('ColumnRef' in node || 'Resolved' in node) this.access.noteRead(value);
    if ('Resolved' in node) this.usesDefinitions = true;
    if (!this.trace) return value;
    const own = 'ColumnRef' in node ? { ...value } : value;
    if (!this.trace.values.has(node)) this.trace.values.set(node, own);
    return own;
  }
}

function tooComplex(limit: string): SqlError {
  return new SqlError(SqlState.statementTooComplex, `statement has more than ${limit}, counting its views`, {
    hint: 'Split it into smaller statements, or pass long lists as an array parameter.',
  });
}
