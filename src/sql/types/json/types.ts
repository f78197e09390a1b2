// A json value is the text that was given. A jsonb value is its canonical text, as PostgreSQL prints it,
// so storing, reading and sending one converts nothing, and the operators only scan. So is a jsonpath.

import type { ByteWriter } from '../../../base/bytes.ts';
import { atOnce, FINISHED, type Task } from '../../../base/task.ts';
import { badBinary } from '../array-members.ts';
import { decodeUtf8, textStorage } from '../string.ts';
import type { FormatContext, SlicedForms, Type } from '../type.ts';
import { READING, toJsonb } from './canonical.ts';
import { jsonbOrder } from './order.ts';
import { parsePath } from './path-parser.ts';
import { printPath } from './path-printer.ts';
import { scanJson } from './scanner.ts';

const WIRE_VERSION = 1;

const common = { category: 'U', preferred: false, length: -1, format: (text: string) => text, ...textStorage } as const;

function afterVersion(bytes: Buffer, name: string): string {
  if (bytes[0] !== WIRE_VERSION) throw badBinary(`unsupported ${name} version number ${bytes[0] ?? 0}`);
  return decodeUtf8(bytes.subarray(1));
}

function sendWithVersion(text: string, out: ByteWriter): void {
  out.uint8(WIRE_VERSION);
  out.utf8(text);
}

function documentType(
  oid: number,
  name: string,
  read: (text: string, context: FormatContext | undefined) => Task<string>,
  textOf: (bytes: Buffer) => string,
  send: Type<string>['send'],
): Type<string> {
  const sliced: SlicedForms<string> = {
    parse: read,
    receive: (bytes, context) => read(textOf(bytes), context),
    *format(text) {
      yield* FINISHED;
      return text;
    },
    send(text, out) {
      send(text, out);
      return FINISHED;
    },
  };
  const parse: Type<string>['parse'] = (text, context) => atOnce(read(text, context), READING);
  return {
    ...common,
    oid,
    name,
    sqlName: name,
    sliced,
    parse,
    receive: (bytes) => atOnce(sliced.receive(bytes), READING),
    send,
  };
}

function* checkJson(text: string): Task<string> {
  yield* scanJson(text);
  return text;
}

export const jsonType = documentType(114, 'json', checkJson, decodeUtf8, (text, out) => out.utf8(text));

export const jsonbType: Type<string> = {
  ...documentType(
    3802,
    'jsonb',
    (text, context) => toJsonb(text, context?.memory),
    (bytes) => afterVersion(bytes, 'jsonb'),
    sendWithVersion,
  ),
  order: jsonbOrder,
};

function canonicalPath(text: string): string {
  return printPath(parsePath(text));
}

export const jsonpathType: Type<string> = {
  ...common,
  oid: 4072,
  name: 'jsonpath',
  sqlName: 'jsonpath',
  parse: canonicalPath,
  receive: (bytes) => canonicalPath(afterVersion(bytes, 'jsonpath')),
  send: sendWithVersion,
};
