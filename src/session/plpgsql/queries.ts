// The steps that run SQL: plain statements, EXECUTE, PERFORM, CALL and DO.

import type { Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { nameParts } from '../../sql/bind/names.ts';
import type { ProcedureCall } from '../../sql/plan/statement.ts';
import { constantAssigned } from '../../sql/plpgsql/reader.ts';
import type { Action, Query, Sql, Target } from '../../sql/plpgsql/syntax.ts';
import { quoteLiteral } from '../../sql/schema/identifiers.ts';
import { isOutput, type StoredRoutine } from '../../sql/schema/routines.ts';
import type { Field, Row, Value } from '../../sql/types/type.ts';
import { Result } from '../protocol/result.ts';
import { placeInNested } from '../running/nested.ts';
import type { Statement } from '../statements/statement.ts';
import { callArguments, runBlock } from '../utility/call.ts';
import type { Activation } from './activation.ts';
import type { Assembler } from './assembler.ts';
import { Destination, RowDestination } from './assignments.ts';
import { rowTypeOf, TEXT } from './conversions.ts';
import { dynamicStatements } from './dynamic.ts';
import { extraCheck, isChecked } from './extra-checks.ts';
import { contextOf, Fragment } from './fragment.ts';
import { firstRows, type Outcome } from './nested-rows.ts';

const COUNTED = new Set(['SELECT', 'INSERT', 'UPDATE', 'DELETE', 'MERGE']);

export interface Prepared {
  readonly statements: readonly Statement[];
  /** They may be the activation's own, and so must be copied if other steps run while they are in use. */
  readonly values: readonly Value[];
}

/** Adds the steps that compute what EXECUTE needs. The task sets `run.sqlContext`. */
export function compileQuery(query: Query, asm: Assembler, isCursor = false): (run: Activation) => Task<Prepared> {
  if ('sql' in query) {
    const fragment = new Fragment(query.sql, asm.scratch);
    return function* (run) {
      run.sqlContext = fragment.context;
      return { statements: [yield* fragment.statement(run)], values: run.values };
    };
  }
  const textSlot = asm.operand(query.text, TEXT);
  const slots = query.using.map((sql) => asm.operand(sql));
  return (run) => {
    const text = run.values[textSlot] as string | null;
    if (text === null) throw new SqlError(SqlState.nullValueNotAllowed, 'query string argument of EXECUTE is null');
    run.sqlContext = contextOf('SQL statement', text);
    return dynamicStatements(run, text, slots, textSlot, isCursor);
  };
}

/** A copy of those values that the statement uses, for one that outlasts its step. */
export function lastingValues(run: Activation, { values }: Prepared, query: Query): Row {
  if (!('sql' in query)) return values.slice();
  const copy = run.code.nulls.slice();
  for (const meanings of query.sql.names.values()) for (const { slot } of meanings) copy[slot] = values[slot];
  return copy;
}

/** For a cursor, a loop or RETURN QUERY. */
export function onlyStatement({ statements }: Prepared): Statement {
  if (statements.length === 1) return statements[0];
  throw new SqlError(
    SqlState.invalidCursorDefinition,
    `cannot open ${statements.length ? 'multi-query plan' : 'empty query'} as cursor`,
  );
}

export function compileSql({ query, into }: Action & { kind: 'sql' }, asm: Assembler): void {
  const destination = into && new RowDestination(into.targets, asm);
  const isDynamic = !('sql' in query);
  const firstSlot = asm.slotCount;

  function finish(run: Activation, { rows, result }: Outcome): Task | undefined {
    const { columns, command, rowCount = rows.length } = result;
    run.rowCount = rowCount;
    if (!isDynamic && COUNTED.has(command)) run.found = rowCount > 0;
    if (!into || !destination) {
      if (isDynamic || !columns) return undefined;
      const hint =
        command === 'SELECT' ? 'If you want to discard the results of a SELECT, use PERFORM instead.' : undefined;
      throw new SqlError(SqlState.syntaxError, 'query has no destination for result data', { hint });
    }
    if (!columns) throw new SqlError(SqlState.syntaxError, 'INTO used with a command that cannot return data');
    if (rows.length === 0 && into.isStrict)
      throw new SqlError(SqlState.noDataFound, 'query returned no rows', {
        detail: describeParameters(run, query, firstSlot),
      });
    if (rows.length > 1) {
      const message = 'query returned more than one row';
      if (into.isStrict || (!isDynamic && command !== 'SELECT' && COUNTED.has(command))) {
        const hint = isDynamic ? undefined : 'Make sure the query returns a single row, or use LIMIT 1.';
        throw new SqlError(SqlState.tooManyRows, message, { detail: describeParameters(run, query, firstSlot), hint });
      }
      if (!isDynamic) extraCheck(run, 'too_many_rows', SqlState.tooManyRows, message);
    }
    return destination.assign(run, rows[0], rowTypeOf(columns));
  }

  if ('sql' in query) {
    const fragment = new Fragment(query.sql, asm.scratch);
    asm.add(function* (run) {
      run.sqlContext = fragment.context;
      const statement = fragment.knownStatement(run) ?? (yield* fragment.statement(run));
      const wantsTwo = into && (into.isStrict || !isSelect(statement) || isChecked(run.session, 'too_many_rows'));
      const rest = finish(run, yield* firstRows(run, statement, run.values, wantsTwo ? 2 : into ? 1 : 0));
      if (rest) yield* rest;
    });
    return;
  }
  const prepare = compileQuery(query, asm);
  asm.add(function* (run) {
    const { statements, values } = yield* prepare(run);
    const { sqlContext } = run;
    let outcome: Outcome = { rows: [], result: new Result('') };
    for (const statement of statements) {
      const { tree } = statement;
      if (tree && 'SelectStmt' in tree && tree.SelectStmt.intoClause) {
        const hint = 'You might want to use EXECUTE ... INTO or EXECUTE CREATE TABLE ... AS instead.';
        throw new SqlError(SqlState.featureNotSupported, 'EXECUTE of SELECT ... INTO is not implemented', { hint });
      }
      run.sqlContext = sqlContext;
      // Unlike a written SELECT, this one runs to its end.
      outcome = yield* firstRows(run, statement, values, into ? 2 : 0, undefined, true);
      if (sliceOver(10)) yield;
    }
    run.sqlContext = undefined;
    const rest = finish(run, outcome);
    if (rest) yield* rest;
  });
}

function isSelect({ tree }: Statement): boolean {
  return !!tree && 'SelectStmt' in tree;
}

/** For `#print_strict_params`. The operands of EXECUTE follow its text, which is in `firstSlot`. */
function describeParameters(run: Activation, query: Query, firstSlot: number): string | undefined {
  if (!run.code.printsStrictParameters) return undefined;
  const { variables } = run.code.program;
  const slots =
    'sql' in query
      ? [...new Set([...query.sql.names.values()].map(([{ slot }]) => slot))].sort((a, b) => a - b)
      : query.using.map((_, i) => firstSlot + 1 + i);
  const described = slots.map((slot, i) => {
    const value = run.values[slot];
    const text =
      value === null
        ? 'NULL'
        : quoteLiteral(run.types[slot].format(value, run.frame).slice(0, LIMITS.monitoredSqlChars));
    return `${'sql' in query ? variables[slot].name : `$${i + 1}`} = ${text}`;
  });
  return slots.length > 0 ? `parameters: ${described.join(', ')}` : undefined;
}

export function compilePerform(sql: Sql, asm: Assembler): void {
  const fragment = new Fragment(sql, asm.scratch);
  asm.add(function* (run) {
    run.sqlContext = fragment.context;
    const statement = fragment.knownStatement(run) ?? (yield* fragment.statement(run));
    run.rowCount = (yield* firstRows(run, statement, run.values, 0)).result.rowCount ?? 0;
    run.found = run.rowCount > 0;
  });
}

/** CALL and DO, whose routines may end the transaction if this one may. */
export function compileCall(sql: Sql, asm: Assembler): void {
  const fragment = new Fragment(sql, asm.scratch);
  const destinations = new WeakMap<StoredRoutine, Destination[]>();
  asm.add(function* (run) {
    run.sqlContext = fragment.context;
    const statement = yield* fragment.statement(run);
    const tree = statement.tree as Node;
    let outputs: Destination[] = [];
    let row: Row | null = null;
    let fields: readonly Field[] = [];
    try {
      if ('DoStmt' in tree) {
        if (run.code.isReadOnly)
          throw new SqlError(SqlState.featureNotSupported, 'DO is not allowed in a non-volatile function');
        yield* runBlock(run.frame, tree.DoStmt, run.mayCommit);
      } else if ('CallStmt' in tree) {
        const { procedure, args } = yield* callArguments(run.session, statement, run.values, run.frame);
        const { routine, result } = procedure.instance;
        outputs =
          destinations.get(routine) ??
          outputTargets(run, statement, procedure).map((target) => new Destination(target, asm));
        destinations.set(routine, outputs);
        fields = result.fields ?? [];
        row = (yield* run.frame.routines.call(run.frame, procedure.instance, args, run.mayCommit)) as Row | null;
      }
    } catch (error) {
      throw placeInNested(error, statement.source);
    }
    run.sqlContext = undefined;
    if (run.isStale) yield* run.refresh();
    for (const [i, output] of outputs.entries()) {
      const rest = output.assign(run, row?.[i] ?? null, fields[i].type);
      if (rest) yield* rest;
    }
  });
}

/** The variables that were given for the procedure's outputs. */
function outputTargets(
  run: Activation,
  { variables }: Statement,
  { instance, argumentNodes }: ProcedureCall,
): Target[] {
  return instance.routine.parameters.flatMap((parameter, position) => {
    if (!isOutput(parameter)) return [];
    const arg = argumentNodes[position];
    const parts = arg && 'ColumnRef' in arg ? nameParts(arg.ColumnRef.fields) : [];
    const found = parts.length > 0 ? variables?.named(parts, false) : undefined;
    const slot = (arg && 'ParamRef' in arg ? variables?.numbered(arg.ParamRef.number ?? 0) : found?.variable)?.index;
    if (slot === undefined) {
      const name = parameter.name ? `"${parameter.name}"` : position + 1;
      throw new SqlError(
        SqlState.syntaxError,
        `procedure parameter ${name} is an output parameter but corresponding argument is not writable`,
      );
    }
    const variable = run.code.program.variables[slot];
    if (variable.isConstant) throw constantAssigned(variable);
    return { variable, fields: parts.slice(found?.length) };
  });
}
