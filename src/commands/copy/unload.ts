// Writes the rows of a COPY TO as lines.

import type { ByteWriter } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Frame } from '../../executor/frame.ts';
import { compilePlan } from '../../executor/operators/compile.ts';
import type { PlannedStatement } from '../../sql/planner.ts';
import { formatLongBytea, isLongBytea } from '../../sql/types/bytea.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import type { Row, Type } from '../../sql/types/type.ts';
import { PageMiss } from '../../storage/pages/miss.ts';
import type { CopyClient, LineSource } from './client.ts';
import { csvWriter, textWriter } from './escapes.ts';
import { type CopyOptions, chosenAmong } from './options.ts';
import { ShortLines } from './short-lines.ts';
import { TableLines, wholeScanOf } from './table-lines.ts';

/** A line up to this long needs no reservation. */
const SMALL_CHARACTERS = 64 * 1024;
/** Passing over many deleted entries. */
const UNITS_PER_SKIP = 256;

/** Gives the number of rows. */
export function* unload(
  { plan, columns = [] }: PlannedStatement,
  frame: Frame,
  options: CopyOptions,
  client: CopyClient,
): Task<number> {
  const names = columns.map(({ name }) => name);
  const columnTypes = columns.map(({ type }) => type);
  const forceQuote = chosenAmong(options.forceQuote, names, 'FORCE_QUOTE');
  const writer = options.isCsv ? csvWriter(options, columns.length === 1) : textWriter(options);
  const { converter } = options;
  const shortLines =
    !converter && columnTypes.every(ShortLines.suits)
      ? new ShortLines(columnTypes, forceQuote, options, writer, frame)
      : undefined;
  let reservedCharacters = SMALL_CHARACTERS;

  function* writeLine(values: Row, types: readonly Type[], forced: readonly boolean[]): Task {
    let line = '';
    for (let field = 0; field < columns.length; field++) {
      const value = values[field];
      const type = types[field];
      let text: string | null = null;
      if (value !== null && isLongBytea(type, value, frame)) text = yield* formatLongBytea(value);
      else if (value !== null) text = type.sliced ? yield* type.sliced.format(value, frame) : type.format(value, frame);
      if (field > 0) line += options.delimiter;
      if (text === null) line += options.nullText;
      else line += !forced[field] && writer.isPlain(text) ? text : yield* writer.protect(text);
      if (line.length > reservedCharacters) {
        frame.memory.reserve(2 * (line.length - reservedCharacters));
        reservedCharacters = line.length;
      }
      if (sliceOver(2 + ((text?.length ?? 0) >> 7))) yield;
    }
    yield* client.writeCopyRow(converter ? yield* converter.encode(`${line}\n`) : `${line}\n`);
  }

  client.startCopyOut(columns.length);
  if (options.header)
    yield* writeLine(
      names,
      names.map(() => Types.text),
      [],
    );
  const writeRow = (row: Row): Task => writeLine(row, columnTypes, forceQuote);
  const scan = shortLines && wholeScanOf(plan);
  if (scan) return yield* unloadTable(new TableLines(scan, shortLines, frame), writeRow, client);
  let rowCount = 0;
  for (const batch of compilePlan(plan, frame.names.schema)(frame)) {
    if (!Array.isArray(batch)) {
      yield batch;
      continue;
    }
    // Rows of one batch tend to be alike, so after a long one the rest are not tried as short.
    const lines = shortLines && new BatchLines(batch, shortLines);
    if (lines) yield* client.writeCopyRows(lines);
    for (let at = lines?.written ?? 0; at < batch.length; at++) yield* writeRow(batch[at]);
    rowCount += batch.length;
  }
  return rowCount;
}

function* unloadTable(lines: TableLines, writeLongRow: (row: Row) => Task, client: CopyClient): Task<number> {
  for (;;) {
    yield* client.writeCopyRows(lines);
    if (lines.stop === 'end') return lines.rowCount;
    const row = lines.stop instanceof PageMiss ? yield* lines.fetch(lines.stop) : lines.stop;
    if (Array.isArray(row)) yield* writeLongRow(row);
    else if (sliceOver(UNITS_PER_SKIP)) yield;
  }
}

class BatchLines implements LineSource {
  written = 0;

  constructor(
    private readonly rows: readonly Row[],
    private readonly lines: ShortLines,
  ) {}

  next(out: ByteWriter): boolean {
    if (this.written === this.rows.length || !this.lines.write(this.rows[this.written], out)) return false;
    this.written++;
    return true;
  }
}
