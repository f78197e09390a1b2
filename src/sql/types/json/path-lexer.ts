// The tokens of a jsonpath.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { spend, Work } from '../../../base/task.ts';
import { quoted } from '../value-errors.ts';
import { checkedText } from './strings.ts';

export interface PathToken {
  readonly kind: 'symbol' | 'word' | 'string' | 'variable' | 'integer' | 'number' | 'end';
  /** Without quotes and escapes. */
  readonly text: string;
}

const PLAIN = String.raw`[^?%$.[\]{}()|&!=<>@#,*:\-+/\\" \t\n\r\f]`;
const DIGITS = String.raw`\d(?:_?\d)*`;
const WHOLE = String.raw`(?:0|[1-9](?:_?\d)*)`;

const BLANKS = /(?:[ \t\n\r\f]+|\/\*.*?\*\/)*/sy;
const BASED = /0x[\da-f](?:_?[\da-f])*|0o[0-7](?:_?[0-7])*|0b[01](?:_?[01])*/iy;
const DECIMAL = new RegExp(String.raw`(?:${WHOLE}(?:\.(?:${DIGITS})?)?|\.${DIGITS})(?:e[-+]?${DIGITS})?`, 'iy');
const WORD = new RegExp(String.raw`(?:${PLAIN}+|\\u\{[\da-fA-F]*\}|\\.)+`, 'sy');
const VARIABLE = new RegExp(String.raw`\$${PLAIN}+`, 'y');
const STRING = /\$?"(?:[^"\\]|\\.)*"/sy;
const SYMBOL = /&&|\|\||\*\*|[<>=!]=|<>|./sy;
/** With its share of parsing and printing. */
const STEPS_PER_TOKEN = 300;
const PUNCTUATION = ',()[]@?+-';
const ESCAPE = /\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|u\{([\da-fA-F]{1,6})\}|(.))/gs;
const CONTROLS: Readonly<Record<string, string | undefined>> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

export function pathSyntaxError(problem: string, near?: string): SqlError {
  const place = near === undefined ? 'at end' : `at or near ${quoted(near)}`;
  return new SqlError(SqlState.syntaxError, `${problem} ${place} of jsonpath input`);
}

function unescaped(written: string): string {
  if (!written.includes('\\')) return written;
  spend(written.length);
  const text = written.replace(ESCAPE, (whole, byte?: string, unit?: string, point?: string, other?: string) => {
    if (other === 'x') throw pathSyntaxError('invalid hexadecimal character sequence', whole);
    if (other === 'u') throw pathSyntaxError('invalid Unicode escape sequence', whole);
    if (other !== undefined) return CONTROLS[other] ?? other;
    const code = Number.parseInt(byte ?? unit ?? point ?? '', 16);
    if (code > 0x10ffff) throw new SqlError(SqlState.syntaxError, 'invalid Unicode code point');
    return String.fromCodePoint(code);
  });
  if (text.isWellFormed()) return checkedText(text);
  const detail = 'Unicode surrogates must come in pairs.';
  throw new SqlError(SqlState.invalidTextRepresentation, 'invalid input syntax for type jsonpath', { detail });
}

export function tokensOf(text: string): PathToken[] {
  const tokens: PathToken[] = [];
  let at = 0;
  const take = (pattern: RegExp): string | undefined => {
    pattern.lastIndex = at;
    if (!pattern.test(text)) return undefined;
    const start = at;
    at = pattern.lastIndex;
    return text.slice(start, at);
  };
  const next = (): PathToken => {
    if (PUNCTUATION.includes(text[at])) return { kind: 'symbol', text: text[at++] };
    const based = take(BASED);
    const number = based ?? take(DECIMAL);
    if (number) {
      const junk = take(WORD);
      if (junk) throw pathSyntaxError('trailing junk after numeric literal', number + junk);
      return { kind: based || /^[\d_]+$/.test(number) ? 'integer' : 'number', text: number };
    }
    const word = take(WORD);
    if (word) return { kind: 'word', text: unescaped(word) };
    const string = take(STRING);
    if (string)
      return {
        kind: string[0] === '$' ? 'variable' : 'string',
        text: unescaped(string.slice(string.indexOf('"') + 1, -1)),
      };
    const variable = take(VARIABLE);
    if (variable) return { kind: 'variable', text: variable.slice(1) };
    if (text[at] === '"') throw pathSyntaxError('unterminated quoted string');
    if (text.startsWith('/*', at)) throw pathSyntaxError('unexpected end of comment');
    const symbol = take(SYMBOL) as string;
    return { kind: 'symbol', text: symbol === '<>' ? '!=' : symbol };
  };
  const work = new Work();
  for (take(BLANKS); at < text.length; take(BLANKS)) {
    work.add(STEPS_PER_TOKEN);
    tokens.push(next());
  }
  spend(text.length >> 3);
  tokens.push({ kind: 'end', text: '' });
  return tokens;
}
