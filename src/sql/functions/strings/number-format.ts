// to_char and to_number for numbers, in the C locale.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { chargeSteps } from '../../../base/task.ts';
import { FLOAT4_DIGITS, FLOAT8_DIGITS, roundHalfEven } from '../../types/float.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { fitPrecision } from '../../types/numeric/numeric.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Int8 } from '../../types/type.ts';
import { type Library, scalar } from '../routine.ts';
import { fromRoman, ordinalSuffix, ROMAN_WIDTH, toRoman, toScientific } from './number-notations.ts';

const { text, int4, int8, float4, float8, numeric } = Types;

const TOKEN =
  /"((?:[^"\\]|\\.)*)"?|\\(")|(FM|MI|PL|PR|SG|TH|RN|EEEE|fm|mi|pl|pr|sg|th|rn|eeee|[09.,BCDGLSVbcdglsv])|(.)/gsu;
const SYNONYMS: Record<string, string> = { D: '.', G: ',' };
/** Their case is that of what they print. */
const CASED = ['th', 'rn'];
/** The keywords that put a sign at their own place. */
const SIGNS = ['MI', 'PL', 'SG'];
const STEPS_PER_TOKEN = 200;
/** The digits that PostgreSQL gives the power of ten by which V divides. */
const QUOTIENT_DIGITS = 16;

/** A keyword, in upper case unless it is one of CASED, or text to copy, which follows a double quote. */
type Token = string;

interface Template {
  readonly tokens: readonly Token[];
  /** The 9s and 0s before and after the point. */
  readonly whole: string;
  readonly fraction: string;
  /** How many of the whole digits follow V, each of which multiplies the value by ten. */
  readonly shift: number;
}

function isDigit(token: Token): boolean {
  return token === '9' || token === '0';
}

function checkTokens(tokens: readonly Token[]): void {
  const count = (...wanted: Token[]): number => tokens.filter((token) => wanted.includes(token)).length;
  const refuse = (message: string): never => {
    throw new SqlError(SqlState.syntaxError, message);
  };
  if (count('.') > 1) refuse('multiple decimal points');
  if (count('V') > 0 && count('.') > 0) refuse('cannot use "V" and decimal point together');
  if (count('RN', 'rn') > 1) refuse('cannot use "RN" twice');
  if (count('RN', 'rn') > 0 && count('.', '0', 'B', 'S', 'PR', 'V', ...SIGNS) > 0)
    refuse('"RN" is incompatible with other formats');
  if (count('EEEE') > 0 && tokens.findLastIndex((token) => token[0] !== '"') > tokens.indexOf('EEEE'))
    refuse('"EEEE" must be the last pattern used');
  if (count('EEEE') > 0 && count('FM', 'B', 'S', 'PR', 'V', 'RN', 'rn', ...SIGNS) > 0)
    refuse('"EEEE" is incompatible with other formats');
  if (count('S') > 1) refuse('cannot use "S" twice');
  if (count('S', 'PR') > 0 && count('S', 'PR', ...SIGNS) > 1) {
    refuse(`cannot use "${count('PR') > 0 ? 'PR" and "S"/"PL"/"MI"/"SG' : 'S" and "PL"/"MI"/"SG"/"PR'}" together`);
  }
  if (count('PR') > 0 && tokens.findLastIndex(isDigit) > tokens.indexOf('PR')) refuse('"9" must be ahead of "PR"');
}

function parseTemplate(source: string): Template {
  chargeSteps(source.length * (STEPS_PER_TOKEN + source.length));
  const tokens = [...source.matchAll(TOKEN)].map(([, inQuotes, quote, keyword, other]) => {
    if (CASED.includes(keyword)) return keyword;
    if (keyword) return SYNONYMS[keyword.toUpperCase()] ?? keyword.toUpperCase();
    return `"${inQuotes?.replace(/\\(.)/gs, '$1') ?? quote ?? other}`;
  });
  checkTokens(tokens);
  const [whole, fraction = ''] = tokens
    .filter((token) => isDigit(token) || token === '.')
    .join('')
    .split('.');
  const shift = tokens.includes('V') ? tokens.slice(tokens.indexOf('V')).filter(isDigit).length : 0;
  return { tokens, whole, fraction, shift };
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

function isRoman(token: Token): boolean {
  return token === 'RN' || token === 'rn';
}

/** Undefined unless the template asks for Roman or scientific notation. */
function formatNotation(value: Decimal | number, { tokens, whole, fraction }: Template): string | undefined {
  if (tokens.includes('EEEE')) {
    if (typeof value === 'number' ? Number.isFinite(value) : value.isFinite)
      return toScientific(value, fraction.length);
    return ` ${'#'.repeat(whole.length)}.${'#'.repeat(fraction.length + 4)}`;
  }
  if (!tokens.some(isRoman)) return undefined;
  const numeral = toRoman(typeof value === 'number' ? roundHalfEven(value) : value.round(0).toNumber());
  const padded = tokens.includes('FM') ? numeral : numeral.padStart(ROMAN_WIDTH);
  const texts: Record<Token, string> = { RN: padded, rn: padded.toLowerCase() };
  return tokens.map((token) => (token[0] === '"' ? token.slice(1) : (texts[token] ?? ''))).join('');
}

function formatExact(value: Decimal, source: string): string {
  const template = parseTemplate(source);
  const factor = Decimal.parse(`1e${template.shift}`);
  return formatNotation(value, template) ?? formatNumber(value.multiply(factor), template);
}

function formatNumber(value: Decimal, template: Template, keepsMinus = false): string {
  const rounded = value.round(template.fraction.length);
  const isNegative = keepsMinus || rounded.sign < 0;
  const blank = template.tokens.includes('FM') ? '' : ' ';
  const cells = cellsOf(rounded, template);
  const first = cells.findIndex((cell) => cell !== '');
  const [before, after] = signsOf(isNegative, template, blank);
  const hasSuffix = !isNegative && !cells.includes('#') && !cells.includes('.');
  const suffix = hasSuffix ? ordinalSuffix(rounded.toString()) : '';
  const symbols: Record<Token, string> = {
    th: suffix,
    TH: suffix.toUpperCase(),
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
function formatFloat(given: number, source: string, digits: number): string {
  const template = parseTemplate(source);
  const notation = formatNotation(given, template);
  if (notation !== undefined) return notation;
  const value = given * Number(`1e${template.shift}`);
  if (Number.isFinite(value) && Math.abs(value) >= 1e21) return formatNumber(Decimal.fromNumber(value), template);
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
function parseNumber(input: string, { tokens, whole, fraction, shift }: Template): Decimal {
  if (tokens.includes('EEEE')) throw new SqlError(SqlState.featureNotSupported, '"EEEE" not supported for input');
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
    if (isRoman(token) && at < input.length) return Decimal.fromInteger(fromRoman(input.slice(at)));
    if (isDigit(token) || token === '.') readPlace();
    else if (token === 'TH' || token === 'th') accept(/[^\d.,+-]/) && accept(/[^\d.,+-]/);
    else if (token[0] === '"') at += token.length - 1;
    else if (token === ',' && !tokens.includes('FM')) accept(/,/);
    else if (token === 'L') accept(/[^\d.,+-]/);
    else if (SIGNS.includes(token)) sign = accept(/[^\d.,]/).replace(/[^+-]/, '') || sign;
  }
  const value = Decimal.parse((sign === '-' || sign === '<' ? '-' : ' ') + digits);
  const fitted = fitPrecision(value, whole.length + value.scale, value.scale);
  return shift > 0 ? fitted.multiply(Decimal.parse(`1e-${shift}`)).round(shift + QUOTIENT_DIGITS) : fitted;
}

export const numberFormats: Library = {
  functions: [
    scalar('to_char', [numeric, text], text, (_, value: Decimal, source: string) => formatExact(value, source)),
    ...[int4, int8].map((type) =>
      scalar('to_char', [type, text], text, (_, value: Int8, source: string) =>
        formatExact(Decimal.fromInteger(value), source),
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
