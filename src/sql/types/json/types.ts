// A json value is the text that was given. A jsonb value is its canonical text, as PostgreSQL prints it,
// so storing, reading and sending one converts nothing, and `->` on either type only scans.

import type { ByteWriter } from '../../../base/bytes.ts';
import { badBinary } from '../array-members.ts';
import { decodeUtf8, textStorage } from '../string.ts';
import type { Type } from '../type.ts';
import { parseJsonb } from './canonical.ts';
import { jsonbOrder } from './order.ts';
import { JsonScanner } from './scanner.ts';

const JSONB_WIRE_VERSION = 1;

function checkJson(text: string): string {
  const scanner = new JsonScanner(text);
  scanner.skip();
  scanner.expectEnd();
  return text;
}

const common = { category: 'U', preferred: false, length: -1, format: (text: string) => text, ...textStorage } as const;

export const jsonType: Type<string> = {
  ...common,
  oid: 114,
  name: 'json',
  sqlName: 'json',
  parse: checkJson,
  receive: (bytes) => checkJson(decodeUtf8(bytes)),
  send: (text, out) => out.utf8(text),
};

export const jsonbType: Type<string> = {
  ...common,
  oid: 3802,
  name: 'jsonb',
  sqlName: 'jsonb',
  order: jsonbOrder,
  parse: parseJsonb,
  receive(bytes: Buffer): string {
    if (bytes[0] !== JSONB_WIRE_VERSION) throw badBinary(`unsupported jsonb version number ${bytes[0] ?? 0}`);
    return parseJsonb(decodeUtf8(bytes.subarray(1)));
  },
  send(text: string, out: ByteWriter): void {
    out.uint8(JSONB_WIRE_VERSION);
    out.utf8(text);
  },
};
