// The options of COPY. The parser gives the old syntax and the new in one form.

import type { DefElem, Node } from '@pgsql/types';
import { SqlError, SqlState, type SqlStateCode } from '../../base/errors.ts';
import { dottedName, optionFlag, optionsOf, optionText } from '../../sql/bind/command-syntax.ts';
import { type Converter, converterOf, type Encoding, findEncoding } from '../../sql/types/encodings.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { NEUTRAL_FORMAT } from '../../sql/types/type.ts';
import { invalidParameter } from '../../sql/types/value-errors.ts';

export const END_MARKER = '\\.';

/** Names of columns, or all of them. */
export type ColumnChoice = readonly string[] | '*';

export interface CopyOptions {
  readonly isCsv: boolean;
  readonly isBinary: boolean;
  /** Absent for UTF-8. */
  readonly converter: Converter | undefined;
  /** How many rows may be skipped for a value that their column's type refuses. */
  readonly rejectLimit: number;
  readonly verbosity: 'silent' | 'default' | 'verbose';
  /** Each is one ASCII character. */
  readonly delimiter: string;
  readonly quote: string;
  readonly escape: string;
  readonly nullText: string;
  readonly defaultText: string | undefined;
  readonly header: boolean | 'match';
  /** These two are set only for a file that a person saved: how many lines lie above its header, and whether rows with no value are left out. */
  readonly titleLines?: number;
  readonly skipsEmptyLines?: boolean;
  readonly forceQuote: ColumnChoice;
  readonly forceNotNull: ColumnChoice;
  readonly forceNull: ColumnChoice;
}

type Direction = 'FROM' | 'TO';

const KNOWN = new Map<string, { readonly csvOnly?: boolean; readonly direction?: Direction }>([
  ...['format', 'delimiter', 'null', 'default', 'header', 'encoding', 'log_verbosity', 'reject_limit'].map(
    (name) => [name, {}] as const,
  ),
  // Rows here never need freezing.
  ['freeze', { direction: 'FROM' }],
  ['on_error', { direction: 'FROM' }],
  ['quote', { csvOnly: true }],
  ['escape', { csvOnly: true }],
  ['force_quote', { csvOnly: true, direction: 'TO' }],
  ['force_not_null', { csvOnly: true, direction: 'FROM' }],
  ['force_null', { csvOnly: true, direction: 'FROM' }],
]);

const LONGEST_MARKER = 1000;

export function readOptions(
  nodes: readonly Node[] | undefined,
  direction: Direction,
  clientEncoding: string,
): CopyOptions {
  const given = optionsOf(nodes);
  const text = (name: string): string | undefined => requiredText(given.get(name));
  const format = text('format') ?? 'text';
  if (!['text', 'csv', 'binary'].includes(format)) throw invalidParameter(`COPY format "${format}" not recognized`);
  const isCsv = format === 'csv';
  const isBinary = format === 'binary';
  if (isBinary) checkBinary(given, direction);
  for (const name of given.keys()) checkApplies(name, isCsv, direction);
  optionFlag(given.get('freeze'));
  const named = findEncoding(text('encoding') ?? clientEncoding);
  if (!named) throw invalidParameter('argument to option "encoding" must be a valid encoding name');
  // As in PostgreSQL, binary values hold text in the client's encoding whatever the option says.
  const encoding = isBinary ? (findEncoding(clientEncoding) as Encoding) : named;
  const quote = text('quote') ?? '"';
  const options = {
    isCsv,
    isBinary,
    converter: converterOf(encoding),
    rejectLimit: readRejectLimit(given, isBinary),
    verbosity: readWord(given.get('log_verbosity'), ['default', 'silent', 'verbose']),
    delimiter: text('delimiter') ?? (isCsv ? ',' : '\t'),
    quote,
    escape: text('escape') ?? quote,
    nullText: text('null') ?? (isCsv ? '' : '\\N'),
    defaultText: text('default'),
    header: readHeader(given.get('header'), direction),
    forceQuote: readChoice(given.get('force_quote')),
    forceNotNull: readChoice(given.get('force_not_null')),
    forceNull: readChoice(given.get('force_null')),
  };
  checkCharacters(options);
  checkMarker(options, 'null', options.nullText);
  if (options.defaultText !== undefined) checkMarker(options, 'default', options.defaultText);
  if (options.defaultText !== undefined && direction === 'TO') {
    throw new SqlError(SqlState.featureNotSupported, 'COPY DEFAULT cannot be used with COPY TO');
  }
  return options;
}

function requiredText(option: DefElem | undefined): string | undefined {
  if (option && !option.arg) throw new SqlError(SqlState.syntaxError, `${option.defname} requires a parameter`);
  return option && optionText(option);
}

/** The first word is the default. */
function readWord<const Word extends string>(option: DefElem | undefined, words: readonly Word[]): Word {
  const text = requiredText(option) ?? words[0];
  const word = words.find((known) => known === text.toLowerCase());
  if (word) return word;
  const message = `COPY ${option?.defname?.toUpperCase()} "${text}" not recognized`;
  throw new SqlError(SqlState.invalidParameterValue, message, { location: option?.location });
}

function readRejectLimit(given: ReadonlyMap<string, DefElem>, isBinary: boolean): number {
  const ignores = readWord(given.get('on_error'), ['stop', 'ignore']) === 'ignore';
  if (ignores && isBinary) throw new SqlError(SqlState.syntaxError, 'only ON_ERROR STOP is allowed in BINARY mode');
  const text = requiredText(given.get('reject_limit'));
  if (text === undefined) return ignores ? Number.POSITIVE_INFINITY : 0;
  const limit = Number(Types.int8.parse(text, NEUTRAL_FORMAT));
  if (limit <= 0) throw invalidParameter(`REJECT_LIMIT (${limit}) must be greater than zero`);
  if (!ignores) throw invalidParameter('COPY REJECT_LIMIT requires ON_ERROR to be set to IGNORE');
  return limit;
}

function checkBinary(given: ReadonlyMap<string, DefElem>, direction: Direction): void {
  const refusal = (code: SqlStateCode, name: string): SqlError =>
    new SqlError(code, `cannot specify ${name.toUpperCase()} in BINARY mode`);
  const textual = ['delimiter', 'null', 'default'].find((name) => given.has(name));
  if (textual) throw refusal(SqlState.syntaxError, textual);
  if (readHeader(given.get('header'), direction)) throw refusal(SqlState.featureNotSupported, 'header');
}

function checkApplies(name: string, isCsv: boolean, direction: Direction): void {
  const rule = KNOWN.get(name);
  if (!rule) throw new SqlError(SqlState.syntaxError, `option "${name}" not recognized`);
  if (rule.csvOnly && !isCsv)
    throw new SqlError(SqlState.featureNotSupported, `COPY ${name.toUpperCase()} requires CSV mode`);
  if ((rule.direction ?? direction) === direction) return;
  const code = name === 'force_quote' ? SqlState.featureNotSupported : SqlState.invalidParameterValue;
  throw new SqlError(code, `COPY ${name.toUpperCase()} cannot be used with COPY ${direction}`);
}

function readHeader(option: DefElem | undefined, direction: Direction): CopyOptions['header'] {
  if (!option || optionText(option)?.toLowerCase() !== 'match') return optionFlag(option);
  if (direction === 'FROM') return 'match';
  throw new SqlError(SqlState.featureNotSupported, 'cannot use "match" with HEADER in COPY TO');
}

function readChoice(option: DefElem | undefined): ColumnChoice {
  if (!option) return [];
  if (option.arg && 'A_Star' in option.arg) return '*';
  if (option.arg && 'List' in option.arg) return dottedName(option.arg);
  throw invalidParameter(`argument to option "${option.defname}" must be a list of column names`);
}

function checkCharacters(options: CopyOptions): void {
  for (const name of ['delimiter', 'quote', 'escape'] as const) {
    if (Buffer.byteLength(options[name]) === 1) continue;
    throw new SqlError(SqlState.featureNotSupported, `COPY ${name} must be a single one-byte character`);
  }
  const { isCsv, delimiter, quote } = options;
  if (/[\r\n]/.test(delimiter)) throw invalidParameter('COPY delimiter cannot be newline or carriage return');
  if (!isCsv && /[\\.a-z0-9]/.test(delimiter)) throw invalidParameter(`COPY delimiter cannot be "${delimiter}"`);
  if (isCsv && delimiter === quote) throw invalidParameter('COPY delimiter and quote must be different');
  if (options.nullText === options.defaultText) {
    throw new SqlError(SqlState.featureNotSupported, 'NULL specification and DEFAULT specification cannot be the same');
  }
}

function checkMarker({ isCsv, delimiter, quote }: CopyOptions, name: string, marker: string): void {
  const where = `must not appear in the ${name.toUpperCase()} specification`;
  if (marker.length > LONGEST_MARKER)
    throw invalidParameter(`COPY ${name} representation is longer than ${LONGEST_MARKER} characters`);
  if (/[\r\n]/.test(marker))
    throw invalidParameter(`COPY ${name} representation cannot use newline or carriage return`);
  const code = name === 'default' ? SqlState.featureNotSupported : SqlState.invalidParameterValue;
  if (marker.includes(delimiter)) throw new SqlError(code, `COPY delimiter character ${where}`);
  if (isCsv && marker.includes(quote)) throw new SqlError(code, `CSV quote character ${where}`);
}

/** For each copied column, whether the option chose it. */
export function chosenAmong(choice: ColumnChoice, columns: readonly string[], option: string): boolean[] {
  const chosen = new Set(choice === '*' ? columns : choice);
  const copied = new Set(columns);
  for (const name of chosen) {
    if (!copied.has(name))
      throw new SqlError(SqlState.invalidColumnReference, `${option} column "${name}" not referenced by COPY`);
  }
  return columns.map((name) => chosen.has(name));
}
