// Guesses at why a line of COPY could not be read. They are only ever advice: nothing is read differently.

import { SqlState, type SqlStateCode } from '../../base/errors.ts';
import type { CopyOptions } from './options.ts';

const DELIMITERS = new Map([
  [',', "','"],
  [';', "';'"],
  ['\t', "E'\\t'"],
  ['|', "'|'"],
]);

/** Of a line, as much as a guess needs. */
const SAMPLE_CHARACTERS = 4096;

export interface FailedLine {
  readonly text: string;
  readonly number: number;
  readonly fieldCount: number;
}

export function looksLikeHeader(line: string, columns: readonly string[], { delimiter }: CopyOptions): boolean {
  const simplify = (name: string): string => name.toLowerCase().replace(/["\s_]/g, '');
  const fields = line.slice(0, SAMPLE_CHARACTERS).split(delimiter).map(simplify);
  const names = new Set(columns.map(simplify));
  return fields.length === columns.length && fields.every((field) => names.has(field));
}

export const HEADER_HINT = 'The line looks like a header. The option HEADER skips the first line.';

export function hintFor(
  code: SqlStateCode,
  line: FailedLine,
  columns: readonly string[],
  options: CopyOptions,
): string | undefined {
  if (code === SqlState.characterNotInRepertoire) return 'The data is not in UTF-8. Save or convert it as UTF-8.';
  if (!code.startsWith('22')) return undefined;
  const sample = line.text.slice(0, SAMPLE_CHARACTERS);
  if (sample.trim() === '') return 'The line is empty. Remove it.';
  if (looksLikeHeader(sample, columns, options)) {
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
