// Guesses at why a line of COPY could not be read, or may have been misread. They are only advice.

import { SqlState, type SqlStateCode } from '../../base/errors.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import type { CopyOptions } from './options.ts';

export const DELIMITERS = new Map([
  [',', "','"],
  [';', "';'"],
  ['\t', "E'\\t'"],
  ['|', "'|'"],
]);

/** Of a line, as much as a guess needs. */
const SAMPLE_CHARACTERS = 4096;

export interface Doubt {
  readonly message: string;
  readonly hint: string;
}

export interface FailedLine {
  readonly text: string;
  readonly number: number;
  readonly fieldCount: number;
}

/** So that "First Name" in a header matches first_name. */
export function simplifyName(name: string): string {
  return name.toLowerCase().replace(/["\s_]/g, '');
}

/** For each field of a line that looks like a header, the column that it names. Otherwise undefined. */
function namedColumns(line: string, columns: readonly string[], { delimiter }: CopyOptions): number[] | undefined {
  const fields = line.slice(0, SAMPLE_CHARACTERS).split(delimiter);
  if (fields.length !== columns.length) return undefined;
  const places = new Map(columns.map((name, place) => [simplifyName(name), place]));
  const named = fields.map((field) => places.get(simplifyName(field)) ?? -1);
  return named.includes(-1) || places.size < columns.length ? undefined : named;
}

const HEADER_HINT = 'The line looks like a header. The option HEADER skips the first line.';

/** For a first line that was read without error, but perhaps not as its author meant. */
export function doubtAboutHeader(line: string, columns: readonly string[], options: CopyOptions): Doubt | undefined {
  const named = namedColumns(line, columns, options);
  if (!named) return undefined;
  if (!options.header)
    return { message: 'the first line names the columns, but was loaded as a row', hint: HEADER_HINT };
  if (named.every((column, place) => column === place)) return undefined;
  return {
    message: 'the header names the columns in another order than they are loaded in',
    hint: `Fields are matched to columns by place. List the columns as (${named.map((column) => quoteName(columns[column])).join(', ')}).`,
  };
}

export function doubtAboutEmptyFields(lineNumber: number): Doubt {
  const hint = 'A spreadsheet writes such lines for its empty rows. A WHERE clause can leave them out.';
  return { message: `line ${lineNumber} has only empty fields, and was loaded as a row`, hint };
}

export function hintFor(
  code: SqlStateCode,
  line: FailedLine,
  columns: readonly string[],
  options: CopyOptions,
): string | undefined {
  if (code === SqlState.characterNotInRepertoire) {
    const expected = options.converter?.name ?? 'UTF-8';
    return `The data is not in ${expected}. Name its encoding, as in (ENCODING 'WIN1252'), or save it as UTF-8.`;
  }
  if (!code.startsWith('22')) return undefined;
  const sample = line.text.slice(0, SAMPLE_CHARACTERS);
  if (sample.trim() === '') return 'The line is empty. Remove it.';
  if (namedColumns(sample, columns, options)) {
    return line.number === 1
      ? HEADER_HINT
      : 'The line looks like a header. Only one can be skipped, so remove the lines above it.';
  }
  if (line.fieldCount === columns.length) return undefined;
  const unquoted = sample.replace(/"[^"]*"/g, '');
  for (const [delimiter, literal] of DELIMITERS) {
    if (delimiter === options.delimiter || columns.length === 1 || unquoted.split(delimiter).length !== columns.length)
      continue;
    const format = options.isCsv ? '' : 'FORMAT csv, ';
    return `The fields seem to be separated by ${literal}. Try the options (${format}DELIMITER ${literal}).`;
  }
  return `The line has ${line.fieldCount} ${line.fieldCount === 1 ? 'field' : 'fields'}, where ${columns.length} are expected.`;
}
