// COPY's binary format: a header, then each row as a count of fields and each field after its length, then -1.

import { ByteWriter, spanOf } from '../../base/bytes.ts';
import { SqlError } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { NO_ROW } from '../../executor/expressions/evaluator.ts';
import type { Frame } from '../../executor/frame.ts';
import { compilePlan } from '../../executor/operators/compile.ts';
import { nullRow } from '../../executor/rows/row-codec.ts';
import { evaluateInSteps } from '../../executor/write/stored-expression.ts';
import type { PlannedStatement } from '../../sql/planner.ts';
import { receiveValue, sendValue } from '../../sql/types/binary-forms.ts';
import { checkValueSize } from '../../sql/types/value-errors.ts';
import type { CommandFrame } from '../frame.ts';
import type { CopyClient } from './client.ts';
import { badFormat } from './line-reader.ts';
import type { CopyOptions } from './options.ts';
import type { Load } from './row-parser.ts';
import { plainDefaults, storeLine } from './row-parser.ts';

const SIGNATURE = Buffer.from('PGCOPY\n\xff\r\n\0', 'latin1');
const WITH_OIDS = 1 << 16;
const END_OF_ROWS = -1;
const NULL_LENGTH = -1;
/** A row's bytes, and the values made from them. */
const COPIES_OF_A_ROW = 3;
const NO_BYTES: Buffer = Buffer.alloc(0);

/** Reads across the pieces in which the client sends its data. */
class Input {
  private bytes = NO_BYTES;
  private at = 0;
  private hasEnded = false;

  constructor(private readonly client: CopyClient) {}

  /** Undefined unless they have already arrived, in one piece. */
  ready(count: number): Buffer | undefined {
    if (this.at + count > this.bytes.length) return undefined;
    this.at += count;
    return this.bytes.subarray(this.at - count, this.at);
  }

  *isAtEnd(): Task<boolean> {
    while (this.at === this.bytes.length && !this.hasEnded) {
      const piece = yield* this.client.readCopyData();
      this.hasEnded = piece === undefined;
      this.bytes = piece ?? NO_BYTES;
      this.at = 0;
      if (sliceOver(3)) yield;
    }
    return this.hasEnded;
  }

  *take(count: number, lack = 'unexpected EOF in COPY data'): Task<Buffer> {
    const whole = Buffer.allocUnsafe(count);
    for (let end = 0; end < count; ) {
      if (yield* this.isAtEnd()) throw badFormat(lack);
      const copied = this.bytes.copy(whole, end, this.at);
      this.at += copied;
      end += copied;
      if (sliceOver(1 + (copied >> 9))) yield;
    }
    return whole;
  }
}

/** Reserves memory for the largest row so far. */
function rowReserver(memory: MemoryBudget): (rowBytes: number) => void {
  let reservedBytes = 0;
  return (rowBytes) => {
    if (rowBytes <= reservedBytes) return;
    memory.reserve(COPIES_OF_A_ROW * (rowBytes - reservedBytes));
    reservedBytes = rowBytes;
  };
}

function* readHeader(input: Input, reserve: (bytes: number) => void): Task {
  const unknown = 'COPY file signature not recognized';
  if (!SIGNATURE.equals(yield* input.take(SIGNATURE.length, unknown))) throw badFormat(unknown);
  const flags = (yield* input.take(4, 'invalid COPY file header (missing flags)')).readInt32BE();
  if (flags & WITH_OIDS) throw badFormat('invalid COPY file header (WITH OIDS)');
  if (flags >> 16 !== 0) throw badFormat('unrecognized critical flags in COPY file header');
  const noLength = 'invalid COPY file header (missing length)';
  const extensionBytes = (yield* input.take(4, noLength)).readInt32BE();
  if (extensionBytes < 0) throw badFormat(noLength);
  checkValueSize(extensionBytes);
  reserve(extensionBytes);
  yield* input.take(extensionBytes, 'invalid COPY file header (wrong length)');
}

/** Gives the number of rows stored. */
export function* loadBinary(load: Load, frame: CommandFrame, client: CopyClient): Task<number> {
  const { target, positions, options } = load;
  const { columns } = target.table;
  const omitted = plainDefaults(load);
  const input = new Input(client);
  const reserve = rowReserver(frame.memory);
  client.startCopyIn(positions.length, true);
  yield* readHeader(input, reserve);
  let rowCount = 0;
  let line = 1;
  let columnName: string | undefined;
  try {
    for (; !(yield* input.isAtEnd()); line++) {
      const count = (input.ready(2) ?? (yield* input.take(2))).readInt16BE();
      if (count === END_OF_ROWS) {
        if (yield* input.isAtEnd()) break;
        throw badFormat('received copy data after EOF marker');
      }
      if (count !== positions.length) throw badFormat(`row field count is ${count}, expected ${positions.length}`);
      const row = nullRow(columns.length);
      let rowBytes = 0;
      for (const position of positions) {
        const { name, typmod } = columns[position];
        columnName = name;
        const length = (input.ready(4) ?? (yield* input.take(4))).readInt32BE();
        if (length === NULL_LENGTH) continue;
        if (length < 0) throw badFormat('invalid field size');
        checkValueSize(length);
        rowBytes += length;
        if (rowBytes > LIMITS.copyLineBytes)
          throw overLimit('the size of a row in bytes', rowBytes, LIMITS.copyLineBytes);
        reserve(rowBytes);
        const type = target.writer.codec.types[position];
        const value = yield* receiveValue(type, input.ready(length) ?? (yield* input.take(length)), options.converter);
        row[position] = typmod >= 0 && type.modifier ? type.modifier.apply(value, typmod, false) : value;
        if (sliceOver(4 + (length >> 6))) yield;
      }
      for (const [position, check] of load.domainChecks) {
        columnName = columns[position].name;
        yield* evaluateInSteps(check, row, frame);
      }
      columnName = undefined;
      for (const [position, evaluate] of omitted) row[position] = evaluate(NO_ROW, frame);
      if (yield* storeLine(load, row, frame)) rowCount++;
      if (sliceOver(target.units + positions.length)) yield;
    }
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    const where = `COPY ${target.table.name}, line ${line}${columnName === undefined ? '' : `, column ${columnName}`}`;
    throw new SqlError(error.code, error.message, {
      ...error.fields,
      where: [error.fields.where, where].filter(Boolean).join('\n'),
    });
  }
  return rowCount;
}

/** Each row is a message of its own, and the header goes with the first, which is what drivers expect. */
export function* unloadBinary(
  { plan, columns = [] }: PlannedStatement,
  frame: Frame,
  { converter }: CopyOptions,
  client: CopyClient,
): Task<number> {
  const out = new ByteWriter();
  const reserve = rowReserver(frame.memory);
  const send = (): Task => client.writeCopyRow(out.bytes.subarray(0, out.end));
  client.startCopyOut(columns.length, true);
  out.span(spanOf(SIGNATURE));
  out.int32(0);
  out.int32(0);
  let rowCount = 0;
  for (const batch of compilePlan(plan, frame.names.schema)(frame)) {
    if (!Array.isArray(batch)) {
      yield batch;
      continue;
    }
    for (const row of batch) {
      out.int16(columns.length);
      for (const [field, { type }] of columns.entries()) {
        const value = row[field];
        out.int32(NULL_LENGTH);
        if (value === null) continue;
        const start = out.end;
        yield* sendValue(type, value, out, converter);
        out.int32At(start - 4, out.end - start);
        reserve(out.end);
        if (sliceOver(2 + ((out.end - start) >> 6))) yield;
      }
      yield* send();
      out.reset();
    }
    rowCount += batch.length;
  }
  out.int16(END_OF_ROWS);
  yield* send();
  return rowCount;
}
