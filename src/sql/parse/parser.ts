// Text to tree, by PostgreSQL's own grammar. Nothing here can be paused, so long texts go through thread.ts.

import type { Node } from '@pgsql/types';
import { hasSqlDetails, loadModule, parseSync } from 'libpg-query';
import { invariant, SqlError, SqlState, type SqlStateCode } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { spend } from '../../base/task.ts';

/** The parser takes about 0.5 µs a character. */
const UNITS_PER_CHARACTER = 5;

/** The library drops the SQLSTATE, so the grammar's errors that are not 42601 are known by their words. */
const CODES: readonly (readonly [RegExp, SqlStateCode])[] = [
  [/^(syntax error|unterminated|trailing junk|zero-length)/, SqlState.syntaxError],
  [/^invalid byte sequence/, SqlState.characterNotInRepertoire],
  [/^invalid Unicode escape$/, SqlState.invalidEscapeSequence],
  [/^frame (start|end)/, SqlState.windowingError],
  [/^precision for type float|^unrecognized partitioning strategy/, SqlState.invalidParameterValue],
  [/not (yet )?(implemented|supported)|no longer supported|cannot be marked/, SqlState.featureNotSupported],
];

/** Must have settled before anything else here is called. */
export function loadParser(): Promise<void> {
  return loadModule();
}

export function tooDeep(): SqlError {
  return new SqlError(SqlState.statementTooComplex, 'stack depth limit exceeded', {
    hint: 'Nest the statement less deeply, or split it into several.',
  });
}

export function isStackOverflow(error: unknown): boolean {
  return error instanceof RangeError && error.message.includes('call stack');
}

/** The tree of a text that holds one statement. An error's `position` counts characters of that text. */
export function parseQuery(sql: string): Node {
  spend(sql.length * UNITS_PER_CHARACTER);
  const statements = parseAll(sql);
  if (statements.length !== 1) throw new SqlError(SqlState.syntaxError, 'expected exactly one statement');
  return statements[0];
}

function parseAll(sql: string): Node[] {
  try {
    return (parseSync(sql).stmts ?? []).flatMap(({ stmt }) => stmt ?? []);
  } catch (error) {
    if (!hasSqlDetails(error)) throw error;
    if (/^(stack depth limit exceeded|memory exhausted)/.test(error.message)) throw tooDeep();
    const code = CODES.find(([pattern]) => pattern.test(error.message))?.[1] ?? SqlState.syntaxError;
    // The library reports "no position" as 0, the same as the first character.
    const cursor = error.sqlDetails?.cursorPosition ?? 0;
    const placed = cursor > 0 || error.message.includes(' at or near ');
    const isLong = error.message.length > LIMITS.syntaxErrorCharacters;
    const message = isLong ? `${error.message.slice(0, LIMITS.syntaxErrorCharacters)}..."` : error.message;
    throw new SqlError(code, message, placed ? { position: cursor + 1 } : {});
  }
}

/** For text that Stint wrote itself. */
export function parseExpression(sql: string): Node {
  const statement = parseQuery(`SELECT ${sql}`);
  const target = 'SelectStmt' in statement ? statement.SelectStmt.targetList?.[0] : undefined;
  invariant(target && 'ResTarget' in target && target.ResTarget.val, 'the text is an expression');
  return target.ResTarget.val;
}
