// tsvector_update_trigger, whose arguments are the column to set, the configuration, and the columns to read.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Task } from '../../base/task.ts';
import { vectorOf } from '../../sql/functions/search/documents.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import type { Trigger } from '../../sql/schema/routines.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { baseOf, type Row, type Type } from '../../sql/types/type.ts';
import { invalidParameter } from '../../sql/types/value-errors.ts';
import type { Frame } from '../frame.ts';

export function* updateVector(
  frame: Frame,
  { routine, timing, args }: Trigger,
  { fields = [] }: Type,
  row: Row | null,
): Task<Row> {
  if (timing !== 'BEFORE' || !row)
    throw new SqlError(
      SqlState.triggerProtocolViolated,
      `${routine}: must be fired before INSERT or UPDATE, for each row`,
    );
  if (args.length < 3)
    throw invalidParameter(`${routine}: arguments must be tsvector_field, ts_config, text_field1, ...`);
  const placeOf = (name: string, noun: string, fits: (type: Type) => boolean): number => {
    const at = fields.findIndex((field) => field.name === name);
    if (at < 0) throw new SqlError(SqlState.undefinedColumn, `column "${name}" does not exist`);
    if (fits(baseOf(fields[at].type))) return at;
    throw new SqlError(SqlState.datatypeMismatch, `column "${name}" is not of ${noun} type`);
  };
  const [target, named, ...sources] = args;
  const at = placeOf(target, 'tsvector', (type) => type === Types.tsvector);
  const isInColumn = String(routine).endsWith('_column');
  if (!isInColumn && !named.includes('.'))
    throw invalidParameter(`text search configuration name "${named}" must be schema-qualified`);
  const configuration = isInColumn
    ? row[placeOf(named, 'regconfig', (type) => type === Types.regconfig)]
    : Types.regconfig.parse(named, frame);
  if (configuration === null)
    throw new SqlError(SqlState.nullValueNotAllowed, `configuration column "${named}" must not be null`);
  const texts = sources.map((name) => row[placeOf(name, 'a character', (type) => type.category === 'S')] ?? '');
  return row.with(at, yield* vectorOf(frame, configuration as Oid, texts as string[]));
}
