// Functions that ask about, or act on, the session and the server.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sleep, type Task } from '../../base/task.ts';
import { Privilege, requirePrivilege } from '../schema/privileges.ts';
import { DAYS_PER_MONTH, type Interval } from '../types/datetime/interval.ts';
import { timestampOfUnixMs } from '../types/datetime/timestamp.ts';
import { arrayOf, Types } from '../types/registry/builtin.ts';
import type { Int8 } from '../types/type.ts';
import { quoted } from '../types/value-errors.ts';
import { type CallFrame, type Library, pausing, type SequenceAccess, scalar } from './routine.ts';

const { bool, int4, int8, float8, text, name, regclass } = Types;
const stable = { volatility: 'stable' } as const;
const volatile = { volatility: 'volatile' } as const;

/** Clients read PostgreSQL's version from the start of this. */
const VERSION = 'PostgreSQL 18.0 (Stint)';

function currentSetting(context: CallFrame, setting: string, isMissingOk = false): string | null {
  const value = context.inSession().getSetting(setting);
  if (value !== undefined || isMissingOk) return value ?? null;
  throw new SqlError(SqlState.undefinedObject, `unrecognized configuration parameter ${quoted(setting)}`);
}

function setConfig(context: CallFrame, setting: string | null, value: string | null, isLocal: boolean | null): string {
  if (setting === null) throw new SqlError(SqlState.nullValueNotAllowed, 'SET requires parameter name');
  return context.inSession().setSetting(setting, value, isLocal ?? false);
}

function currentSchemas(context: CallFrame, includesImplicit: boolean): readonly string[] {
  return context.inSession().currentSchemas(includesImplicit);
}

function* sleepFor(_: CallFrame, seconds: number): Task<string> {
  yield* sleep(seconds * 1000);
  return '';
}

/** Throws unless the current role has one of the privileges on the sequence. */
function sequencesFor(context: CallFrame, oid: number, privileges: number): SequenceAccess {
  const frame = context.inSession();
  const sequence = frame.schema.find(oid);
  if (sequence?.kind === 'sequence') requirePrivilege(frame, sequence, privileges);
  return frame.sequences;
}

/** An identity column needs no privilege on its sequence. */
export const nextIdentity = scalar(
  'nextval',
  [regclass],
  int8,
  (context, sequence: number) => context.inSession().sequences.next(sequence),
  volatile,
);

function lastValue(context: CallFrame): Int8 {
  const { lastUsed = 0 } = context.inSession().sequences;
  return sequencesFor(context, lastUsed, Privilege.USAGE | Privilege.SELECT).last();
}

function setValue(context: CallFrame, sequence: number, value: Int8, isCalled = true): Int8 {
  return sequencesFor(context, sequence, Privilege.UPDATE).set(sequence, value, isCalled);
}

const sequenceFunctions = [
  scalar(
    'nextval',
    [regclass],
    int8,
    (context, sequence: number) => sequencesFor(context, sequence, Privilege.USAGE | Privilege.UPDATE).next(sequence),
    volatile,
  ),
  scalar(
    'currval',
    [regclass],
    int8,
    (context, sequence: number) =>
      sequencesFor(context, sequence, Privilege.USAGE | Privilege.SELECT).current(sequence),
    volatile,
  ),
  scalar('lastval', [], int8, lastValue, volatile),
  scalar('setval', [regclass, int8], int8, setValue, volatile),
  scalar('setval', [regclass, int8, bool], int8, setValue, volatile),
];

export const sessionFunctions: Library = {
  functions: [
    scalar('version', [], text, () => VERSION, stable),
    scalar('current_database', [], name, (context) => context.databaseName, stable),
    scalar('current_schema', [], name, (context) => context.inSession().currentSchemas()[0] ?? null, stable),
    scalar('current_schemas', [bool], arrayOf(name), currentSchemas, stable),
    scalar('current_user', [], name, (context) => context.userName, stable),
    scalar('session_user', [], name, (context) => context.inSession().sessionUserName, stable),
    scalar('current_query', [], text, (context) => context.inSession().clientStatement, volatile),
    scalar('pg_backend_pid', [], int4, (context) => context.sessionId, stable),
    scalar('pg_export_snapshot', [], text, (context) => context.inSession().exportSnapshot(), volatile),
    scalar('pg_is_in_recovery', [], bool, () => false, volatile),
    scalar('current_setting', [text], text, currentSetting, stable),
    scalar('current_setting', [text, bool], text, currentSetting, stable),
    scalar('set_config', [text, text, bool], text, setConfig, { ...volatile, acceptsNull: true }),
    ...(['cancel', 'terminate'] as const).map((signal) =>
      pausing(
        `pg_${signal}_backend`,
        [int4],
        bool,
        (context, id: number) => context.inSession().signalSession(id, signal),
        volatile,
      ),
    ),
    pausing(
      'pg_sleep_for',
      [Types.interval],
      Types.void,
      (frame, { months, days, us }: Interval) =>
        sleepFor(frame, (months * DAYS_PER_MONTH + days) * 86_400 + Number(us) / 1e6),
      volatile,
    ),
    pausing(
      'pg_sleep_until',
      [Types.timestamptz],
      Types.void,
      (frame, until: Int8) => sleepFor(frame, (Number(until) - timestampOfUnixMs(Date.now())) / 1e6),
      volatile,
    ),
    pausing('pg_sleep', [float8], Types.void, sleepFor, volatile),
    ...sequenceFunctions,
  ],
};
