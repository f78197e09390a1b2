// Rows as a table, CSV or JSON. Each format holds a bounded number of rows, however many there are.

import type { FieldDef } from 'pg';
import { counted } from '../terminal/progress.ts';
import { Columns, printable } from '../terminal/table.ts';

export type Format = 'table' | 'csv' | 'json';
export type TextRow = readonly (string | null)[];

/** Gives the text of one result, a batch of rows at a time. `rows` is called at least once. */
export interface Layout {
  rows(rows: readonly TextRow[]): string;
  end(): string;
}

const [BOOL, INT8, INT2, INT4, JSON_TEXT, FLOAT4, FLOAT8, NUMERIC, JSONB] = [16, 20, 21, 23, 114, 700, 701, 1700, 3802];
/** A double holds these exactly. As over HTTP, int8 and numeric stay strings. */
const JSON_NUMBERS = [INT2, INT4, FLOAT4, FLOAT8];

/** A value with several lines takes as many in the table. */
function linesOf(row: TextRow): string[][] {
  const cells = row.map((value) => (value ?? 'NULL').split('\n').map(printable));
  const height = Math.max(0, ...cells.map((lines) => lines.length));
  return Array.from({ length: height }, (_, at) => cells.map((lines) => lines[at] ?? ''));
}

function table(fields: readonly FieldDef[]): Layout {
  const columns = new Columns(fields.map(({ dataTypeID }) => [...JSON_NUMBERS, INT8, NUMERIC].includes(dataTypeID)));
  const names = fields.map(({ name }) => printable(name));
  const draw = (cells: readonly string[]): string => `${` ${columns.line(cells, ' | ')}`.trimEnd()}\n`;
  let count = 0;
  return {
    rows(rows) {
      const lines = rows.flatMap(linesOf);
      for (const cells of [names, ...lines]) columns.fit(cells);
      const head = count > 0 ? '' : `${draw(names)}${columns.widths.map((width) => '-'.repeat(width + 2)).join('+')}\n`;
      count += rows.length;
      return head + lines.map(draw).join('');
    },
    end: () => `(${counted(count, 'row')})\n`,
  };
}

/** As COPY reads it: NULL is nothing, and the empty string is quoted. */
function csv(fields: readonly FieldDef[]): Layout {
  const field = (value: string | null): string =>
    value !== null && /^$|^\\\.$|[",\r\n]/.test(value) ? `"${value.replaceAll('"', '""')}"` : (value ?? '');
  let head: TextRow[] = [fields.map(({ name }) => name)];
  return {
    rows(rows) {
      const lines = [...head, ...rows].map((row) => `${row.map(field).join(',')}\n`);
      head = [];
      return lines.join('');
    },
    end: () => '',
  };
}

function jsonOf(value: string | null, type: number): string {
  if (value === null) return 'null';
  if (type === BOOL) return String(value === 't');
  const isBare = type === JSON_TEXT || type === JSONB || (JSON_NUMBERS.includes(type) && Number.isFinite(+value));
  return isBare ? value : JSON.stringify(value);
}

function json(fields: readonly FieldDef[]): Layout {
  // A reader would keep only one of two equal keys.
  const taken = new Set<string>();
  const keys = fields.map(({ name }) => {
    let key = name;
    for (let number = 2; taken.has(key); number++) key = `${name}_${number}`;
    taken.add(key);
    return JSON.stringify(key);
  });
  const objectOf = (row: TextRow): string =>
    `{${row.map((value, at) => `${keys[at]}: ${jsonOf(value, fields[at].dataTypeID)}`).join(', ')}}`;
  let count = 0;
  return {
    rows: (rows) => rows.map((row) => `${count++ === 0 ? '[' : ','}\n  ${objectOf(row)}`).join(''),
    end: () => (count === 0 ? '[]\n' : '\n]\n'),
  };
}

export const LAYOUTS: Record<Format, (fields: readonly FieldDef[]) => Layout> = { table, csv, json };
