// SET, RESET and SHOW.

import type { A_Const, DefElem, Node, VariableSetStmt, VariableShowStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { Task } from '../../base/task.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import { quoteName } from '../../sql/schema/identifiers.ts';
import { listed, Result, textColumns } from '../protocol/result.ts';
import { isRoleSetting, resetRole, setAnyRole } from '../running/set-role.ts';
import type { StatementFrame } from '../running/statement-frame.ts';
import { DEFINITIONS, unknownSetting } from '../settings/definitions.ts';
import { LISTED_DEFINITIONS } from '../settings/describe.ts';
import type { SessionState } from '../state/state.ts';
import { onlyInBlocks } from '../state/transaction.ts';

const ALL_COLUMNS = textColumns('name', 'setting', 'description');

export function* runSetRole(
  frame: StatementFrame,
  { name = '', args = [], is_local: isLocal = false }: VariableSetStmt,
): Task<Result> {
  if (isLocal && !frame.parent && !frame.inTransactionBlock)
    frame.session.warn(SqlState.noActiveSqlTransaction, onlyInBlocks('SET LOCAL'));
  yield* setAnyRole(frame, name.toLowerCase(), textOfArguments(name, args), isLocal);
  return new Result('SET');
}

export function runSet(session: SessionState, statement: VariableSetStmt, parent?: StatementFrame): Result {
  const { kind, name = '', args = [], is_local: isLocal = false } = statement;
  if ((isLocal || name === 'TRANSACTION') && !parent && !session.transactions.open().isBlock) {
    session.warn(SqlState.noActiveSqlTransaction, onlyInBlocks(isLocal ? 'SET LOCAL' : 'SET TRANSACTION'));
  }
  if (kind === 'VAR_RESET_ALL') session.settings.resetAll();
  else if (kind === 'VAR_SET_VALUE') session.setSetting(name, textOfArguments(name, args), isLocal);
  else if (kind === 'VAR_SET_CURRENT') session.setSetting(name, currentValue(session, name), isLocal);
  else if (isRoleSetting(name)) resetRole(session, name.toLowerCase(), isLocal, parent);
  else if (kind !== 'VAR_SET_MULTI') session.setSetting(name, null, isLocal);
  else if (name === 'TRANSACTION SNAPSHOT') session.transactions.open().adoptSnapshot(textOf(args[0]));
  else setModes(session, args, name === 'TRANSACTION' ? '' : 'default_', isLocal);
  return new Result(kind === 'VAR_RESET' || kind === 'VAR_RESET_ALL' ? 'RESET' : 'SET');
}

/** The grammar names each mode after its setting. */
export function setModes(session: SessionState, modes: Node[], prefix: '' | 'default_', isLocal: boolean): void {
  for (const mode of modes) {
    const { defname, arg } = (mode as { DefElem: DefElem }).DefElem;
    session.setSetting(`${prefix}${defname}`, textOf(arg as Node), isLocal);
  }
}

/** The text of SET's values, for its clause in other statements too. */
export function textOfArguments(name: string, args: Node[]): string {
  const key = name.toLowerCase();
  if (args.length > LIMITS.searchPathSchemas) {
    throw overLimit(`the number of values for ${name}`, args.length, LIMITS.searchPathSchemas);
  }
  if (key === 'search_path') return args.map((arg) => quoteName(textOf(arg).slice(0, LIMITS.keyBytes))).join(', ');
  if (args.length === 1 || key === 'datestyle') return args.map(textOf).join(', ');
  throw new SqlError(SqlState.invalidParameterValue, `SET ${name} takes only one argument`);
}

function textOf(arg: Node): string {
  if ('TypeCast' in arg) return zoneOfInterval(textOf(arg.TypeCast.arg as Node));
  if (!('A_Const' in arg)) throw new SqlError(SqlState.syntaxError, 'SET takes constants, not parameters');
  const { sval, fval, ival }: A_Const = arg.A_Const;
  return sval ? (sval.sval ?? '') : (fval?.fval ?? `${ival?.ival ?? 0}`);
}

/** SET TIME ZONE INTERVAL '+05:30' HOUR TO MINUTE, as a number of hours. */
function zoneOfInterval(text: string): string {
  const match = /^([-+]?)(\d\d?):([0-5]\d)$/.exec(text);
  if (!match) throw unsupported("a time zone interval in any form but '+HH:MM'");
  return `${match[1]}${Number(match[2]) + Number(match[3]) / 60}`;
}

export function currentValue(session: SessionState, name: string): string {
  const value = session.getSetting(name);
  if (value === undefined) throw unknownSetting(name);
  return value;
}

export function columnsToShow(session: SessionState, { name = '' }: VariableShowStmt): readonly ResultColumn[] {
  if (name === 'all') return ALL_COLUMNS;
  currentValue(session, name);
  return textColumns(DEFINITIONS.get(name.toLowerCase())?.name ?? name);
}

export function runShow(session: SessionState, statement: VariableShowStmt): Result {
  const { name = '' } = statement;
  const rows = name === 'all' ? allSettings(session) : [[currentValue(session, name)]];
  return new Result('SHOW', columnsToShow(session, statement), listed(rows));
}

function allSettings(session: SessionState): string[][] {
  return LISTED_DEFINITIONS.map(([key, { name, description }]) => [name, currentValue(session, key), description]);
}
