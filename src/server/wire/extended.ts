// The extended protocol's messages, decoded into calls on a session.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import type { ParameterInput, ResultFormats, ResultShape, Session } from '../../session/protocol/contract.ts';
import { type MessageReader, violation } from './reader.ts';
import { BINARY, formatAt, TEXT, writeParameterDescription, writeRowDescription } from './results.ts';
import { type MessageWriter, Reply } from './writer.ts';

const STATEMENT = 0x53;
const PORTAL = 0x50;
const ALL_TEXT: ResultFormats = [];

function readFormats(message: MessageReader): ResultFormats {
  const count = message.uint16();
  if (count === 0) return ALL_TEXT;
  const formats: number[] = [];
  for (let i = 0; i < count; i++) {
    const format = message.uint16();
    if (format !== TEXT && format !== BINARY) {
      throw new SqlError(SqlState.invalidParameterValue, `unsupported format code: ${format}`);
    }
    formats.push(format);
  }
  spend(count);
  return formats;
}

function readParameter(message: MessageReader, format: number, length: number): ParameterInput {
  if (length === -1) return null;
  if (format === TEXT) return message.text(length);
  return message.bytes.subarray(message.take(length), message.at);
}

function writeShape(out: MessageWriter, shape: ResultShape | undefined): void {
  if (shape) writeRowDescription(out, shape);
  else out.signal(Reply.noData);
}

export function* answerLongQuery(message: MessageReader, session: Session): Task {
  const sql = yield* message.longString();
  message.finish();
  yield* session.query(sql);
}

export function* answerParse(message: MessageReader, session: Session, out: MessageWriter): Task {
  const name = message.name();
  const sql = message.isLong ? yield* message.longString() : message.string();
  const oids: number[] = [];
  for (let count = message.uint16(); count > 0; count--) oids.push(message.int32() >>> 0);
  message.finish();
  yield* session.prepare(name, sql, oids);
  out.signal(Reply.parseComplete);
}

export function* answerBind(message: MessageReader, session: Session, out: MessageWriter): Task {
  const portal = message.string();
  const statement = message.name();
  const formats = readFormats(message);
  const count = message.uint16();
  if (formats.length > 1 && formats.length !== count) {
    throw violation(`bind message has ${formats.length} parameter formats but ${count} parameters`);
  }
  const parameters: ParameterInput[] = [];
  for (let i = 0; i < count; i++) {
    const start = message.at;
    const format = formatAt(formats, i);
    const length = message.int32();
    const isLongText = format === TEXT && length > LIMITS.connectionBufferBytes;
    parameters.push(isLongText ? yield* message.longText(length) : readParameter(message, format, length));
    if (sliceOver(1 + ((message.at - start) >> 7))) yield;
  }
  const resultFormats = readFormats(message);
  message.finish();
  yield* session.bind(portal, statement, parameters, resultFormats);
  out.signal(Reply.bindComplete);
}

export function answerDescribe(message: MessageReader, session: Session, out: MessageWriter): Task | undefined {
  const kind = message.uint8();
  const name = message.string();
  message.finish();
  if (kind === STATEMENT) return describeStatement(name, session, out);
  if (kind !== PORTAL) throw violation(`invalid DESCRIBE message subtype ${kind}`);
  writeShape(out, session.describePortal(name));
  return undefined;
}

function* describeStatement(name: string, session: Session, out: MessageWriter): Task {
  const { parameterTypes, columns } = yield* session.describeStatement(name);
  writeParameterDescription(out, parameterTypes);
  writeShape(out, columns && { columns, formats: ALL_TEXT });
}

export function* answerExecute(message: MessageReader, session: Session, out: MessageWriter): Task {
  const portal = message.string();
  const maxRows = Math.max(0, message.int32());
  message.finish();
  if (yield* session.execute(portal, maxRows)) out.signal(Reply.portalSuspended);
}

export function answerClose(message: MessageReader, session: Session, out: MessageWriter): void {
  const kind = message.uint8();
  const name = message.string();
  message.finish();
  if (kind === PORTAL) session.closePortal(name);
  else if (kind === STATEMENT) session.closeStatement(name);
  else throw violation(`invalid CLOSE message subtype ${kind}`);
  out.signal(Reply.closeComplete);
}
