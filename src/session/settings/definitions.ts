// Every setting that a session has, apart from the custom ones, whose names have a dot.

import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { BUILTIN_SEARCH_OBJECTS } from '../../sql/schema/text-search.ts';
import { ZONE_DATA_VERSION } from '../../sql/types/datetime/zones.ts';
import { type Definition, fact, pinned, setting } from './definition.ts';
import { INERT_DEFINITIONS } from './inert.ts';
import * as value from './values.ts';

const { anyText, boolean, duration, oneOf, only } = value;
const count = value.integer(0);
const isolation = oneOf('serializable', 'repeatable read', 'read committed', 'read uncommitted');
const messageLevel = oneOf(...[5, 4, 3, 2, 1].map((level) => `debug${level}`), 'log', 'notice', 'warning', 'error');
const intervalStyle = oneOf('postgres', 'postgres_verbose', 'sql_standard', 'iso_8601');
const commitLevel = oneOf('local', 'remote_write', 'remote_apply', 'on', 'off');
const accessMethod = oneOf('heap', 'disk', 'memory');

/** Any other name may be a tenant's own, which is looked up when it is used. */
const searchConfiguration: value.ValueReader = (text) =>
  BUILTIN_SEARCH_OBJECTS.some(({ name }) => name === text.toLowerCase()) ? `pg_catalog.${text.toLowerCase()}` : text;

const REPORTED_DEFINITIONS = [
  setting('application_name', '', value.shortText, 'Names the application in sys views.'),
  setting('client_encoding', 'UTF8', value.encoding, 'The encoding of the text that the client sends and receives.'),
  setting('DateStyle', 'ISO', value.dateStyle, 'How dates are written, and the order of their fields in input.'),
  setting('default_transaction_read_only', 'off', boolean, 'Whether new transactions are read-only.'),
  fact('in_hot_standby', 'off', boolean, 'Whether the session is on a copy that takes no writes.'),
  fact('integer_datetimes', 'on', boolean, 'Whether binary times are integers.'),
  setting('IntervalStyle', 'postgres', intervalStyle, 'How intervals are written.'),
  fact('is_superuser', 'off', boolean, 'Whether the user is an administrator.'),
  pinned('scram_iterations', '4096', anyText, 'Rounds of hashing in a stored password.'),
  setting('search_path', '"$user", public', value.nameList, 'The schemas in which unqualified names are looked up.'),
  fact('server_encoding', 'UTF8', anyText, 'The encoding of stored text.'),
  fact('server_version', '18.0', anyText, 'The version of PostgreSQL whose behaviour Stint follows.'),
  setting('session_authorization', '', only(anyText), 'The user of the session.'),
  pinned('standard_conforming_strings', 'on', boolean, 'Whether a backslash in plain quotes is itself.'),
  setting('TimeZone', 'UTC', value.timeZone, 'The zone in which times are read and written.'),
];

const OTHER_DEFINITIONS = [
  setting('label', '', value.shortText, 'Marks the statements of the session in sys.queries.'),
  setting('statistics', 'off', boolean, 'Whether each result carries its time, CPU, waits and IO.'),
  setting('query_parts', 'auto', oneOf('auto', 'off', 'always'), 'When reads are split.'),
  setting('statement_timeout', '0', duration, 'Cancels a statement that takes longer.'),
  setting('lock_timeout', '0', duration, 'Cancels a statement that waits longer for one lock.'),
  setting('transaction_timeout', '0', duration, 'Ends a session whose transaction takes longer.'),
  setting('idle_in_transaction_session_timeout', '0', duration, 'Ends a session idle for longer in a transaction.'),
  setting('idle_session_timeout', '0', duration, 'Ends a session idle for longer outside a transaction.'),
  setting('default_transaction_isolation', 'read committed', isolation, 'The isolation level of new transactions.'),
  setting('default_transaction_deferrable', 'off', boolean, 'Whether new transactions are deferrable.'),
  setting('transaction_isolation', 'read committed', isolation, 'The isolation level of this transaction.'),
  setting('transaction_read_only', 'off', boolean, 'Whether this transaction is read-only.'),
  setting('transaction_deferrable', 'off', boolean, 'Whether this transaction is deferrable.'),
  setting('client_min_messages', 'notice', messageLevel, 'The least severe kind of message that the client is sent.'),
  setting('bytea_output', 'hex', oneOf('escape', 'hex'), 'How bytea is written.'),
  setting('extra_float_digits', '1', value.integer(-15, 3), 'Above zero, floats are written exactly.'),
  setting('default_table_access_method', 'heap', accessMethod, 'Where new tables live: memory, or else on disk.'),
  setting(
    'default_text_search_config',
    'pg_catalog.english',
    searchConfiguration,
    'What text search uses when it is given no configuration.',
  ),
  setting('pg_trgm.similarity_threshold', '0.3', value.real(0, 1), 'The least similarity for which % is true.'),
  setting('pg_trgm.word_similarity_threshold', '0.6', value.real(0, 1), 'The same for <% and %>.'),
  setting('pg_trgm.strict_word_similarity_threshold', '0.5', value.real(0, 1), 'The same for <<% and %>>.'),

  // Every value of these is honoured, since each only permits, or governs, something that Stint never does.
  setting('synchronous_commit', 'on', commitLevel, 'Commits are synced whatever this says.'),
  setting('check_function_bodies', 'on', boolean, 'No effect: there are no user-defined functions.'),
  setting('escape_string_warning', 'on', boolean, 'No effect: strings always conform to the standard.'),
  setting('row_security', 'on', boolean, 'When off, a statement fails rather than have a policy hide rows from it.'),
  setting('synchronize_seqscans', 'on', boolean, 'No effect: a scan always starts at the beginning.'),
  setting('xmloption', 'content', oneOf('content', 'document'), 'No effect: there is no xml type.'),

  pinned('array_nulls', 'on', boolean, 'Whether NULL in the text of an array is a null.'),
  pinned('default_tablespace', '', anyText, 'There are no tablespaces.'),
  pinned('default_with_oids', 'off', boolean, 'Rows have no oids.'),
  setting('lc_monetary', 'C', value.locale, 'The locale of amounts of money.'),
  setting('lc_numeric', 'C', value.locale, 'The locale of numbers.'),
  setting('lc_time', 'C', value.locale, 'The locale of dates and times.'),
  pinned(
    'backslash_quote',
    'safe_encoding',
    oneOf('safe_encoding', 'on', 'off'),
    "Whether \\' is a quote in E'' strings.",
  ),
  pinned('exit_on_error', 'off', boolean, 'Whether any error ends the session.'),
  pinned('quote_all_identifiers', 'off', boolean, 'Whether printed definitions quote every name.'),
  pinned('temp_tablespaces', '', anyText, 'There are no tablespaces.'),
  pinned('timezone_abbreviations', 'Default', anyText, 'The list in which abbreviations of zones are looked up.'),
  {
    ...setting(
      'session_replication_role',
      'origin',
      oneOf('origin', 'replica', 'local'),
      'Which triggers fire, and whether foreign keys are enforced.',
    ),
    context: 'superuser' as const,
  },
  pinned('password_encryption', 'scram-sha-256', oneOf('md5', 'scram-sha-256'), 'How passwords are stored.'),
  setting('role', 'none', value.shortText, 'The role whose rights apply.'),
  pinned('transform_null_equals', 'off', boolean, 'Whether "= NULL" means IS NULL.'),

  fact('block_size', '8192', count, 'The size of a page in bytes.'),
  fact('data_checksums', 'on', boolean, 'Whether pages are verified as they are read.'),
  fact('max_function_args', '100', count, 'The most arguments that a function may have.'),
  fact('max_identifier_length', '63', count, 'Longer names are cut to this many bytes.'),
  fact('max_index_keys', '32', count, 'The most columns that an index may have.'),
  fact('server_version_num', '180000', count, 'The server_version as a number.'),
  fact('tzdata_version', ZONE_DATA_VERSION, anyText, 'The release of the IANA time zone rules.'),
];

const NO_VACUUM = 'There is nothing to vacuum.';

const SERVER_DEFINITIONS: Definition[] = [
  fact('autovacuum', 'off', boolean, NO_VACUUM),
  fact('autovacuum_analyze_scale_factor', '0.1', value.real(0, 100), NO_VACUUM),
  fact('autovacuum_analyze_threshold', '50', count, NO_VACUUM),
  fact('autovacuum_freeze_max_age', '200000000', count, NO_VACUUM),
  fact('autovacuum_naptime', '1min', value.integer(1, 2_147_483, 's'), NO_VACUUM),
  fact('autovacuum_vacuum_scale_factor', '0.2', value.real(0, 100), NO_VACUUM),
  fact('autovacuum_vacuum_threshold', '50', count, NO_VACUUM),
  fact('fsync', 'on', boolean, 'Whether commits are synced to disk.'),
  fact('max_connections', '0', count, "The database's option of this name."),
  fact('max_prepared_transactions', '0', count, 'There is no two-phase commit.'),
  fact('max_replication_slots', '0', count, 'There are no replication slots.'),
  fact('max_wal_senders', '0', count, "PostgreSQL's replication protocol is not spoken."),
  fact('shared_preload_libraries', 'pg_stat_statements', anyText, 'Statistics of statements are always kept.'),
  fact('track_activity_query_size', '1kB', value.integer(0, 2 ** 20, 'B'), 'How much of a statement the views show.'),
  fact('track_commit_timestamp', 'off', boolean, 'Whether the time of a commit can be looked up.'),
  fact('wal_level', 'minimal', oneOf('minimal', 'replica', 'logical'), 'The log cannot be read by clients.'),
].map((definition) => ({ ...definition, context: 'postmaster' }));

const byKey = (definitions: Definition[]): ReadonlyMap<string, Definition> =>
  new Map(definitions.map((definition) => [definition.name.toLowerCase(), definition]));

/** By name in lower case. The client is told of each change to a reported one. */
export const REPORTED = byKey(REPORTED_DEFINITIONS);
export const DEFINITIONS = byKey([
  ...REPORTED_DEFINITIONS,
  ...OTHER_DEFINITIONS,
  ...SERVER_DEFINITIONS,
  ...INERT_DEFINITIONS,
]);

const CUSTOM_NAME = /^[a-z_\x80-\uffff][\w$\x80-\uffff]*(\.[a-z_\x80-\uffff][\w$\x80-\uffff]*)+$/;

/** Families of the settings of PostgreSQL's own server, so that one is refused as lacking and not as misspelt. */
const SERVER_FAMILIES =
  /^(archive|autovacuum|bgwriter|checkpoint|debug|huge|io|jit|log|recovery|shared|ssl|syslog|unix_socket|wal)_|_(buffers|directory|file|libraries|per_transaction|wal_size)$|^(cluster_name|full_page_writes|hot_standby|listen_addresses|max_worker_processes|port|ssl|(superuser_)?reserved_connections)$/i;

export function unknownSetting(name: string): SqlError {
  if (!name.includes('.') && SERVER_FAMILIES.test(name)) return unsupported(`the setting "${name}"`);
  return new SqlError(SqlState.undefinedObject, `unrecognized configuration parameter "${name}"`);
}

/** Throws unless the setting with this lower-case name may be changed. */
export function readerOf(key: string, isAdministrator: boolean): (text: string, current: string) => string {
  const definition = DEFINITIONS.get(key);
  if (!definition) {
    if (CUSTOM_NAME.test(key)) return (text) => text;
    if (!key.includes('.')) throw unknownSetting(key);
    throw new SqlError(SqlState.invalidName, `invalid configuration parameter name "${key}"`);
  }
  const { name, read, context } = definition;
  if (context === 'user' || (context === 'superuser' && isAdministrator))
    return (text, current) => read(text, name, current);
  if (context === 'superuser')
    throw new SqlError(SqlState.insufficientPrivilege, `permission denied to set parameter "${name}"`);
  const unless = context === 'internal' ? '' : ' without restarting the server';
  throw new SqlError(SqlState.cantChangeRuntimeParam, `parameter "${name}" cannot be changed${unless}`);
}

/** A checked value as SHOW gives it. */
export function shown(key: string, text: string): string {
  return key === 'datestyle' && !text.includes(',') ? `${text}, MDY` : text;
}
