// REWIND DATABASE, UNDROP DATABASE and PURGE DATABASE.

import { SqlError, SqlState } from '../../base/errors.ts';

export type RecoveryStatement = { readonly database: string } & (
  | { readonly action: 'REWIND'; readonly time: string }
  | { readonly action: 'UNDROP'; readonly name?: string }
  | { readonly action: 'PURGE' }
);

const NAME = `( ?"(?:[^"]|"")+"| ?'[0-9a-f-]{36}'| [^ "']+)`;
const FORMS = {
  REWIND: [
    new RegExp(`^rewind database${NAME} ?\\bto ?(?:timestamptz ?)?'([^']*)'$`, 'i'),
    "REWIND DATABASE <name> TO '<time>'",
  ],
  UNDROP: [new RegExp(`^undrop database${NAME}(?: ?\\bas${NAME})?$`, 'i'), 'UNDROP DATABASE <name> [AS <new name>]'],
  PURGE: [new RegExp(`^purge database${NAME}$`, 'i'), 'PURGE DATABASE <name>'],
} as const;
const LONGEST_NAME_BYTES = 63;

function nameOf(written: string): string {
  const text = written.trim();
  const name = /^["']/.test(text)
    ? text.slice(1, -1).replaceAll('""', '"')
    : text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  if (Buffer.byteLength(name) <= LONGEST_NAME_BYTES) return name;
  throw new SqlError(SqlState.invalidName, `the name of a database has at most ${LONGEST_NAME_BYTES} bytes`);
}

/** `plain` has no comments, and single spaces. Undefined if it starts with none of the three words. */
export function parseRecovery(plain: string): RecoveryStatement | undefined {
  const action = /^(rewind|undrop|purge)\b/i.exec(plain)?.[1].toUpperCase() as keyof typeof FORMS | undefined;
  if (!action) return undefined;
  const [pattern, form] = FORMS[action];
  const [, first, second] = pattern.exec(plain) ?? [];
  if (!first)
    throw new SqlError(SqlState.syntaxError, `syntax error in ${action} DATABASE`, { hint: `Write ${form}.` });
  const database = nameOf(first);
  if (action === 'REWIND') return { action, database, time: second };
  return action === 'UNDROP' ? { action, database, name: second && nameOf(second) } : { action, database };
}
