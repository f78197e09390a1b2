// Every setting that a session has, apart from the custom ones, whose names have a dot.

import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { ZONE_DATA_VERSION } from '../../sql/types/datetime/zones.ts';
import * as value from './values.ts';

export interface Definition {
  /** As SHOW and ParameterStatus spell it. */
  readonly name: string;
  readonly initial: string;
  /** Absent if it cannot be changed. */
  readonly read: value.ValueReader | undefined;
  readonly description: string;
}

function setting(name: string, initial: string, read: Definition['read'], description: string): Definition {
  return { name, initial, read, description };
}

function fact(name: string, initial: string, description: string): Definition {
  return setting(name, initial, undefined, description);
}

/** PostgreSQL lets it change, but Stint has only the behaviour of this one value. */
function pinned(name: string, initial: string, read: value.ValueReader, description: string): Definition {
  return setting(name, initial, value.only(read, initial), description);
}

const { anyText, boolean, duration, oneOf, only } = value;
const isolation = oneOf('serializable', 'repeatable read', 'read committed', 'read uncommitted');
const messageLevel = oneOf(...[5, 4, 3, 2, 1].map((level) => `debug${level}`), 'log', 'notice', 'warning', 'error');
const intervalStyle = oneOf('postgres', 'postgres_verbose', 'sql_standard', 'iso_8601');
const commitLevel = oneOf('local', 'remote_write', 'remote_apply', 'on', 'off');
const accessMethod = oneOf('heap', 'disk', 'memory');

const REPORTED_DEFINITIONS = [
  setting('application_name', '', value.shortText, 'Names the application in sys views.'),
  setting('client_encoding', 'UTF8', value.encoding, 'The encoding of the text that the client sends and receives.'),
  setting('DateStyle', 'ISO, MDY', value.dateStyle, 'How dates are written, and the order of their fields in input.'),
  setting('default_transaction_read_only', 'off', boolean, 'Whether new transactions are read-only.'),
  fact('in_hot_standby', 'off', 'Whether the session is on a copy that takes no writes.'),
  fact('integer_datetimes', 'on', 'Whether binary times are integers.'),
  pinned('IntervalStyle', 'postgres', intervalStyle, 'How intervals are written.'),
  fact('is_superuser', 'off', 'Whether the user is an administrator.'),
  pinned('scram_iterations', '4096', anyText, 'Rounds of hashing in a stored password.'),
  setting('search_path', '"$user", public', value.nameList, 'The schemas in which unqualified names are looked up.'),
  fact('server_encoding', 'UTF8', 'The encoding of stored text.'),
  fact('server_version', '18.0', 'The version of PostgreSQL whose behaviour Stint follows.'),
  setting('session_authorization', '', only(anyText), 'The user who logged in.'),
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
  setting('extra_float_digits', '1', value.integer(-15, 3), 'Above zero, floats are written exactly.'),
  setting('default_table_access_method', 'heap', accessMethod, 'Where new tables live: memory, or else on disk.'),

  // Every value of these is honoured, since each only permits, or governs, something that Stint never does.
  setting('synchronous_commit', 'on', commitLevel, 'Commits are synced whatever this says.'),
  setting('check_function_bodies', 'on', boolean, 'No effect: there are no user-defined functions.'),
  setting('escape_string_warning', 'on', boolean, 'No effect: strings always conform to the standard.'),
  setting('jit', 'off', boolean, 'No effect: plans are never compiled to machine code.'),
  setting('max_parallel_workers_per_gather', '0', value.integer(0, 1024), 'No effect: see query_parts.'),
  setting('row_security', 'on', boolean, 'No effect: there are no row security policies.'),
  setting('synchronize_seqscans', 'on', boolean, 'No effect: a scan always starts at the beginning.'),
  setting('xmloption', 'content', oneOf('content', 'document'), 'No effect: there is no xml type.'),

  pinned('array_nulls', 'on', boolean, 'Whether NULL in the text of an array is a null.'),
  pinned('bytea_output', 'hex', oneOf('escape', 'hex'), 'How bytea is written.'),
  pinned('default_tablespace', '', anyText, 'There are no tablespaces.'),
  pinned('default_with_oids', 'off', boolean, 'Rows have no oids.'),
  pinned('lc_messages', 'C', anyText, 'The language of messages.'),
  pinned('lc_monetary', 'C', anyText, 'The locale of amounts of money.'),
  pinned('lc_numeric', 'C', anyText, 'The locale of numbers.'),
  pinned('lc_time', 'C', anyText, 'The locale of dates and times.'),
  pinned('password_encryption', 'scram-sha-256', oneOf('md5', 'scram-sha-256'), 'How passwords are stored.'),
  pinned('role', 'none', anyText, 'A session always acts as the user who logged in.'),
  pinned('transform_null_equals', 'off', boolean, 'Whether "= NULL" means IS NULL.'),

  fact('block_size', '8192', 'The size of a page in bytes.'),
  fact('max_identifier_length', '63', 'Longer names are cut to this many bytes.'),
  fact('max_index_keys', '32', 'The most columns that an index may have.'),
  fact('server_version_num', '180000', 'The server_version as a number.'),
  fact('tzdata_version', ZONE_DATA_VERSION, 'The release of the IANA time zone rules.'),
];

const byKey = (definitions: Definition[]): ReadonlyMap<string, Definition> =>
  new Map(definitions.map((definition) => [definition.name.toLowerCase(), definition]));

/** By name in lower case. The client is told of each change to a reported one. */
export const REPORTED = byKey(REPORTED_DEFINITIONS);
export const DEFINITIONS = byKey([...REPORTED_DEFINITIONS, ...OTHER_DEFINITIONS]);

const CUSTOM_NAME = /^[a-z_\x80-\uffff][\w$\x80-\uffff]*(\.[a-z_\x80-\uffff][\w$\x80-\uffff]*)+$/;

/** Families of PostgreSQL's settings that tune machinery which Stint does not have. */
const FOREIGN = /^(enable|geqo|jit|log|debug|vacuum|temp|track|tcp|wal)_|_(mem|cost|limit)$|^(plan_cache|session_repl)/;

export function unknownSetting(name: string): SqlError {
  if (FOREIGN.test(name.toLowerCase())) return unsupported(`the setting "${name}"`);
  return new SqlError(SqlState.undefinedObject, `unrecognized configuration parameter "${name}"`);
}

/** Throws unless the setting with this lower-case name may be changed. */
export function readerOf(key: string): (text: string) => string {
  const definition = DEFINITIONS.get(key);
  if (!definition) {
    if (CUSTOM_NAME.test(key)) return (text) => text;
    if (!key.includes('.')) throw unknownSetting(key);
    throw new SqlError(SqlState.invalidName, `invalid configuration parameter name "${key}"`);
  }
  const { name, read } = definition;
  if (!read) throw new SqlError(SqlState.cantChangeRuntimeParam, `parameter "${name}" cannot be changed`);
  return (text) => read(text, name);
}
