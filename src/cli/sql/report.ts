// The node's errors and notices, for a person to read.

import type { DatabaseError } from 'pg';
import stringWidth from 'string-width';
import { printable } from '../terminal/table.ts';
import type { Statement } from './splitter.ts';

type Message = Partial<Pick<DatabaseError, 'severity' | 'code' | 'message' | 'position' | 'detail' | 'hint' | 'where'>>;

/** How much of a long line is shown on each side of the place. */
const CONTEXT_CHARACTERS = 60;

export function describeNotice({ severity, message, detail, hint, where }: Message): string {
  return labelled([[severity ?? 'NOTICE', message], ...remarks({ detail, hint, where })]);
}

/** `file` is where the statement came from, if anywhere. */
export function describeError(error: Message, statement: Statement, file: string | undefined): string {
  const place = error.position ? locate(statement, Number(error.position)) : undefined;
  const origin = file ? `${file}:${place ? `${place.line}:${place.column}` : statement.line}: ` : '';
  const head = labelled([[`${origin}${error.severity} ${error.code}`, error.message]]);
  return head + (place?.excerpt ?? '') + labelled(remarks(error));
}

function remarks({ detail, hint, where }: Message): [string, string | undefined][] {
  return Object.entries({ DETAIL: detail, HINT: hint, CONTEXT: where });
}

function labelled(parts: readonly [label: string, text: string | undefined][]): string {
  return parts
    .map(([label, text]) => (text ? `${label}: ${text.split('\n').map(printable).join('\n')}\n` : ''))
    .join('');
}

/** The node counts characters from 1, where a string counts UTF-16 units. */
function locate({ text, line, lead }: Statement, position: number): { line: number; column: number; excerpt: string } {
  const head = [...text].slice(0, position - 1).join('');
  const lines = (lead + head).split('\n');
  const before = [...lines[lines.length - 1]];
  const after = [...text.slice(head.length).split(/\r?\n/, 1)[0]];
  const shown = (characters: string[]): string => printable(characters.join('').replaceAll('\t', ' '));
  const number = line + lines.length - 1;
  const left = `LINE ${number}: ${before.length > CONTEXT_CHARACTERS ? '...' : ''}${shown(before.slice(-CONTEXT_CHARACTERS))}`;
  const right = `${shown(after.slice(0, CONTEXT_CHARACTERS))}${after.length > CONTEXT_CHARACTERS ? '...' : ''}`;
  return { line: number, column: before.length + 1, excerpt: `${left}${right}\n${' '.repeat(stringWidth(left))}^\n` };
}
