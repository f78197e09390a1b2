// Routines in SQL: a list of statements, of which the last gives the result.

import type { Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { FINISHED, sliceOver, type Task } from '../../base/task.ts';
import { argumentsAsVariables, resultMismatch, storedStatement } from '../../sql/bind/function-bodies.ts';
import { instanceOf } from '../../sql/functions/lookup/stored-routines.ts';
import type { RoutineInstance } from '../../sql/functions/stored.ts';
import { planStatement } from '../../sql/planner.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import type { StoredRoutine } from '../../sql/schema/routines.ts';
import { isPolymorphic } from '../../sql/types/pseudo.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Value } from '../../sql/types/type.ts';
import type { RowSink } from '../protocol/result.ts';
import type { CompiledRoutine, Language } from '../running/language.ts';
import {
  nestedStatement,
  type ParsedStatement,
  parseNested,
  placeInNested,
  runNested,
  withContext,
} from '../running/nested.ts';
import type { StatementFrame } from '../running/statement-frame.ts';
import type { Statement } from '../statements/statement.ts';

function* parseBody({ session }: StatementFrame, { name, atomic, source }: StoredRoutine): Task<ParsedStatement[]> {
  if (!atomic) return yield* parseNested(session, source);
  const text = `(the body of ${quoteName(name)})`;
  const unwritten = { text, request: text, offset: 0, tokenCount: 1, key: undefined, literals: [], literalStarts: [] };
  const parsed: ParsedStatement[] = [];
  for (const statement of atomic.statements) {
    if ('text' in statement) parsed.push(...(yield* parseNested(session, statement.text)));
    else parsed.push({ source: unwritten, tree: storedStatement(statement.query.tree) });
  }
  return parsed;
}

function givesRows({ template, tree }: Statement): boolean {
  if (template.kind !== 'query') return false;
  return 'SelectStmt' in (tree as Node) || 'returningClause' in Object.values(tree as Node)[0];
}

function callWithOutputs(): SqlError {
  return unsupported('calling a procedure that has output arguments from a routine in SQL');
}

function* statementsOf(parsed: readonly ParsedStatement[], instance: RoutineInstance): Task<Statement[]> {
  const { routine, parameterTypes, result } = instance;
  const variables = argumentsAsVariables(routine, parameterTypes);
  const statements: Statement[] = [];
  for (const statement of parsed) {
    statements.push(nestedStatement(statement, variables));
    if (sliceOver(30)) yield;
  }
  if (result === Types.void) return statements;
  const last = statements.at(-1);
  if (last && 'CallStmt' in (last.tree as Node) && routine.form === 'procedure') throw callWithOutputs();
  if (!last || !givesRows(last))
    throw resultMismatch(result, "Function's final statement must be SELECT or INSERT/UPDATE/DELETE/MERGE RETURNING.");
  if (result !== Types.record) last.variables = { ...variables, resultOf: instance };
  return statements;
}

function* validate(frame: StatementFrame, routine: StoredRoutine): Task {
  try {
    const parsed = yield* parseBody(frame, routine);
    if (routine.parameters.some(({ type }) => isPolymorphic(type))) return;
    const instance = instanceOf(
      routine,
      routine.parameters.map(() => Types.unknown),
      frame.schema,
    );
    for (const statement of yield* statementsOf(parsed, instance)) {
      const { tree, template, variables, source } = statement;
      if (sliceOver(100)) yield;
      if (template.kind !== 'query' && !('CallStmt' in (tree as Node))) continue;
      try {
        // Privileges are those of whoever calls it, and are checked then.
        const { procedure } = yield* planStatement(tree as Node, {
          ...frame.names,
          actor: undefined,
          variables,
          isOnlyChecked: true,
        });
        if (procedure?.instance.result.fields) throw callWithOutputs();
      } catch (error) {
        throw placeInNested(error, source);
      }
    }
  } catch (error) {
    throw withContext(error, `SQL function "${routine.name}"`);
  }
}

class SqlRoutine implements CompiledRoutine {
  constructor(
    private readonly instance: RoutineInstance,
    private readonly statements: readonly Statement[],
  ) {}

  *call(frame: StatementFrame, args: readonly Value[]): Task<Value> {
    let result: Value | undefined;
    yield* this.run(frame, args, 1, (value) => {
      if (result === undefined) result = value;
    });
    return result ?? null;
  }

  callSet(frame: StatementFrame, args: readonly Value[], emit: (value: Value) => void): Task {
    return this.run(frame, args, Number.POSITIVE_INFINITY, emit);
  }

  fire(): never {
    throw new SqlError(SqlState.invalidFunctionDefinition, 'SQL functions cannot return type trigger');
  }

  private *run(frame: StatementFrame, args: readonly Value[], limit: number, emit: (value: Value) => void): Task {
    const { statements } = this;
    const { routine, result } = this.instance;
    const isReadOnly = routine.volatility !== 'volatile';
    const sink: RowSink = {
      rows(batch): Task {
        for (const [value] of batch) emit(value);
        return FINISHED;
      },
    };
    for (const [i, statement] of statements.entries()) {
      try {
        if (result === Types.void || i < statements.length - 1) yield* runNested(frame, statement, args, isReadOnly);
        else yield* runNested(frame, statement, args, isReadOnly, sink, limit);
      } catch (error) {
        throw withContext(error, `SQL function "${routine.name}" statement ${i + 1}`);
      }
      if (sliceOver(20)) yield;
    }
  }
}

export const sqlLanguage: Language = {
  validate,
  *compile(frame, instance) {
    try {
      if (instance.result === Types.record)
        throw unsupported('calling this function, which returns record, without a column definition list');
      return new SqlRoutine(instance, yield* statementsOf(yield* parseBody(frame, instance.routine), instance));
    } catch (error) {
      throw withContext(error, `SQL function "${instance.routine.name}" during startup`);
    }
  },
};
