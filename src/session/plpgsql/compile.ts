// From a routine's tree to its steps: blocks, branches and loops here, and each other statement in its own file.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Action, Block, Body, Branch, Sql, Statement } from '../../sql/plpgsql/syntax.ts';
import { type Assembler, type Enclosing, type Label, RETURN } from './assembler.ts';
import { compileAssignment } from './assignments.ts';
import { BOOLEAN } from './conversions.ts';
import { compileClose, compileFetch, compileOpen } from './cursors.ts';
import { compileDeclaration } from './declarations.ts';
import { compileFor } from './loops.ts';
import { compileCall, compilePerform, compileSql } from './queries.ts';
import { compileAssert, compileDiagnostics, compileRaise } from './raise.ts';
import { compileReturn, compileReturnQuery, outputsOf } from './returns.ts';
import { endTransaction, guard } from './transactions.ts';

export function* compileRoutine(block: Statement, asm: Assembler): Task {
  yield* compileBody([block], asm);
  const { form, returnsSet, returnsVoid, hasOutputs } = asm.heading;
  asm.place = '';
  asm.add((run) => {
    if (!returnsSet && !returnsVoid && !hasOutputs) {
      const message = `control reached end of ${form === 'trigger' ? 'trigger procedure' : 'function'} without RETURN`;
      throw new SqlError(SqlState.functionExecutedNoReturnStatement, message);
    }
    run.result = outputsOf(run);
    return RETURN;
  });
}

function* compileBody(body: Body, asm: Assembler): Task {
  const { place } = asm;
  for (const statement of body) {
    asm.place = ` line ${statement.line} at ${describe(statement)}`;
    if (statement.kind === 'block') yield* compileBlock(statement, statement.line, asm);
    else if (statement.kind === 'loop') yield* compileLoop(statement, asm);
    else if (statement.kind === 'if' || statement.kind === 'case') yield* compileBranches(statement, asm);
    else compileAction(statement, asm);
    if (sliceOver(30)) yield;
  }
  asm.place = place;
}

function compileAction(action: Exclude<Action, { kind: 'block' | 'loop' | 'if' | 'case' }>, asm: Assembler): void {
  switch (action.kind) {
    case 'assign':
      compileAssignment(action, asm);
      break;
    case 'exit':
    case 'continue':
      compileExit(action, asm);
      break;
    case 'return':
    case 'returnNext':
      compileReturn(action.value, action.kind === 'returnNext', asm);
      break;
    case 'returnQuery':
      compileReturnQuery(action.query, asm);
      break;
    case 'raise':
      compileRaise(action, asm);
      break;
    case 'assert':
      compileAssert(action, asm);
      break;
    case 'diagnostics':
      compileDiagnostics(action, asm);
      break;
    case 'sql':
      compileSql(action, asm);
      break;
    case 'perform':
      compilePerform(action.sql, asm);
      break;
    case 'call':
      compileCall(action.sql, asm);
      break;
    case 'open':
      compileOpen(action, asm);
      break;
    case 'fetch':
      compileFetch(action, asm);
      break;
    case 'close':
      compileClose(action.cursor, asm);
      break;
    case 'commit':
    case 'rollback':
      asm.add((run) => endTransaction(run, action.kind, action.chain));
      break;
  }
}

function* compileBlock({ variables, body, exceptions }: Block, line: number, asm: Assembler): Task {
  const { place, depth } = asm;
  const cursorParameters = new Set(variables.flatMap(({ cursor }) => cursor?.parameters ?? []));
  for (const variable of variables) {
    asm.place = ` line ${variable.line} during statement block local variable initialization`;
    compileDeclaration(variable, asm, cursorParameters.has(variable));
    if (sliceOver(30)) yield;
  }
  const end = { at: 0 };
  asm.enclosing.push({ end, endDepth: depth });
  const starts = exceptions?.handlers.map(() => ({ at: 0 })) ?? [];
  if (exceptions) {
    asm.place = ` line ${line} during statement block entry`;
    asm.add(guard(exceptions, starts));
    asm.depth++;
  }
  asm.place = place;
  yield* compileBody(body, asm);
  if (exceptions) leave(depth, end, asm);
  for (const [i, handler] of exceptions?.handlers.entries() ?? []) {
    asm.mark(starts[i]);
    yield* compileBody(handler.body, asm);
    leave(depth, end, asm);
  }
  asm.depth = depth;
  asm.enclosing.pop();
  asm.mark(end);
}

function leave(depth: number, label: Label, asm: Assembler): void {
  asm.add((run) => {
    run.closeTo(depth);
    return label.at;
  });
}

function jumpUnless(condition: Sql, label: Label, asm: Assembler): void {
  asm.compute(
    condition,
    () => BOOLEAN,
    (_run, holds) => (holds === true ? undefined : label.at),
  );
}

function* compileBranches(action: Action & { kind: 'if' | 'case' }, asm: Assembler): Task {
  if (action.kind === 'case' && action.subject) {
    const { slot } = action.subject.variable;
    asm.compute(action.subject.value, undefined, (run, value) => run.setTyped(slot, value, run.lastType));
  }
  const end = { at: 0 };
  const { branches, otherwise } = action;
  for (const branch of branches as readonly Branch[]) {
    const next = { at: 0 };
    jumpUnless(branch.condition, next, asm);
    yield* compileBody(branch.body, asm);
    if (otherwise?.length !== 0 || branch !== branches.at(-1)) asm.jump(end);
    asm.mark(next);
    if (sliceOver(30)) yield;
  }
  if (otherwise) yield* compileBody(otherwise, asm);
  else
    asm.add(() => {
      throw new SqlError(SqlState.caseNotFound, 'case not found', { hint: 'CASE statement is missing ELSE part.' });
    });
  asm.mark(end);
}

function* compileLoop({ head, body }: Action & { kind: 'loop' }, asm: Assembler): Task {
  const { depth } = asm;
  const [done, end] = [{ at: 0 }, { at: 0 }];
  const turn = head.over === 'nothing' || head.over === 'condition' ? undefined : compileFor(head, done, asm);
  if (turn) asm.depth++;
  const again = asm.mark();
  if (turn) asm.add(turn);
  if (head.over === 'condition') jumpUnless(head.condition, end, asm);
  asm.enclosing.push({ end, endDepth: depth, again, againDepth: asm.depth });
  yield* compileBody(body, asm);
  asm.enclosing.pop();
  asm.jump(again);
  asm.depth = depth;
  asm.mark(done);
  if (turn) leave(depth, end, asm);
  asm.mark(end);
}

function compileExit({ kind, levels, condition }: Action & { kind: 'exit' | 'continue' }, asm: Assembler): void {
  const { end, endDepth, again, againDepth } = asm.enclosing.at(-1 - levels) as Enclosing;
  const after = { at: 0 };
  if (condition) jumpUnless(condition, after, asm);
  if (kind === 'exit') leave(endDepth, end, asm);
  else leave(againDepth as number, again as Label, asm);
  asm.mark(after);
}

const LOOPS = {
  nothing: 'LOOP',
  condition: 'WHILE',
  integers: 'FOR with integer loop variable',
  query: 'FOR over SELECT rows',
  cursor: 'FOR over cursor',
  array: 'FOREACH over array',
};

/** As CONTEXT names it. */
function describe(action: Action): string {
  switch (action.kind) {
    case 'block':
      return 'statement block';
    case 'assign':
      return 'assignment';
    case 'loop':
      return action.head.over === 'query' && 'text' in action.head.query
        ? 'FOR over EXECUTE statement'
        : LOOPS[action.head.over];
    case 'returnNext':
      return 'RETURN NEXT';
    case 'returnQuery':
      return 'RETURN QUERY';
    case 'sql':
      return 'text' in action.query ? 'EXECUTE' : 'SQL statement';
    case 'call':
      return /^do/i.test(action.sql.text) ? 'DO' : 'CALL';
    case 'diagnostics':
      return action.isStacked ? 'GET STACKED DIAGNOSTICS' : 'GET DIAGNOSTICS';
    case 'fetch':
      return action.targets ? 'FETCH' : 'MOVE';
    default:
      return action.kind.toUpperCase();
  }
}
