// to_char and to_number for numbers, in the C locale.

import { SqlError, SqlState, unsupported } from '../../../base/errors.ts';
import { chargeSteps } from '../../../base/task.ts';
import { FLOAT4_DIGITS, FLOAT8_DIGITS, roundHalfEven } from '../../types/float.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { fitPrecision } from '../../types/numeric/numeric.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Int8 } from '../../types/type.ts';
import { type Library, scalar } from '../routine.ts';

const { text, int4, int8, float4, float8, numeric } = Types;

const TOKEN =
  /"((?:[^"\\]|\\.)*)"?|\\(")|(FM|MI|PL|PR|SG|TH|RN|EEEE|fm|mi|pl|pr|sg|th|rn|eeee|[09.,BCDGLSVbcdglsv])|(.)/gsu;
const SYNONYMS: Record<string, string> = { D: '.', G: ',' };
const LACKING = ['TH', 'RN', 'EEEE', 'V'];
/** The keywords that put a sign at their own place. */
const SIGNS = ['MI', 'PL', 'SG'];
const STEPS_PER_TOKEN = 200;

/** A keyword in upper case, or text to copy, which follows a double quote. */
type Token = string;

interface Template {
  readonly tokens: readonly Token[];
  /** The 9s and 0s before and after the point. */
  readonly whole: string;
  readonly fraction: string;
}

function isDigit(token: Token): boolean {
  return token === '9' || token === '0';
}

function checkTokens(tokens: readonly Token[]): void {
  const lacking = tokens.find((token) => LACKING.includes(token));
  if (lacking) throw unsupported(`the number format ${lacking}`);
  const count = (...wanted: Token[]): number => tokens.filter((token) => wanted.includes(token)).length;
  const refuse = (message: string): never => {
    throw new SqlError(SqlState.syntaxError, message);
  };
  if (count('.') > 1) refuse('multiple decimal points');
  if (count('S') > 1) refuse('cannot use "S" twice');
  if (count('S', 'PR') > 0 && count('S', 'PR', ...SIGNS) > 1) {
    refuse(`cannot use "${count('PR') > 0 ? 'PR" and "S"/"PL"/"MI"/"SG' : 'S" and "PL"/"MI"/"SG"/"PR'}" together`);
  }
  if (count('PR') > 0 && tokens.findLastIndex(isDigit) > tokens.indexOf('PR')) refuse('"9" must be ahead of "PR"');
}

function parseTemplate(source: string): Template {
  chargeSteps(source.length * (STEPS_PER_TOKEN + source.length));
  const tokens = [...source.matchAll(TOKEN)].map(([, inQuotes, quote, keyword, other]) => {
    if (keyword) return SYNONYMS[keyword.toUpperCase()] ?? keyword.toUpperCase();
    return `"${inQuotes?.replace(/\\(.)/gs, '$1') ?? quote ?? other}`;
  });
  checkTokens(tokens);
  const [whole, fraction = ''] = tokens
    .filter((token) => isDigit(token) || token === '.')
    .join('')
    .split('.');
  return { tokens, whole, fraction };
}

/** What to show at each digit of the template and at its point: '' for a digit that is left out. */
function cellsOf(rounded: Decimal, { tokens, whole, fraction }: Template): string[] {
  const point = tokens.includes('.') ? ['.'] : [];
  const [wholeDigits, fractionDigits = ''] = rounded.abs().toString().split('.');
  if (wholeDigits.length > whole.length) {
    return [...'#'.repeat(whole.length), ...point, ...'#'.repeat(fraction.length)];
  }
  const needed = tokens.includes('FM') ? Math.max(rounded.trimScale().scale, fraction.lastIndexOf('0') + 1) : Infinity;
  const decimals = [...fraction].map((_, at) => (at < needed ? (fractionDigits[at] ?? '') : ''));
  const dropsZero = wholeDigits === '0' && !whole.includes('0') && decimals.some((digit) => digit !== '');
  const shown = dropsZero ? '' : wholeDigits.padStart(whole.includes('0') ? whole.length - whole.indexOf('0') : 0, '0');
  return [...Array<string>(whole.length - shown.length).fill(''), ...shown, ...point, ...decimals];
}

/** What goes right before the first digit shown, and right after the last. */
function signsOf(isNegative: boolean, { tokens, whole }: Template, blank: string): [before: string, after: string] {
  if (tokens.includes('MI') || tokens.includes('SG')) return ['', ''];
  if (tokens.includes('PR')) return isNegative ? ['<', '>'] : [blank, blank];
  if (!tokens.includes('S')) return [isNegative ? '-' : blank, ''];
  const sign = isNegative ? '-' : '+';
  return tokens.slice(0, tokens.indexOf('S')).filter(isDigit).length < whole.length ? [sign, ''] : ['', sign];
}

function formatNumber(value: Decimal, template: Template, keepsMinus = false): string {
  const rounded = value.round(template.fraction.length);
  const isNegative = keepsMinus || rounded.sign < 0;
  const blank = template.tokens.includes('FM') ? '' : ' ';
  const cells = cellsOf(rounded, template);
  const first = cells.findIndex((cell) => cell !== '');
  const [before, after] = signsOf(isNegative, template, blank);
  const symbols: Record<Token, string> = {
    L: ' ',
    MI: isNegative ? '-' : blank,
    PL: isNegative ? blank : '+',
    SG: isNegative ? '-' : '+',
  };
  let at = -1;
  const parts = template.tokens.map((token) => {
    if (token[0] === '"') return token.slice(1);
    if (token === ',') return at >= first && cells[at] !== '.' ? ',' : blank;
    if (!isDigit(token) && token !== '.') return symbols[token] ?? '';
    at++;
    return (
      (at === first ? before : '') + (cells[at] || (at < first ? blank : '')) + (at === cells.length - 1 ? after : '')
    );
  });
  // As in PostgreSQL, a point with no digits after it ends the text.
  const endsAtPoint = cells.includes('.') && !cells.includes('#') && (template.fraction === '' || !value.isFinite);
  return (endsAtPoint ? parts.slice(0, template.tokens.indexOf('.')) : parts).join('');
}

/** A float shows no more digits than it holds, and an exact tie goes to the even digit. */
function formatFloat(value: number, source: string, digits: number): string {
  const template = parseTemplate(source);
  if (!(Math.abs(value) < 1e21)) return formatNumber(Decimal.fromNumber(value), template);
  const scale = Math.min(template.fraction.length, Math.max(digits - Math.abs(value).toFixed(0).length, 0));
  const isTie = Math.abs((value * 2 ** scale) % 1) === 0.5;
  const rounded = isTie
    ? Decimal.of(roundHalfEven(value * 10 ** scale) + 0, scale)
    : Decimal.parse(value.toFixed(scale));
  let dropped = template.fraction.length - scale;
  const tokens = template.tokens
    .toReversed()
    .filter((token) => !isDigit(token) || dropped-- <= 0)
    .reverse();
  return formatNumber(rounded, { ...template, tokens, fraction: template.fraction.slice(0, scale) }, value < 0);
}

/** Each place of the template reads one character, after any space or sign, and keeps it if it is a digit. */
function parseNumber(input: string, { tokens, whole, fraction }: Template): Decimal {
  let at = 0;
  let digits = '';
  let sign = '';
  const accept = (wanted: RegExp): string => (wanted.test(input[at] ?? '') ? input[at++] : '');
  const decimals = (): number => (digits.includes('.') ? digits.length - digits.indexOf('.') - 1 : -1);
  const readPlace = (): void => {
    accept(/ /);
    if (digits === '') sign ||= accept(tokens.includes('PR') ? /[<+-]/ : /[+-]/);
    const character = input[at++] ?? '';
    if (
      /\d/.test(character) ? decimals() < fraction.length : character === '.' && decimals() < 0 && tokens.includes('.')
    ) {
      digits += character;
      if (tokens.includes('S')) sign ||= accept(/[+-]/);
    } else if (/[+-]/.test(character) && tokens.some((token) => SIGNS.includes(token))) sign ||= character;
  };
  for (const token of tokens) {
    if (isDigit(token) || token === '.') readPlace();
    else if (token[0] === '"') at += token.length - 1;
    else if (token === ',' && !tokens.includes('FM')) accept(/,/);
    else if (token === 'L') accept(/[^\d.,+-]/);
    else if (SIGNS.includes(token)) sign = accept(/[^\d.,]/).replace(/[^+-]/, '') || sign;
  }
  const value = Decimal.parse((sign === '-' || sign === '<' ? '-' : ' ') + digits);
  return fitPrecision(value, whole.length + value.scale, value.scale);
}

export const numberFormats: Library = {
  functions: [
    scalar('to_char', [numeric, text], text, (_, value: Decimal, source: string) =>
      formatNumber(value, parseTemplate(source)),
    ),
    ...[int4, int8].map((type) =>
      scalar('to_char', [type, text], text, (_, value: Int8, source: string) =>
        formatNumber(Decimal.fromInteger(value), parseTemplate(source)),
      ),
    ),
    scalar('to_char', [float4, text], text, (_, value: number, source: string) =>
      formatFloat(value, source, FLOAT4_DIGITS),
    ),
    scalar('to_char', [float8, text], text, (_, value: number, source: string) =>
      formatFloat(value, source, FLOAT8_DIGITS),
    ),
    scalar('to_number', [text, text], numeric, (_, input: string, source: string) =>
      source === '' ? null : parseNumber(input, parseTemplate(source)),
    ),
  ],
};
