// Every call of a stored routine passes through here, whatever its language and whoever makes it.

import type { VariableSetStmt } from '@pgsql/types';
import { descend } from '../../base/descent.ts';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { RoutineRunner, TriggerData } from '../../executor/routines.ts';
import type { RoutineInstance, TransitionTable } from '../../sql/functions/stored.ts';
import { ownerOf, Privilege, requirePrivilege } from '../../sql/schema/privileges.ts';
import type { StoredRoutine } from '../../sql/schema/routines.ts';
import { SchemaMemo } from '../../sql/schema/schema.ts';
import type { Row, Type, Value } from '../../sql/types/type.ts';
import { plpgsql, runInlineBlock } from '../plpgsql/language.ts';
import type { CompiledRoutine, Language } from '../running/language.ts';
import type { StatementFrame } from '../running/statement-frame.ts';
import { DEFINITIONS } from '../settings/definitions.ts';
import { isTransactionMode } from '../settings/settings.ts';
import type { Portal } from '../state/portals.ts';
import { currentValue, textOfArguments } from '../utility/set.ts';
import { runQueryText } from './query-text.ts';
import { sqlLanguage } from './sql-language.ts';

const LANGUAGES: Partial<Record<StoredRoutine['language'], Language>> = { sql: sqlLanguage, plpgsql };

const NO_TABLES: readonly TransitionTable[] = [];

const DEFAULT_FORMATS = Object.entries({
  timezone: 'UTC',
  extra_float_digits: '1',
  datestyle: 'ISO, MDY',
  intervalstyle: 'postgres',
  bytea_output: 'hex',
});

/** What the generators and frames of one call take, apart from its variables. */
const CALL_BYTES = 4096;

/** By instance, or for a trigger by its oid, with that of the partition on which it fires. */
const compiled = new SchemaMemo<RoutineInstance | number | string, CompiledRoutine>();

function languageOf({ language }: StoredRoutine): Language {
  const found = LANGUAGES[language];
  if (!found) throw unsupported(`the language ${language}`);
  return found;
}

export class Routines implements RoutineRunner {
  depth = 0;
  triggerDepth = 0;
  isComputingKey = false;
  /** In an administrator's session, the only ones that stored code may read or close. */
  private readonly ownCursors = new WeakSet<Portal>();
  private transitionTables = NO_TABLES;

  transitionTable(name: string): TransitionTable | undefined {
    return this.transitionTables.find((table) => table.name === name);
  }

  settingName(key: string): string {
    return DEFINITIONS.get(key)?.name ?? key;
  }

  call(frame: StatementFrame, instance: RoutineInstance, args: readonly Value[], mayCommit = false): Task<Value> {
    return descend(this.run(frame, instance, instance, (code, own) => code.call(own, args, mayCommit)));
  }

  callSet(
    frame: StatementFrame,
    instance: RoutineInstance,
    args: readonly Value[],
    emit: (value: Value) => void,
  ): Task {
    return descend(this.run(frame, instance, instance, (code, own) => code.callSet(own, args, emit)));
  }

  query(frame: StatementFrame, text: string, use: (row: Row) => Task, check: (types: readonly Type[]) => void): Task {
    // The text may come from a tenant's view, so it is confined as stored code is.
    return descend(runQueryText(frame.asStoredCode(), text, use, check));
  }

  fire(frame: StatementFrame, routine: StoredRoutine, data: TriggerData): Task<Row | null> {
    const { trigger, relation, rowType, transitionTables } = data;
    const instance = { routine, parameterTypes: [], result: rowType };
    const key = trigger.relation === relation.oid ? trigger.oid : `${trigger.oid} ${relation.oid}`;
    return descend(this.run(frame, instance, key, (code, own) => code.fire(own, data), transitionTables));
  }

  *runBlock(frame: StatementFrame, source: string, mayCommit: boolean): Task {
    if (this.depth >= LIMITS.nestedRoutines) throw tooDeep();
    const outerTables = this.transitionTables;
    this.transitionTables = NO_TABLES;
    this.depth++;
    try {
      yield* descend(runInlineBlock(frame, source, mayCommit));
    } finally {
      this.depth--;
      this.transitionTables = outerTables;
    }
  }

  *computeKey({ session }: StatementFrame, work: Task<Value>, resetsFormats: boolean): Task<Value> {
    const restore = resetsFormats ? session.settings.push(DEFAULT_FORMATS) : undefined;
    const { isComputingKey } = this;
    this.isComputingKey = true;
    try {
      return yield* work;
    } finally {
      this.isComputingKey = isComputingKey;
      restore?.();
    }
  }

  readSetting({ session }: StatementFrame, { kind, name = '', args = [] }: VariableSetStmt): string {
    if (isTransactionMode(name.toLowerCase()))
      throw new SqlError(SqlState.featureNotSupported, `parameter "${name}" cannot be set locally in functions`);
    if (kind === 'VAR_SET_CURRENT') return currentValue(session, name);
    if (kind !== 'VAR_SET_VALUE') throw unsupported(`SET ${name} in a routine's definition`);
    const text = textOfArguments(name, args);
    session.settings.read(name.toLowerCase(), text);
    return text;
  }

  *validate(frame: StatementFrame, routine: StoredRoutine): Task {
    const restore = applySettings(frame, routine);
    try {
      yield* languageOf(routine).validate(frame, routine);
    } finally {
      restore?.();
    }
  }

  private *run<Result>(
    caller: StatementFrame,
    instance: RoutineInstance,
    key: RoutineInstance | number | string,
    work: (code: CompiledRoutine, frame: StatementFrame) => Task<Result>,
    tables = NO_TABLES,
  ): Task<Result> {
    const { routine } = instance;
    const { schema, memory } = caller;
    const isTrigger = key !== instance;
    // A trigger's function was checked when the trigger was made.
    if (routine.acl && !isTrigger) requirePrivilege(caller, routine, Privilege.EXECUTE);
    const frame = caller.asStoredCode(routine.securityDefiner ? ownerOf(schema, routine) : undefined);
    if (sliceOver(10)) yield;
    if (this.depth >= LIMITS.nestedRoutines) throw tooDeep();
    const reservedBytes = this.depth > 0 ? CALL_BYTES : 0;
    if (reservedBytes > 0) memory.reserve(reservedBytes);
    let restore: (() => void) | undefined;
    const outerTables = this.transitionTables;
    this.transitionTables = tables;
    const { session } = caller;
    const guarded = this.depth === 0 && session.isGuest ? session.settings.state : undefined;
    if (guarded) session.portals.reachable = this.ownCursors;
    this.depth++;
    if (isTrigger) this.triggerDepth++;
    try {
      restore = applySettings(frame, routine);
      const code =
        compiled.get(schema, key) ?? compiled.set(schema, key, yield* languageOf(routine).compile(frame, instance));
      return yield* work(code, frame);
    } finally {
      this.depth--;
      if (isTrigger) this.triggerDepth--;
      this.transitionTables = outerTables;
      restore?.();
      if (guarded) {
        session.settings.restoreBuiltIn(guarded);
        session.portals.reachable = undefined;
      }
      if (reservedBytes > 0) memory.release(reservedBytes);
    }
  }
}

/** Gives the way to undo them. */
function applySettings({ session }: StatementFrame, { settings }: StoredRoutine): (() => void) | undefined {
  return settings.length > 0 ? session.settings.push(settings) : undefined;
}

function tooDeep(): SqlError {
  return new SqlError(SqlState.statementTooComplex, 'stack depth limit exceeded', {
    detail: `Routines and triggers may call each other to a depth of ${LIMITS.nestedRoutines}.`,
  });
}
