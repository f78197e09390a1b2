// What a scenario finds, and how it is shown.

import { availableParallelism, cpus } from 'node:os';

/** Null is a figure that could not be measured. */
export type Figure = string | number | null;
export type Figures = Record<string, Figure>;

export interface Report {
  readonly rows: readonly Figures[];
  readonly summary?: Figures;
}

/** Goes to standard error, so that standard output holds only the result. */
export function progress(line: string): void {
  process.stderr.write(`${line}\n`);
}

export function ratio(dividend: number | null, divisor: number | null): number | null {
  return dividend === null || !divisor ? null : dividend / divisor;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export function formatJson(scenario: string, settings: object, report: Report): string {
  const machine = { node: process.version, cores: availableParallelism(), cpu: cpus()[0]?.model };
  return `${JSON.stringify({ scenario, settings, machine, ...report }, undefined, 2)}\n`;
}

export function formatTable({ rows, summary = {} }: Report): string {
  const columns = Object.keys(rows[0]).map((name) => {
    const cells = [name, ...rows.map((row) => formatFigure(row[name]))];
    const width = Math.max(...cells.map((cell) => cell.length));
    return cells.map((cell) => (typeof rows[0][name] === 'string' ? cell.padEnd(width) : cell.padStart(width)));
  });
  const lines = columns[0].map((_, line) => columns.map((cells) => cells[line]).join('  '));
  const totals = Object.entries(summary).map(([name, figure]) => `${name}: ${formatFigure(figure)}`);
  return `${[...lines, ...(totals.length > 0 ? ['', ...totals] : [])].join('\n')}\n`;
}

function formatFigure(figure: Figure): string {
  if (typeof figure !== 'number') return figure ?? '-';
  return Number.isInteger(figure) || Math.abs(figure) >= 100 ? figure.toFixed(0) : figure.toPrecision(3);
}
