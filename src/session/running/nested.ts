// The statements of a routine: queries, writes, commands and utility statements, which name the routine's variables.
// 1. A statement belongs to one set of variables with fixed types. Whoever keeps it keeps its plans, which are checked
//    against the schema and search path of each run, and count against the database's plan cache.
// 2. The place in an error is given in the nested statement's own text, never in the client's.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Tree } from '../../sql/parse/extensions.ts';
import { lex, type Source } from '../../sql/parse/lexer.ts';
import { placeInRequest } from '../../sql/parse/literals.ts';
import { describedAs } from '../../sql/parse/normal-form.ts';
import type { Variables } from '../../sql/plan/statement.ts';
import type { Value } from '../../sql/types/type.ts';
import { ALL_ROWS, type Result, type RowSink } from '../protocol/result.ts';
import type { SessionState } from '../state/state.ts';
import { estimateBytes } from '../statements/size.ts';
import { Statement } from '../statements/statement.ts';
import { Template } from '../statements/template.ts';
import { startQuery } from './execution.ts';
import { parse } from './parsing.ts';
import type { StatementFrame } from './statement-frame.ts';

const NO_PARAMETERS: readonly number[] = [];
const UNITS_TO_PARSE = 100;

type StartUtility = (
  session: SessionState,
  statement: Statement,
  tree: Tree,
  values: readonly Value[],
  parent: StatementFrame,
) => Task<Result>;

let startUtility: StartUtility;

/** Utility statements run routines, which run utility statements, so the dispatcher supplies this side of the cycle. */
export function runUtilitiesWith(start: StartUtility): void {
  startUtility = start;
}

export interface ParsedStatement {
  readonly source: Source;
  readonly tree: Tree;
}

/** The trees depend on no schema, so they may be kept for as long as the text is. A long text is parsed off the thread. */
export function* parseNested(session: SessionState, text: string): Task<ParsedStatement[]> {
  const parsed: ParsedStatement[] = [];
  for (const lexed of yield* lex(text)) {
    // Literals stay in the plan, since the variables have all the parameters' slots.
    const source: Source = { ...lexed, key: undefined, literals: [], literalStarts: [] };
    try {
      parsed.push({ source, tree: yield* parse(session, source) });
    } catch (error) {
      throw placeInNested(error, source);
    } finally {
      // A routine may parse without end within one request, so whoever keeps a tree accounts for it.
      if (text.length > LIMITS.inlineParseBytes) session.requestMemory.release(estimateBytes(source));
    }
    if (sliceOver(UNITS_TO_PARSE + source.text.length)) yield;
  }
  return parsed;
}

export function nestedStatement({ source, tree }: ParsedStatement, variables: Variables): Statement {
  const statement = new Statement(source, new Template(tree, describedAs(source.text)), tree).declare(NO_PARAMETERS);
  statement.variables = variables;
  return statement;
}

/**
 * `values` holds each variable at its index, and must not change until the result is closed, which the caller does.
 * A routine that is not volatile sets `isReadOnly`: the statement then sees the snapshot of `frame`, and may not write.
 */
export function startNested(
  frame: StatementFrame,
  statement: Statement,
  values: readonly Value[],
  isReadOnly: boolean,
): Task<Result> {
  const { session } = frame;
  const { kind } = statement.template;
  if (kind === 'query') return startQuery(session, statement, values, frame, undefined, isReadOnly);
  const tree = statement.tree as Tree;
  if ('TransactionStmt' in tree) {
    throw new SqlError(SqlState.featureNotSupported, 'unsupported transaction command in a routine');
  }
  if ('CopyStmt' in tree && !tree.CopyStmt.filename) {
    throw new SqlError(SqlState.featureNotSupported, 'cannot COPY to/from client in a routine');
  }
  if (isReadOnly && !('VariableShowStmt' in tree || 'ExplainStmt' in tree || 'CallStmt' in tree)) {
    const verb = /\w+/.exec(statement.source.text)?.[0].toUpperCase();
    throw new SqlError(SqlState.featureNotSupported, `${verb} is not allowed in a non-volatile function`);
  }
  return startUtility(session, statement, tree, values, frame);
}

/** Runs a statement to its end. Its rows go to the sink, if there is one. The result is closed, and has its count. */
export function* runNested(
  frame: StatementFrame,
  statement: Statement,
  values: readonly Value[],
  isReadOnly: boolean,
  sink?: RowSink,
  limit = ALL_ROWS,
): Task<Result> {
  let result: Result | undefined;
  const { backend } = frame;
  const outerSql = backend.showNested(statement.source.text);
  try {
    result = yield* startNested(frame, statement, values, isReadOnly);
    yield* result.read(
      limit,
      sink ?? frame.session.client,
      sink && result.columns && { columns: result.columns, formats: [] },
    );
    return result;
  } catch (error) {
    throw placeInNested(error, statement.source);
  } finally {
    result?.close();
    backend.showNested(outerSql);
  }
}

/** Turns an error's place into `internalQuery` and `internalPosition`. */
export function placeInNested(error: unknown, source: Source): unknown {
  if (!(error instanceof SqlError)) return error;
  if (error.fields.location === undefined && error.fields.position === undefined) return error;
  const { position, ...fields } = placeInRequest(error, source).fields;
  const isShown = position !== undefined && source.request.length <= LIMITS.longTextCharacters;
  const place = isShown ? { internalPosition: position, internalQuery: source.request } : {};
  return new SqlError(error.code, error.message, { ...fields, ...place });
}

/** A copy of the error with one more line of CONTEXT. An error may be shared, so it is never changed. */
export function withContext(error: unknown, line: string): unknown {
  if (!(error instanceof SqlError)) return error;
  const { where } = error.fields;
  if (where !== undefined && where.length > LIMITS.longTextCharacters) return error;
  const copy = new SqlError(error.code, error.message, { ...error.fields, where: where ? `${where}\n${line}` : line });
  return error.cause ? Object.assign(copy, { cause: error.cause }) : copy;
}
