// CREATE DATABASE ... TEMPLATE, and REWIND, UNDROP and PURGE DATABASE. Each gives what to note of it.

import { isDeepStrictEqual } from 'node:util';
import { type Notice, SqlError, SqlState } from '../../base/errors.ts';
import type { LocaleOptions } from '../../base/locale-options.ts';
import { formatMoment } from '../../base/moments.ts';
import type { Task } from '../../base/task.ts';
import { SYSTEM_DATABASE_ALIAS } from '../../catalog/databases.ts';
import { duplicateDatabase, type NewDatabase, type Recovered, type Recovery } from '../../catalog/recovery.ts';
import type { StoredOptions } from '../../governor/options.ts';
import type { RecoveryStatement } from '../../sql/parse/recovery.ts';
import { localeOfDatabase } from '../../sql/schema/locales.ts';
import { UNIX_EPOCH_US } from '../../sql/types/datetime/timestamp.ts';
import { timestamptzType } from '../../sql/types/datetime/types.ts';
import type { FormatContext } from '../../sql/types/type.ts';
import type { Caller } from '../../tenant/caller.ts';
import { irrevocable } from './catalog-waits.ts';
import type { WrittenOptions } from './options.ts';

export interface RecoveryContext extends Caller {
  /** By which a time without a zone is read. */
  readonly format: FormatContext;
  notice(notice: Notice): void;
}

export interface Template {
  readonly database: string;
  readonly atMs: number | undefined;
  /** Whether the statement chooses a locale too. */
  readonly hasLocale: boolean;
}

const LOCALE_OPTIONS = ['locale_provider', 'lc_collate', 'lc_ctype', 'icu_locale', 'builtin_locale'];

function momentOf(text: string, { format }: RecoveryContext): number {
  return Math.floor((Number(timestamptzType.parse(text, format)) - UNIX_EPOCH_US) / 1000);
}

/** Removes the options that it reads. Undefined for a database that starts empty. */
export function takeTemplate(written: WrittenOptions, context: RecoveryContext): Template | undefined {
  const [database, time] = [written.get('template'), written.get('as_of')];
  written.delete('template');
  written.delete('as_of');
  if (database && !/^template[01]$/.test(database)) {
    const hasLocale = ['locale', ...LOCALE_OPTIONS].some((name) => written.get(name));
    return { database, atMs: typeof time === 'string' ? momentOf(time, context) : undefined, hasLocale };
  }
  if (typeof time !== 'string') return undefined;
  const hint = "Write CREATE DATABASE <name> TEMPLATE <database> as_of = '<time>'.";
  throw new SqlError(SqlState.invalidParameterValue, 'as_of needs a database to copy', { hint });
}

function localeIn(options: StoredOptions): LocaleOptions {
  return Object.fromEntries(Object.entries(options).filter(([name]) => LOCALE_OPTIONS.includes(name)));
}

function* ask(request: Recovery, { backend, cluster, notice }: RecoveryContext): Task<Recovered> {
  const recovered = yield* irrevocable(cluster.catalog.recover(backend.login.sessionId, request));
  if (recovered.warning) notice({ severity: 'WARNING', code: SqlState.warning, message: recovered.warning });
  return recovered;
}

/** The copy's indexes are in the order of the template's locale, so it can have no other. */
export function* branch(
  { database, atMs, hasLocale }: Template,
  { name, owner, options }: NewDatabase,
  context: RecoveryContext,
): Task<string> {
  const source = yield* irrevocable(context.cluster.catalog.database(database));
  if (!source && database !== SYSTEM_DATABASE_ALIAS)
    throw new SqlError(SqlState.invalidCatalogName, `template database "${database}" does not exist`);
  const locale = localeIn(source?.options ?? {});
  if (hasLocale && !isDeepStrictEqual(localeOfDatabase(options), localeOfDatabase(locale))) {
    const hint = 'Use the same locale as the template database, or use template0 as template.';
    const message = `the new locale is incompatible with that of the template database "${database}"`;
    throw new SqlError(SqlState.invalidParameterValue, message, { hint });
  }
  yield* ask({ kind: 'branch', database, atMs, name, owner, options: { ...options, ...locale } }, context);
  return `copied from ${database}${atMs === undefined ? '' : ` as of ${formatMoment(atMs)}`}`;
}

export function* runRecovery(
  statement: RecoveryStatement,
  context: RecoveryContext,
): Task<[reason: string, database: string, clause: string]> {
  const { database } = statement;
  if (statement.action === 'PURGE') {
    yield* ask({ kind: 'purge', database }, context);
    return ['database_purged', database, 'purged'];
  }
  if (statement.action === 'UNDROP') {
    if (statement.name === SYSTEM_DATABASE_ALIAS) throw duplicateDatabase(statement.name);
    const { name } = yield* ask({ kind: 'undrop', database, name: statement.name }, context);
    return ['database_undropped', name, `undropped from ${database}`];
  }
  if (database === context.backend.database.name) {
    const hint = 'Connect to another database, such as system.';
    throw new SqlError(SqlState.objectInUse, 'cannot rewind the currently open database', { hint });
  }
  const atMs = momentOf(statement.time, context);
  const { undoMs = 0 } = yield* ask({ kind: 'rewind', database, atMs }, context);
  const message = `rewound to ${formatMoment(atMs)}; to undo that, rewind to '${formatMoment(undoMs)}'`;
  context.notice({ severity: 'NOTICE', code: SqlState.successfulCompletion, message });
  return ['database_rewound', database, message];
}
