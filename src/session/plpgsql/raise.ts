// RAISE, ASSERT and GET DIAGNOSTICS.

import { type ErrorFields, SqlError, SqlState, type SqlStateCode } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { codesOf, isSqlState } from '../../sql/plpgsql/conditions.ts';
import type { Action, Raise } from '../../sql/plpgsql/syntax.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Type, Value } from '../../sql/types/type.ts';
import { checkValueSize } from '../../sql/types/value-errors.ts';
import type { Activation } from './activation.ts';
import type { Assembler } from './assembler.ts';
import { Destination } from './assignments.ts';
import { BOOLEAN } from './conversions.ts';

/** Thrown by a bare RAISE, since its error already has this routine's line of CONTEXT. */
export class Reraised {
  constructor(readonly error: SqlError) {}
}

function textIn(run: Activation, slot: number): string | null {
  const value = run.values[slot];
  return value === null ? null : run.types[slot].format(value, run.frame);
}

function caughtBy(run: Activation, message: string): SqlError {
  const caught = run.constructs.findLast((construct) => construct.caught)?.caught;
  if (caught) return caught;
  throw new SqlError(SqlState.stackedDiagnosticsAccessedWithoutActiveHandler, message);
}

function stackOf(run: Activation, innermost: string | undefined): string {
  let text = innermost ?? '';
  for (const line of run.callers()) if (text.length < LIMITS.longTextCharacters) text += `\n${line}`;
  return text;
}

export function compileRaise({ level, condition, format, args, options }: Raise, asm: Assembler): void {
  if (!condition && !format && options.length === 0) {
    asm.add((run) => {
      throw new Reraised(caughtBy(run, 'RAISE without parameters cannot be used outside an exception handler'));
    });
    return;
  }
  const argSlots = args.map((sql) => asm.operand(sql));
  const optionSlots = options.map(({ value }) => asm.operand(value));
  asm.add(function* (run): Task {
    const given = new Map<string, string>();
    if (condition) given.set('errcode', condition.code);
    if (format) {
      let message = format[0];
      for (let i = 0; i < argSlots.length; i++) {
        message += (textIn(run, argSlots[i]) ?? '<NULL>') + format[i + 1];
        checkValueSize(message.length);
        if (sliceOver(2)) yield;
      }
      given.set('message', message);
    }
    options.forEach(({ name }, i) => {
      const text = textIn(run, optionSlots[i]);
      if (text === null) throw new SqlError(SqlState.nullValueNotAllowed, 'RAISE statement option cannot be null');
      if (given.has(name))
        throw new SqlError(SqlState.syntaxError, `RAISE option already specified: ${name.toUpperCase()}`);
      given.set(name, text);
    });
    const named = given.get('errcode');
    const fallback = level === 'EXCEPTION' ? SqlState.raiseException : level === 'WARNING' ? SqlState.warning : '00000';
    const written = named === undefined ? fallback : isSqlState(named) ? named : codesOf(named)[0];
    const code = (written === '00000' ? fallback : written) as SqlStateCode;
    const text = (name: string): string | undefined => given.get(name)?.slice(0, LIMITS.raisedCharacters);
    const message = text('message') ?? condition?.name ?? named ?? code;
    const fields: ErrorFields = {};
    for (const name of ['detail', 'hint', 'column', 'constraint', 'table', 'schema'] as const)
      if (given.has(name)) fields[name] = text(name);
    if (given.has('datatype')) fields.dataType = text('datatype');
    if (level === 'EXCEPTION') throw new SqlError(code, message, fields);
    const { session } = run;
    if (!session.hears(level)) return;
    session.notice({ ...fields, severity: level, code, message, where: stackOf(run, run.place) });
    if (sliceOver(20 + (message.length >> 6))) yield;
    if (session.client.flush) yield* session.client.flush();
  });
}

export function compileAssert({ condition, message }: Action & { kind: 'assert' }, asm: Assembler): void {
  const end = { at: 0 };
  asm.add((run) =>
    /^(off|false|no|0)$/i.test(run.session.getSetting('plpgsql.check_asserts') ?? '') ? end.at : undefined,
  );
  asm.compute(
    condition,
    () => BOOLEAN,
    (_run, holds) => (holds === true ? end.at : undefined),
  );
  const slot = message && asm.operand(message);
  asm.add((run) => {
    const text = slot === undefined ? null : textIn(run, slot);
    throw new SqlError(SqlState.assertFailure, text?.slice(0, LIMITS.raisedCharacters) ?? 'assertion failed');
  });
  asm.mark(end);
}

const STACKED: Record<string, (error: SqlError, run: Activation) => string | undefined> = {
  returned_sqlstate: ({ code }) => code,
  message_text: ({ message }) => message,
  pg_exception_detail: ({ fields }) => fields.detail,
  pg_exception_hint: ({ fields }) => fields.hint,
  pg_exception_context: ({ fields }, run) => stackOf(run, fields.where),
  column_name: ({ fields }) => fields.column,
  constraint_name: ({ fields }) => fields.constraint,
  pg_datatype_name: ({ fields }) => fields.dataType,
  table_name: ({ fields }) => fields.table,
  schema_name: ({ fields }) => fields.schema,
};

function diagnostic(run: Activation, item: string, isStacked: boolean): [Value, Type] {
  const caught = isStacked && caughtBy(run, 'GET STACKED DIAGNOSTICS cannot be used outside an exception handler');
  if (item === 'row_count') return [run.rowCount, Types.int8];
  if (item === 'pg_routine_oid') return [run.code.routineOid, Types.oid];
  return [item === 'pg_context' || !caught ? stackOf(run, run.place) : (STACKED[item](caught, run) ?? ''), Types.text];
}

export function compileDiagnostics({ isStacked, items }: Action & { kind: 'diagnostics' }, asm: Assembler): void {
  for (const [target, item] of items) {
    const destination = new Destination(target, asm);
    asm.add((run) => destination.assign(run, ...diagnostic(run, item, isStacked)));
  }
}
