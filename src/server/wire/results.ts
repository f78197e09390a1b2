// Results as wire messages.

import { spanOf } from '../../base/bytes.ts';
import { isPause, sliceOver, spend, type Task } from '../../base/task.ts';
import type { Completion, ResultFormats, ResultShape, Session } from '../../session/protocol/contract.ts';
import type { ResultColumn } from '../../sql/plan/statement.ts';
import { sendValue } from '../../sql/types/binary-forms.ts';
import { formatLongBytea, isLongBytea } from '../../sql/types/bytea.ts';
import { isHighSurrogate } from '../../sql/types/string.ts';
import { baseOf, type FormatContext, type Row, type Type } from '../../sql/types/type.ts';
import { checkRowSize } from '../network/buffer-limits.ts';
import type { Outbox } from './outbox.ts';
import { MessageWriter, Reply } from './writer.ts';

export const TEXT = 0;
export const BINARY = 1;

export function formatAt(formats: ResultFormats, position: number): number {
  return formats.length === 0 ? TEXT : formats[formats.length === 1 ? 0 : position];
}

/** A whole RowDescription that says text for every column, and the place of each of those format codes. */
interface Description {
  message: MessageWriter;
  formatOffsets: number[];
}

const descriptions = new WeakMap<readonly ResultColumn[], Description>();

function describe(columns: readonly ResultColumn[], out: MessageWriter): Description {
  const message = new MessageWriter();
  message.client = out.client;
  message.begin(Reply.rowDescription);
  message.int16(columns.length);
  const formatOffsets = columns.map(({ name, type, typmod, origin }) => {
    message.string(name);
    message.int32(origin?.table ?? 0);
    message.int16(origin?.attributeNumber ?? 0);
    message.int32(baseOf(type).oid);
    message.int16(type.length);
    message.int32(type.domain?.typmod ?? typmod);
    message.int16(TEXT);
    return message.end - 1;
  });
  message.finish();
  const description = { message, formatOffsets };
  // Sessions share the cache, so it holds only UTF-8, and nothing of theirs.
  if (!out.client?.converter) descriptions.set(columns, description);
  message.client = undefined;
  return description;
}

export function writeRowDescription(out: MessageWriter, { columns, formats }: ResultShape): void {
  const { message, formatOffsets } = (!out.client?.converter && descriptions.get(columns)) || describe(columns, out);
  const start = out.end;
  out.span(message);
  if (formats.length === 0) return;
  for (let i = 0; i < formatOffsets.length; i++) out.bytes[start + formatOffsets[i]] = formatAt(formats, i);
}

export function writeParameterDescription(out: MessageWriter, types: readonly Type[]): void {
  out.begin(Reply.parameterDescription);
  out.int16(types.length);
  for (const type of types) out.int32(type.oid);
  out.finish();
  spend(types.length);
}

const PIECE_CHARACTERS = 64 * 1024;

function* writeLongText(out: Outbox, text: string): Task {
  const bytes = Buffer.byteLength(text);
  if (sliceOver(bytes >> 7)) yield;
  out.ensure(bytes + PIECE_CHARACTERS);
  out.reserve(bytes);
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + PIECE_CHARACTERS;
    if (isHighSurrogate(text.charCodeAt(end - 1))) end++;
    out.utf8(text.slice(start, end));
    if (sliceOver(PIECE_CHARACTERS >> 6)) yield;
  }
}

export function* writeRows(out: Outbox, rows: readonly Row[], shape: ResultShape, context: FormatContext): Task {
  const { columns, formats } = shape;
  const { converter } = context;
  for (let r = 0; r < rows.length; r++) {
    const row = rows[r];
    const rowAt = out.end;
    out.begin(Reply.dataRow);
    out.int16(columns.length);
    for (let i = 0; i < columns.length; i++) {
      const value = row[i];
      out.int32(-1);
      const valueAt = out.end;
      if (value !== null) {
        const { type } = columns[i];
        const { sliced } = type;
        if (formatAt(formats, i) !== BINARY) {
          let text: string;
          if (isLongBytea(type, value, context)) text = yield* formatLongBytea(value);
          else text = sliced ? yield* sliced.format(value, context) : type.format(value, context);
          if (converter) out.span(spanOf(yield* converter.encode(text)));
          else if (text.length > PIECE_CHARACTERS) yield* writeLongText(out, text);
          else out.utf8(text);
        } else if (sliced || converter) yield* sendValue(type, value, out, converter);
        else type.send(value, out);
        out.int32At(valueAt - 4, out.end - valueAt);
      }
      if (out.full) {
        checkRowSize(out.end - rowAt);
        out.reserve();
      }
      if (sliceOver(1 + ((out.end - valueAt) >> 6))) yield;
    }
    out.finish();
    if (out.full) yield* out.flushAndWait();
  }
}

export function writeCommandTag(out: MessageWriter, { command, rowCount }: Completion): void {
  out.begin(Reply.commandComplete);
  out.utf8(command);
  if (rowCount !== undefined) {
    // The zero is where PostgreSQL once gave the new row's oid.
    out.utf8(command === 'INSERT' ? ' 0 ' : ' ');
    out.utf8(String(rowCount));
  }
  out.uint8(0);
  out.finish();
}

export function writeCopyStart(out: MessageWriter, type: number, columnCount: number, isBinary = false): void {
  const format = isBinary ? BINARY : TEXT;
  out.begin(type);
  out.uint8(format);
  out.int16(columnCount);
  for (let i = 0; i < columnCount; i++) out.int16(format);
  out.finish();
}

export function* writeNotifications(out: Outbox, session: Session): Task {
  for (const notification of session.notifications()) {
    if (isPause(notification)) {
      yield notification;
      continue;
    }
    out.begin(Reply.notification);
    out.int32(notification.senderId);
    out.string(notification.channel);
    out.string(notification.payload);
    out.finish();
    if (out.full) yield* out.flushAndWait();
    if (sliceOver(2 + (notification.payload.length >> 6))) yield;
  }
  out.flush();
}
