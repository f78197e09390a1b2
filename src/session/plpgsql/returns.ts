// RETURN, RETURN NEXT and RETURN QUERY.

import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Query, Sql } from '../../sql/plpgsql/syntax.ts';
import { withShape } from '../../sql/types/record.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { baseOf, type Row, type Type, type Value } from '../../sql/types/type.ts';
import { ALL_ROWS, type Result } from '../protocol/result.ts';
import { placeInNested, startNested } from '../running/nested.ts';
import type { Activation, Declared } from './activation.ts';
import { type Assembler, type Next, RETURN } from './assembler.ts';
import { Converter } from './assignments.ts';
import { checkStructure, rowTypeOf } from './conversions.ts';
import { show } from './nested-rows.ts';
import { compileQuery, onlyStatement } from './queries.ts';

/** The result of a routine that gives it through its parameters, or has none. */
export function outputsOf(run: Activation): Value {
  const { code, values } = run;
  run.unshared = undefined;
  const { outputSlots, heading } = code;
  if (outputSlots.length === 0) return '';
  return outputSlots.length === 1 && heading.form === 'function'
    ? values[outputSlots[0]]
    : outputSlots.map((slot) => values[slot]);
}

export function compileReturn(value: Sql | undefined, isNext: boolean, asm: Assembler): void {
  const give = (run: Activation, result: Value): Next => {
    if (isNext) return run.emit?.(result);
    run.result = result;
    return RETURN;
  };
  if (!value) {
    asm.add((run) => give(run, outputsOf(run)));
    return;
  }
  const converter = new Converter(asm.scratch);
  function* giveConverted(run: Activation, row: Value, type: Type): Task<Next> {
    return give(run, yield* converter.convert(run, row, type, run.resultType));
  }
  const isTrigger = asm.heading.form === 'trigger';
  const scalarType = ({ resultType }: Activation): Declared | undefined =>
    baseOf(resultType.type).fields ? undefined : resultType;
  asm.compute(value, scalarType, (run, result) => {
    const expected = baseOf(run.resultType.type);
    const type = baseOf(run.lastType);
    if (!expected.fields || run.lastType === run.resultType.type || (isTrigger && result === null)) {
      if (isNext && result === null && expected.fields)
        return give(
          run,
          expected.fields.map(() => null),
        );
      return give(run, result);
    }
    if (result === null) {
      if (isNext && type === Types.record)
        throw new SqlError(SqlState.objectNotInPrerequisiteState, 'record is not assigned yet');
      return giveConverted(run, isNext ? expected.fields.map(() => null) : null, expected);
    }
    if (!type.fields)
      throw new SqlError(
        SqlState.datatypeMismatch,
        'cannot return non-composite value from function returning composite type',
      );
    if (expected === Types.record) return give(run, withShape(result as Row, type));
    if (isTrigger && !run.usesResult) return give(run, null);
    checkStructure(type.fields, expected.fields, mismatchOf(isTrigger, isNext));
    return giveConverted(run, result, type);
  });
}

function mismatchOf(isTrigger: boolean, isNext: boolean): string {
  if (isTrigger) return 'returned row structure does not match the structure of the triggering table';
  return isNext
    ? 'wrong record type supplied in RETURN NEXT'
    : 'returned record type does not match expected record type';
}

export function compileReturnQuery(query: Query, asm: Assembler): void {
  const prepare = compileQuery(query, asm);
  const converter = new Converter(asm.scratch);
  asm.add(function* (run) {
    const prepared = yield* prepare(run);
    const statement = onlyStatement(prepared);
    const { frame, resultType } = run;
    const outerSql = show(run, statement);
    let result: Result | undefined;
    let count = 0;
    try {
      result = yield* startNested(frame, statement, prepared.values, run.code.isReadOnly);
      const { columns } = result;
      if (!columns) throw new SqlError(SqlState.syntaxError, `${result.command} query does not return tuples`);
      const { type } = resultType;
      const { fields } = baseOf(type);
      const rowType = rowTypeOf(columns);
      if (type !== Types.record)
        checkStructure(
          columns,
          fields ?? [{ name: '', type }],
          'structure of query does not match function result type',
        );
      const needsFit =
        !!fields && (!!type.domain || fields.some(({ typmod = -1 }, i) => typmod >= 0 && typmod !== columns[i].typmod));
      function* rows(batch: readonly Row[]): Task {
        for (const row of batch) {
          const whole = row.length > (columns?.length ?? 0) ? row.slice(0, columns?.length) : row;
          if (needsFit) run.emit?.(yield* converter.convert(run, whole, rowType, resultType));
          else run.emit?.(type === Types.record ? withShape(whole, rowType) : fields ? whole : row[0]);
          count++;
          if (sliceOver(2)) yield;
        }
      }
      yield* result.read(ALL_ROWS, { rows }, { columns, formats: [] });
    } catch (error) {
      throw placeInNested(error, statement.source);
    } finally {
      result?.close();
      frame.backend.showNested(outerSql);
    }
    run.sqlContext = undefined;
    run.rowCount = count;
    run.found = count > 0;
    if (run.isStale) yield* run.refresh();
  });
}
