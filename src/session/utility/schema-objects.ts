// CREATE SCHEMA with the statements that fill it.

import type { CreateSchemaStmt, Node, RangeVar } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import type { Result } from '../protocol/result.ts';
import type { SessionState } from '../state/state.ts';

/** The statements in the order in which they run, each with the field that names what it makes or is on. */
const NAMING_FIELDS = new Map([
  ['CreateSeqStmt', 'sequence'],
  ['CreateStmt', 'relation'],
  ['ViewStmt', 'view'],
  ['IndexStmt', 'relation'],
  ['CreateTrigStmt', 'relation'],
  ['GrantStmt', undefined],
]);

function placedIn(schemaname: string, body: Record<string, RangeVar>, field: string | undefined): object {
  if (!field) return body;
  const range = body[field];
  if ((range.schemaname ?? schemaname) === schemaname) return { ...body, [field]: { ...range, schemaname } };
  const message = `CREATE specifies a schema (${range.schemaname}) different from the one being created (${schemaname})`;
  throw new SqlError(SqlState.invalidSchemaDefinition, message);
}

export function* createSchemaWithObjects(
  session: SessionState,
  { schemaElts = [], ...statement }: CreateSchemaStmt,
  run: (command: Node) => Task<Result>,
): Task<Result> {
  const { authrole } = statement;
  const { currentUser, sessionUser } = session.settings.effective;
  const owner = authrole?.rolename ?? (authrole?.roletype === 'ROLESPEC_SESSION_USER' ? sessionUser : currentUser).name;
  const schemaname = statement.schemaname ?? owner;
  const commands = [...NAMING_FIELDS].flatMap(([tag, field]) =>
    schemaElts.flatMap((node) =>
      tag in node
        ? ({ [tag]: placedIn(schemaname, Object.values(node)[0] as Record<string, RangeVar>, field) } as Node)
        : [],
    ),
  );
  const result = yield* run({ CreateSchemaStmt: statement });
  const path = [schemaname, ...session.settings.effective.searchPath].map(quoteName).join(', ');
  const restore = session.settings.push([
    ['search_path', path],
    ...(owner === currentUser.name ? [] : [['role', owner] as const]),
  ]);
  try {
    for (const command of commands) yield* run(command);
  } finally {
    restore();
  }
  return result;
}
