// The options of COPY. The parser gives the old syntax and the new in one form.

import type { DefElem, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { dottedName, optionFlag, optionsOf, optionText } from '../../sql/bind/command-syntax.ts';
import { invalidParameter } from '../../sql/types/value-errors.ts';

export const END_MARKER = '\\.';

/** Names of columns, or all of them. */
export type ColumnChoice = readonly string[] | '*';

export interface CopyOptions {
  readonly isCsv: boolean;
  /** Each is one ASCII character. */
  readonly delimiter: string;
  readonly quote: string;
  readonly escape: string;
  readonly nullText: string;
  readonly defaultText: string | undefined;
  readonly header: boolean | 'match';
  readonly forceQuote: ColumnChoice;
  readonly forceNotNull: ColumnChoice;
  readonly forceNull: ColumnChoice;
}

type Direction = 'FROM' | 'TO';

const KNOWN = new Map<string, { readonly csvOnly?: boolean; readonly direction?: Direction }>([
  ['format', {}],
  ['delimiter', {}],
  ['null', {}],
  ['header', {}],
  ['encoding', {}],
  ['default', { direction: 'FROM' }],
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

export function readOptions(nodes: readonly Node[] | undefined, direction: Direction): CopyOptions {
  const given = optionsOf(nodes);
  const text = (name: string): string | undefined => requiredText(given.get(name));
  const format = text('format') ?? 'text';
  if (format === 'binary') throw unsupported('COPY in binary format');
  if (format !== 'text' && format !== 'csv') throw invalidParameter(`COPY format "${format}" not recognized`);
  const isCsv = format === 'csv';
  for (const name of given.keys()) checkApplies(name, isCsv, direction);
  optionFlag(given.get('freeze'));
  if ((text('on_error') ?? 'stop').toLowerCase() !== 'stop')
    throw unsupported(`COPY with ON_ERROR ${text('on_error')}`);
  if (!/^(utf[-_]?8|unicode)$/i.test(text('encoding') ?? 'utf8')) {
    throw unsupported(`the encoding "${text('encoding')}": convert the data to UTF8`);
  }
  const quote = text('quote') ?? '"';
  const options = {
    isCsv,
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
  return options;
}

function requiredText(option: DefElem | undefined): string | undefined {
  if (option && !option.arg) throw new SqlError(SqlState.syntaxError, `${option.defname} requires a parameter`);
  return option && optionText(option);
}

function checkApplies(name: string, isCsv: boolean, direction: Direction): void {
  const rule = KNOWN.get(name);
  if (name === 'log_verbosity' || name === 'reject_limit') throw unsupported(`the COPY option ${name.toUpperCase()}`);
  if (!rule) throw new SqlError(SqlState.syntaxError, `option "${name}" not recognized`);
  if (rule.csvOnly && !isCsv)
    throw new SqlError(SqlState.featureNotSupported, `COPY ${name.toUpperCase()} requires CSV mode`);
  if ((rule.direction ?? direction) === direction) return;
  throw invalidParameter(`COPY ${name.toUpperCase()} cannot be used with COPY ${direction}`);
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
  if (marker.includes(delimiter)) throw invalidParameter(`COPY delimiter character ${where}`);
  if (isCsv && marker.includes(quote)) throw invalidParameter(`CSV quote character ${where}`);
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
