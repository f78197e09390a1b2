// The lines of a COPY TO of a whole table, made from its stored rows without building values that are not needed.

import type { ByteWriter, Span } from '../../base/bytes.ts';
import { spend, type Task } from '../../base/task.ts';
import { holdRow, UNRESERVED_ROW_BYTES } from '../../executor/expressions/footprint.ts';
import type { Frame } from '../../executor/frame.ts';
import { nullRow, type RowCodec, type RowDecoder, StoredRow, tableCodec } from '../../executor/rows/row-codec.ts';
import { type ScanUsage, scanUsageFor } from '../../executor/schema/usage.ts';
import type { Plan, Scan } from '../../sql/plan/plan.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Row } from '../../sql/types/type.ts';
import type { Cursor } from '../../storage/contract.ts';
import { afterMiss, PageMiss } from '../../storage/pages/miss.ts';
import type { LineSource } from './client.ts';
import { SHORT_BYTES, type ShortLines } from './short-lines.ts';

/** The scan, if the plan only gives some columns of every row, in the table's own order of both. */
export function wholeScanOf(plan: Plan): Scan | undefined {
  const scan = plan.kind === 'project' ? plan.input : plan;
  if (scan.kind !== 'scan' || scan.ranges || scan.index?.storage) return undefined;
  if (plan.kind !== 'project') return scan;
  const { columns } = scan;
  const isUnchanged =
    plan.values.length === columns.length &&
    plan.values.every((value, slot) => value.kind === 'column' && value.id === columns[slot].id);
  return isUnchanged ? scan : undefined;
}

export class TableLines implements LineSource {
  /** Including those that were left to the caller. */
  rowCount = 0;
  /** Why `next` last gave no line: what the cursor said or threw, or a row too long to write without a pause. */
  stop: 'end' | 'again' | PageMiss | Row = 'again';
  private readonly usage: ScanUsage;
  private readonly cursor: Cursor;
  private readonly codec: RowCodec;
  private readonly decode: RowDecoder;
  private readonly blank: Row;
  private readonly positions: readonly number[];
  private readonly storedRow = new StoredRow();

  constructor(
    scan: Scan,
    private readonly lines: ShortLines,
    private readonly frame: Frame,
  ) {
    const { table, positions, reverse } = scan;
    this.usage = scanUsageFor(scan);
    this.usage.begin(frame.statementStartUs);
    this.positions = positions;
    this.codec = tableCodec(table, frame.names.schema);
    this.decode = this.codec.decoder(positions);
    this.blank = nullRow(positions.length);
    this.cursor = frame.view.scan(table.storage, undefined, undefined, reverse);
  }

  /** Reads on past a miss. Gives the row that it came to, if any. */
  *fetch(miss: PageMiss): Task<Row | undefined> {
    const step = yield* afterMiss(miss, () => this.cursor.next());
    if (step !== 'entry') return undefined;
    this.rowCount++;
    this.usage.rows++;
    return this.decodeRow(this.cursor.value);
  }

  next(out: ByteWriter): boolean {
    const step = this.step();
    if (step !== 'entry') {
      this.stop = step;
      return false;
    }
    this.rowCount++;
    this.usage.rows++;
    const stored = this.cursor.value;
    const start = out.end;
    spend((stored.end - stored.start) >> 6);
    if (stored.end - stored.start <= SHORT_BYTES && this.transcribe(stored, out)) return true;
    out.end = start;
    const row = this.decodeRow(stored);
    if (stored.end - stored.start <= UNRESERVED_ROW_BYTES && this.lines.write(row, out)) return true;
    this.stop = row;
    return false;
  }

  private step(): ReturnType<Cursor['next']> | PageMiss {
    try {
      return this.cursor.next();
    } catch (error) {
      if (error instanceof PageMiss) return error;
      throw error;
    }
  }

  private decodeRow(stored: Span): Row {
    const row = this.decode(stored, this.blank.slice());
    if (stored.end - stored.start > UNRESERVED_ROW_BYTES) holdRow(this.frame, this.codec, approximateBytes(row));
    return row;
  }

  /** False for a long line, or a row older than one of the columns. */
  private transcribe(stored: Span, out: ByteWriter): boolean {
    const { positions, lines, storedRow } = this;
    const { types } = this.codec;
    const { reader } = storedRow;
    storedRow.open(stored);
    const limit = out.end + SHORT_BYTES;
    for (let position = 0, field = 0; field < positions.length; position++) {
      if (position >= storedRow.columnCount) return false;
      const isNull = storedRow.isNull(position);
      if (position === positions[field]) {
        if (!lines.writeStored(field++, isNull ? undefined : reader, out) || out.end > limit) return false;
      } else if (!isNull) types[position].skip(reader);
    }
    lines.endLine(out);
    return true;
  }
}
