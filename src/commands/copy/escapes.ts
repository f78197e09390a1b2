// A field as it is written in text or CSV, from its value and back. A field may be long, so both are tasks.

import { ByteWriter, type Span } from '../../base/bytes.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { decodeUtf8 } from '../../sql/types/string.ts';
import { BACKSLASH, badFormat } from './line-reader.ts';
import { type CopyOptions, END_MARKER } from './options.ts';

const CONTROLS = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };
const CONTROL_OF_LETTER = new Map(
  Object.entries(CONTROLS).map(([letter, control]) => [letter.charCodeAt(0), control.charCodeAt(0)]),
);
const LETTER_OF_CONTROL = new Map(Object.entries(CONTROLS).map(([letter, control]) => [control, letter]));
const NUMERIC_ESCAPE = /^(?:([0-7]{1,3})|x([0-9A-Fa-f]{1,2}))/;
const PERIOD = 0x2e;

/** Characters handled between looks at the clock. */
const STRIDE = 1024;

export function* unescapeText({ bytes, start, end }: Span): Task<string> {
  const out = new ByteWriter(end - start);
  for (let at = start; at < end; at++) {
    if (out.end % STRIDE === STRIDE - 1 && sliceOver(STRIDE / 8)) yield;
    if (bytes[at] !== BACKSLASH) {
      out.uint8(bytes[at]);
    } else if (++at < end) {
      if (bytes[at] === PERIOD) throw badFormat('end-of-copy marker is not alone on its line');
      const control = CONTROL_OF_LETTER.get(bytes[at]);
      const numeric =
        control || bytes[at] === BACKSLASH
          ? null
          : NUMERIC_ESCAPE.exec(bytes.toString('latin1', at, Math.min(at + 3, end)));
      if (numeric) at += numeric[0].length - 1;
      out.uint8(numeric ? Number.parseInt(numeric[1] ?? numeric[2], numeric[1] ? 8 : 16) : (control ?? bytes[at]));
    }
  }
  return decodeUtf8(out.bytes.subarray(0, out.end));
}

export function* unquoteCsv({ bytes, start, end }: Span, options: CopyOptions): Task<string> {
  const quote = options.quote.charCodeAt(0);
  const escaper = options.escape.charCodeAt(0);
  const out = new ByteWriter(end - start);
  let isQuoted = false;
  for (let at = start, steps = 1; at < end; at++, steps++) {
    if (steps % STRIDE === 0 && sliceOver(STRIDE / 16)) yield;
    const isEscape =
      isQuoted && bytes[at] === escaper && at + 1 < end && (bytes[at + 1] === quote || bytes[at + 1] === escaper);
    if (isEscape) out.uint8(bytes[++at]);
    else if (bytes[at] === quote) isQuoted = !isQuoted;
    else out.uint8(bytes[at]);
  }
  return out.bytes.toString('utf8', 0, out.end);
}

export interface FieldWriter {
  /** The characters that a field cannot have as they are. */
  readonly specials: string;
  /** Whether the text would be read back as NULL or as the end of the data. */
  isMarker(text: string): boolean;
  /** Whether the text can stand as it is. */
  isPlain(text: string): boolean;
  protect(text: string): Task<string>;
  protectShort(text: string): string;
}

function anyOf(characters: string, flags: string): RegExp {
  const codes = [...characters].map((character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
  return new RegExp(`[${codes.join('')}]`, flags);
}

function replaceAtOnce(text: string, pattern: RegExp, replace: (character: string) => string): string {
  const replaced = text.replace(pattern, replace);
  spend(2 + (text.length >> 6) + replaced.length - text.length);
  return replaced;
}

function* replaceInStrides(text: string, pattern: RegExp, replace: (character: string) => string): Task<string> {
  let result = '';
  for (let at = 0; at < text.length; at += STRIDE) {
    result += replaceAtOnce(text.slice(at, at + STRIDE), pattern, replace);
    if (sliceOver(0)) yield;
  }
  return result;
}

export function textWriter({ delimiter }: CopyOptions): FieldWriter {
  const specials = `\\${delimiter}${Object.values(CONTROLS).join('')}`;
  const special = anyOf(specials, 'g');
  const escapeOne = (character: string): string => `\\${LETTER_OF_CONTROL.get(character) ?? character}`;
  return {
    specials,
    isMarker: () => false,
    isPlain: (text) => text.search(special) < 0,
    protect: (text) => replaceInStrides(text, special, escapeOne),
    protectShort: (text) => replaceAtOnce(text, special, escapeOne),
  };
}

export function csvWriter(
  { delimiter, quote, escape: escaper, nullText }: CopyOptions,
  isOnlyField: boolean,
): FieldWriter {
  const specials = `${delimiter}${quote}\r\n`;
  const special = anyOf(specials, '');
  const escaped = anyOf(`${quote}${escaper}`, 'g');
  const escapeOne = (character: string): string => escaper + character;
  const isMarker = (text: string): boolean => text === nullText || (isOnlyField && text === END_MARKER);
  return {
    specials,
    isMarker,
    isPlain: (text) => !isMarker(text) && !special.test(text),
    *protect(text) {
      return `${quote}${yield* replaceInStrides(text, escaped, escapeOne)}${quote}`;
    },
    protectShort: (text) => `${quote}${replaceAtOnce(text, escaped, escapeOne)}${quote}`,
  };
}
