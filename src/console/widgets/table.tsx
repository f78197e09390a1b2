import type { ComponentChildren, JSX } from 'preact';
import { objectsOf } from '../data/api.ts';
import type { Polled } from '../data/poll.ts';
import { PollMessages } from './messages.tsx';

export interface Column<Row> {
  readonly title: string;
  readonly look?: 'figure' | 'code' | 'prose';
  readonly cell: (row: Row) => ComponentChildren;
}

export type Fields = Record<string, unknown>;

export function text(title: string, name: string, look?: Column<Fields>['look']): Column<Fields> {
  return { title, look, cell: (row) => (row[name] === null ? '' : String(row[name])) };
}

export function figure(title: string, name: string, format: (value: unknown) => string): Column<Fields> {
  return { title, look: 'figure', cell: (row) => (row[name] === null ? '' : format(row[name])) };
}

interface TableProps<Row> {
  readonly title: string;
  readonly columns: readonly Column<Row>[];
  readonly rows: readonly Row[];
  /** Keeps a row's elements with it when the order changes, so that a click lands on what was pressed. */
  readonly keyOf?: (row: Row) => string;
  readonly empty: string;
}

export function Table<Row>({ title, columns, rows, keyOf, empty }: TableProps<Row>): JSX.Element {
  return (
    <div class="scroll">
      <table aria-label={title}>
        <thead>
          <tr>
            {columns.map(({ title, look }, at) => (
              <th key={at} class={look}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, rank) => (
            <tr key={keyOf?.(row) ?? rank}>
              {columns.map(({ cell, look }, at) => (
                <td key={at} class={look}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length === 0 && <p class="quiet empty">{empty}</p>}
    </div>
  );
}

/** A titled table of a repeated read. */
export function LiveTable(props: Omit<TableProps<Fields>, 'rows'> & { polled: Polled }): JSX.Element {
  const { answer, isStale } = props.polled;
  return (
    <section>
      <h2>{props.title}</h2>
      <PollMessages polled={props.polled} />
      <div class={isStale ? 'stale' : undefined}>
        {answer && <Table {...props} rows={objectsOf<Fields>(answer.results[0])} />}
      </div>
    </section>
  );
}
