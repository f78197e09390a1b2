// has_table_privilege and its kin, for the session's own user. Rights go by database, so whoever is connected holds
// every one on its objects, and can only read the system's.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Oid } from '../schema/objects.ts';
import { Types } from '../types/registry/builtin.ts';
import { truncateName } from '../types/text.ts';
import type { ObjectKind } from '../types/type.ts';
import { quoted } from '../types/value-errors.ts';
import { inSession, type Routine, type SessionCallFrame, scalar } from './routine.ts';

const { bool, oid, text } = Types;
const READING = ['SELECT', 'USAGE'];
const COLUMN_RIGHTS = ['SELECT', 'INSERT', 'UPDATE', 'REFERENCES'];

const SUBJECTS: readonly (readonly [string, ObjectKind, readonly string[]])[] = [
  ['schema', 'regnamespace', ['USAGE', 'CREATE']],
  ['table', 'regclass', [...COLUMN_RIGHTS, 'DELETE', 'TRUNCATE', 'TRIGGER', 'MAINTAIN']],
  ['any_column', 'regclass', COLUMN_RIGHTS],
  ['sequence', 'regclass', ['USAGE', 'SELECT', 'UPDATE']],
];

function rightsIn(list: string, known: readonly string[]): string[] {
  return list.split(',', 2 * known.length).map((item) => {
    const right = item.trim().toUpperCase().replace(' WITH GRANT OPTION', '');
    if (known.includes(right)) return right;
    throw new SqlError(SqlState.invalidParameterValue, `unrecognized privilege type: ${quoted(item.trim())}`);
  });
}

export const privilegeFunctions: readonly Routine[] = SUBJECTS.flatMap(([subject, kind, known]) => {
  function holds({ catalog }: SessionCallFrame, id: Oid, list: string): boolean | null {
    const rights = rightsIn(list, known);
    if (catalog.nameOf(kind, id) === undefined) return null;
    return catalog.schema.objects.has(id) || rights.some((right) => READING.includes(right));
  }
  function holdsByName(context: SessionCallFrame, name: string, list: string): boolean | null {
    // A schema's name is taken as it is, where a table's is read as SQL.
    const written = kind === 'regnamespace' ? `"${truncateName(name).replaceAll('"', '""')}"` : name;
    return holds(context, context.catalog.oidOf(kind, written), list);
  }
  return [
    scalar(`has_${subject}_privilege`, [oid, text], bool, inSession(holds), { volatility: 'stable' }),
    scalar(`has_${subject}_privilege`, [text, text], bool, inSession(holdsByName), { volatility: 'stable' }),
  ];
});
