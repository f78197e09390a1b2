// Finds how a CSV file that a person saved is laid out: its separator, its header, and the columns that this names.
// What the statement's own options say always stands.

import type { CopyStmt } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { spend, type Task } from '../../base/task.ts';
import { optionsOf } from '../../sql/bind/command-syntax.ts';
import type { CopyClient } from './client.ts';
import { DELIMITERS, simplifyName } from './hints.ts';
import { badFormat } from './line-reader.ts';
import type { CopyOptions } from './options.ts';

/** The header must start within these. */
const HEAD_BYTES = 64 * 1024;
const HEAD_LINES = 20;

export interface Layout {
  readonly options: CopyOptions;
  /** For each field, its place among the columns that could be loaded. */
  readonly places: readonly number[];
  /** What was read to find it. */
  readonly head?: Buffer;
}

export function* readLayout(
  statement: CopyStmt,
  columns: readonly string[],
  given: CopyOptions,
  client: CopyClient,
): Task<Layout> {
  const places = columns.map((_, place) => place);
  if (!client.sendsFiles || !given.isCsv) return { options: given, places };
  client.startCopyIn(columns.length);
  const head = yield* readHead(client);
  const text = given.converter?.decoder()(head) ?? head.toString();
  const lines = text.slice(0, HEAD_BYTES).split(/\r\n?|\n/, HEAD_LINES);
  spend(text.length >> 3);
  const stated = optionsOf(statement.options);
  const delimiters = stated.has('delimiter') ? [given.delimiter] : [...DELIMITERS.keys()];
  const options = { ...given, skipsEmptyLines: columns.length > 1 };
  const mayHaveHeader = stated.has('header') ? given.header === true : true;
  const header = mayHaveHeader ? findHeader(lines, delimiters, columns, given.quote) : undefined;
  if (header) {
    const { delimiter, titleLines } = header;
    refusePadding(fieldsOf(lines[titleLines], delimiter, given.quote));
    // A list of columns may be meant to rename the file's.
    return {
      options: { ...options, header: true, delimiter, titleLines },
      places: statement.attlist ? places : header.places,
      head,
    };
  }
  const first = lines.find((line) => line.trim() !== '' || columns.length === 1) ?? '';
  const delimiter =
    delimiters.find((each) => fieldsOf(first, each, given.quote).length === columns.length) ?? given.delimiter;
  if (mayHaveHeader && !statement.attlist) refuseStrangeHeader(lines, delimiters, columns, given.quote);
  return { options: { ...options, delimiter, titleLines: Math.max(0, lines.indexOf(first)) }, places, head };
}

function* readHead(client: CopyClient): Task<Buffer> {
  const pieces: Buffer[] = [];
  for (let bytes = 0; bytes < HEAD_BYTES; ) {
    const piece = yield* client.readCopyData();
    if (!piece) break;
    pieces.push(piece);
    bytes += piece.length;
  }
  return Buffer.concat(pieces);
}

function fieldsOf(line: string, delimiter: string, quote: string): string[] {
  const fields = [''];
  for (const [index, part] of line.split(quote).entries()) {
    const [rest, ...others] = index % 2 === 1 ? [part] : part.split(delimiter);
    fields[fields.length - 1] += rest;
    for (const other of others) fields.push(other);
  }
  return fields;
}

/** -1 for a field that names no column. */
function placesOf(fields: readonly string[], columns: readonly string[]): number[] {
  const known = new Map(
    [simplifyName, String].flatMap((spell) => columns.map((name, place) => [spell(name), place] as const)),
  );
  return fields.map((field) => known.get(field) ?? known.get(simplifyName(field)) ?? -1);
}

function findHeader(
  lines: readonly string[],
  delimiters: readonly string[],
  columns: readonly string[],
  quote: string,
): { titleLines: number; delimiter: string; places: number[] } | undefined {
  for (const [titleLines, line] of lines.entries()) {
    for (const delimiter of delimiters) {
      const places = placesOf(fieldsOf(line, delimiter, quote), columns);
      // One word that names a column could as well be a title, or a value.
      const isTelling =
        places.length > 1 ||
        (titleLines === 0 &&
          !lines.some((other) => delimiters.some((each) => fieldsOf(other, each, quote).length > 1)));
      if (!isTelling || places.includes(-1) || new Set(places).size < places.length) continue;
      // A line above that has a value for every field is a row, and so the names below it are only values.
      const isRow = (above: string): boolean =>
        fieldsOf(above, delimiter, quote).filter(Boolean).length >= places.length;
      return lines.slice(0, titleLines).some(isRow) ? undefined : { titleLines, delimiter, places };
    }
  }
  return undefined;
}

/** A space in CSV is part of its value, so every text would be stored with one in front. */
function refusePadding([, ...others]: readonly string[]): void {
  if (others.length === 0 || !others.every((field) => field.startsWith(' '))) return;
  throw badFormat(
    'the file has a space after each separator',
    'Save it without them, or they would become part of the values.',
  );
}

/** Loading by place under a header that names other columns would put values where they do not belong. */
function refuseStrangeHeader(
  [line = '']: readonly string[],
  delimiters: readonly string[],
  columns: readonly string[],
  quote: string,
): void {
  for (const delimiter of delimiters) {
    const fields = fieldsOf(line, delimiter, quote);
    const places = placesOf(fields, columns);
    const odd = places.findIndex((place, index) => place < 0 || places.indexOf(place) < index);
    if (odd < 0 || 2 * places.filter((place) => place >= 0).length <= places.length) continue;
    if (odd === fields.length - 1 && fields[odd] === '')
      throw badFormat('the header ends with a separator', 'Remove the empty last column.');
    const problem = places[odd] < 0 ? 'is not a column that can be loaded' : 'names a column for the second time';
    throw new SqlError(
      SqlState.undefinedColumn,
      `field ${odd + 1} of the header, "${fields[odd].slice(0, 100)}", ${problem}`,
      {
        hint: 'Change the header, or set header=true and list in "columns" the column that each field is for.',
      },
    );
  }
}
