// The tokens of a PL/pgSQL body: those of SQL, and a few pairs of symbols.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { UNITS_PER_STEP } from '../parse/lexer.ts';
import { parseExpression } from '../parse/parser.ts';
import { Scanner, Token } from '../parse/scanner.ts';

export interface Lexeme {
  readonly kind: Token;
  /** A word in lower case, or a symbol. Empty for any other token, so that a quoted name is never a keyword. */
  readonly key: string;
  /** Only for a word, a quoted name or a parameter. */
  readonly name: string | undefined;
  readonly start: number;
  readonly end: number;
  readonly line: number;
}

const PAIRS = new Set([':=', '::', '..', '<<', '>>', '=>']);
const NAME_BYTES = 63;
const LEXEME_BYTES = 160;

/** Ends with a token of the kind `End`. */
export function* tokenize(body: string, memory: MemoryBudget): Task<Lexeme[]> {
  const scanner = new Scanner(body);
  const tokens: Lexeme[] = [];
  let line = 1;
  let newline = body.indexOf('\n');
  for (;;) {
    let kind = scanner.next();
    if (sliceOver(kind === Token.Again ? UNITS_PER_STEP : 3)) yield;
    if (kind === Token.Again || kind === Token.Comment) continue;
    const { start } = scanner;
    for (; newline >= 0 && newline < start; newline = body.indexOf('\n', newline + 1)) {
      line++;
      if (sliceOver()) yield;
    }
    if (kind === Token.Symbol && PAIRS.has(body.slice(start, start + 2))) scanner.end = start + 2;
    if (kind === Token.Decimal && body.startsWith('..', scanner.end - 1)) {
      kind = Token.Integer;
      scanner.end--;
    }
    if (tokens.length >= LIMITS.statementTokens)
      throw overLimit('the number of tokens in a routine', tokens.length + 1, LIMITS.statementTokens);
    memory.reserve(LEXEME_BYTES);
    const { end } = scanner;
    const name = nameOf(kind, body.slice(start, end));
    const key = kind === Token.Word ? (name as string) : kind === Token.Symbol ? body.slice(start, end) : '';
    tokens.push({ kind, key, name, start, end, line });
    if (kind === Token.End) return tokens;
  }
}

function nameOf(kind: Token, text: string): string | undefined {
  if (kind === Token.Parameter) return text;
  const head = text.slice(0, 4 * NAME_BYTES);
  if (kind === Token.Word) return truncated(head.replace(/[A-Z]+/g, (letters) => letters.toLowerCase()));
  return kind === Token.QuotedName ? truncated(head.slice(1, -1).replaceAll('""', '"')) : undefined;
}

function truncated(name: string): string {
  if (Buffer.byteLength(name) <= NAME_BYTES) return name;
  return Buffer.from(name)
    .toString('utf8', 0, NAME_BYTES)
    .replace(/\uFFFD$/, '');
}

export function isString({ kind, start }: Lexeme, body: string): boolean {
  return kind === Token.String || (kind === Token.Constant && /^(\$|[eE]'|[uU]&')/.test(body.slice(start, start + 3)));
}

/** The value of a string constant, in whichever way it is quoted. */
export function stringValue(text: string): string {
  if (text.length > LIMITS.raiseFormatCharacters)
    throw overLimit(
      'the length of a format of RAISE',
      text.length,
      LIMITS.raiseFormatCharacters,
      'Pass it with USING.',
    );
  const node = parseExpression(text);
  if ('A_Const' in node && node.A_Const.sval) return node.A_Const.sval.sval ?? '';
  throw new SqlError(SqlState.syntaxError, 'expected a string constant');
}
