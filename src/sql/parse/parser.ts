// Text to tree, by PostgreSQL's own grammar. Nothing here can be paused, so long texts go through thread.ts.

import type { Node } from '@pgsql/types';
import { hasSqlDetails, loadModule, parseSync } from 'libpg-query';
import { deparseSync } from 'pgsql-deparser';
import { invariant, SqlError, SqlState, type SqlStateCode, unsupported } from '../../base/errors.ts';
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

/** For stored text, which `deparse` wrote. */
export function parseExpression(sql: string): Node {
  const statement = parseQuery(`SELECT ${sql}`);
  const target = 'SelectStmt' in statement ? statement.SelectStmt.targetList?.[0] : undefined;
  invariant(target && 'ResTarget' in target && target.ResTarget.val, 'stored text is an expression');
  return target.ResTarget.val;
}

/** The text of an expression or a query, to be stored. It is refused unless it parses back to the same tree. */
export function deparse(node: Node): string {
  const isQuery = 'SelectStmt' in node;
  const statement: Node = isQuery ? node : { SelectStmt: { targetList: [{ ResTarget: { val: node } }] } };
  const whole = deparseSync(statement, { pretty: false });
  const text = isQuery ? whole : whole.slice('SELECT '.length);
  if (!parsesBackTo(node, () => (isQuery ? parseQuery(text) : parseExpression(text)))) {
    throw unsupported(`storing this ${isQuery ? 'query' : 'expression'}: ${text}`);
  }
  return text;
}

function parsesBackTo(node: Node, parse: () => Node): boolean {
  try {
    return meansTheSame(parse(), node);
  } catch (error) {
    if (error instanceof SqlError) return false;
    throw error;
  }
}

/** Fields that say where or how something was written, not what it means. */
const SPELLING = /location$|^(rexpr_)?list_(start|end)$|^funcformat$/;

function meansTheSame(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return a === b;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => meansTheSame(item, b[i]));
  const [left, right] = [a as Record<string, unknown>, b as Record<string, unknown>];
  for (const field in left) if (!meansTheSame(left[field], right[field]) && !SPELLING.test(field)) return false;
  for (const field in right) if (!(field in left) && right[field] !== undefined && !SPELLING.test(field)) return false;
  return true;
}
