// Writes the rows of a COPY TO as lines.

import { sliceOver, type Task } from '../../base/task.ts';
import type { PlannedStatement } from '../../sql/plan/statement.ts';
import { Types } from '../../sql/types/catalog.ts';
import type { Row, Type } from '../../sql/types/type.ts';
import { compilePlan } from '../operators/compile.ts';
import type { Run } from '../run.ts';
import type { CopyClient } from './copy.ts';
import { csvWriter, textWriter } from './escapes.ts';
import { type CopyOptions, chosenAmong } from './options.ts';
import { ShortLines } from './short-lines.ts';

/** A line up to this long needs no reservation. */
const SMALL_CHARACTERS = 64 * 1024;

/** Gives the number of rows. */
export function* unload(
  { plan, columns = [] }: PlannedStatement,
  run: Run,
  options: CopyOptions,
  client: CopyClient,
): Task<number> {
  const names = columns.map(({ name }) => name);
  const columnTypes = columns.map(({ type }) => type);
  const forceQuote = chosenAmong(options.forceQuote, names, 'FORCE_QUOTE');
  const writer = options.isCsv ? csvWriter(options, columns.length === 1) : textWriter(options);
  const shortLines = columnTypes.every(ShortLines.suits)
    ? new ShortLines(columnTypes, forceQuote, options, writer, run.context)
    : undefined;
  let reservedCharacters = SMALL_CHARACTERS;

  function* writeLine(values: Row, types: readonly Type[], forced: readonly boolean[]): Task {
    let line = '';
    for (let field = 0; field < columns.length; field++) {
      const value = values[field];
      const type = types[field];
      let text: string | null = null;
      if (value !== null)
        text = type.sliced ? yield* type.sliced.format(value, run.context) : type.format(value, run.context);
      if (field > 0) line += options.delimiter;
      if (text === null) line += options.nullText;
      else line += !forced[field] && writer.isPlain(text) ? text : yield* writer.protect(text);
      if (line.length > reservedCharacters) {
        run.memory.reserve(2 * (line.length - reservedCharacters));
        reservedCharacters = line.length;
      }
      if (sliceOver(2 + ((text?.length ?? 0) >> 7))) yield;
    }
    yield* client.writeCopyRow(`${line}\n`);
  }

  client.startCopyOut(columns.length);
  if (options.header)
    yield* writeLine(
      names,
      names.map(() => Types.text),
      [],
    );
  let rowCount = 0;
  for (const batch of compilePlan(plan, run.names.schema)(run)) {
    if (!Array.isArray(batch)) {
      yield batch;
      continue;
    }
    // Rows of one batch tend to be alike, so after a long one the rest are not tried as short.
    let written = shortLines ? yield* client.writeCopyRows(batch, shortLines) : 0;
    for (; written < batch.length; written++) yield* writeLine(batch[written], columnTypes, forceQuote);
    rowCount += batch.length;
  }
  return rowCount;
}
