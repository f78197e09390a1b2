// A value as bytes, in a form that is the same under every version of Node:
//   the length of the text (4 bytes), the text (devalue's JSON, in UTF-8), the attachments
// 1. Byte arrays and long strings are attachments, which the text names by offset and length. They are copied once
//    on the way out. On the way in, a byte array is a view of the bytes that were read.
// 2. Plain data comes back exactly. An instance of a class is refused, so an error travels as its `ErrorData`.
import { parse, stringify } from 'devalue';

const LENGTH_BYTES = 4;
/** Escaping a string takes a step of JavaScript for each character, and attaching it takes one native copy. */
const LONGEST_INLINE_STRING = 256;
/** A request may have tens of thousands of parameters, which `JSON.stringify` writes ten times as fast as devalue. */
const LONGEST_INLINE_LIST = 256;

/** UTF-8 cannot hold a lone surrogate, so a string that has one goes as UTF-16. */
type Form = 'buffer' | 'bytes' | 'utf8' | 'utf16le';
type Reference = [form: Form, offset: number, length: number];

function formOf(item: unknown): Form | undefined {
  if (item instanceof Uint8Array) return Buffer.isBuffer(item) ? 'buffer' : 'bytes';
  if (typeof item !== 'string' || item.length <= LONGEST_INLINE_STRING) return undefined;
  return item.isWellFormed() ? 'utf8' : 'utf16le';
}

function isExactInJson(item: unknown): boolean {
  if (typeof item === 'number') return Number.isFinite(item) && !Object.is(item, -0);
  if (typeof item !== 'object') return typeof item === 'string' || typeof item === 'boolean';
  if (Array.isArray(item)) return !item.includes(undefined) && item.every(isExactInJson);
  return (
    item === null || (Object.getPrototypeOf(item) === Object.prototype && Object.values(item).every(isExactInJson))
  );
}

function textIfLongList(item: unknown): string | undefined {
  return Array.isArray(item) && item.length > LONGEST_INLINE_LIST && isExactInJson(item)
    ? JSON.stringify(item)
    : undefined;
}

/** devalue refuses a key named `__proto__`, which a client can give to a startup parameter. */
function entriesIfRefused(item: unknown): [string, unknown][] | undefined {
  return typeof item === 'object' && item && Object.hasOwn(item, '__proto__') ? Object.entries(item) : undefined;
}

/** Knows its size before any large part has been copied. */
export class Encoded {
  readonly length: number;
  private readonly text: string;
  private readonly attachments: [item: string | Uint8Array, form: Form][] = [];

  constructor(value: unknown) {
    let attachedBytes = 0;
    const attach = (item: string | Uint8Array): Reference | undefined => {
      const form = formOf(item);
      if (!form) return undefined;
      const length = typeof item === 'string' ? Buffer.byteLength(item, form as BufferEncoding) : item.length;
      this.attachments.push([item, form]);
      attachedBytes += length;
      return [form, attachedBytes - length, length];
    };
    this.text = stringify(value, { at: attach, json: textIfLongList, entries: entriesIfRefused });
    this.length = LENGTH_BYTES + Buffer.byteLength(this.text) + attachedBytes;
  }

  writeTo(target: Buffer, start: number): void {
    const textBytes = target.write(this.text, start + LENGTH_BYTES);
    let at = target.writeUInt32BE(textBytes, start) + textBytes;
    for (const [item, form] of this.attachments) {
      if (typeof item === 'string') {
        at += target.write(item, at, form as BufferEncoding);
      } else {
        target.set(item, at);
        at += item.length;
      }
    }
  }
}

/** Throws if the bytes are malformed. */
export function decode(bytes: Buffer): unknown {
  const textEnd = LENGTH_BYTES + bytes.readUInt32BE();
  const attached = bytes.subarray(textEnd);
  const detach = ([form, offset, length]: Reference): string | Uint8Array => {
    const part = attached.subarray(offset, offset + length);
    if (part.length !== length) throw new RangeError('an attachment is cut short');
    if (form === 'bytes') return new Uint8Array(part.buffer, part.byteOffset, length);
    return form === 'buffer' ? part : part.toString(form);
  };
  return parse(bytes.toString('utf8', LENGTH_BYTES, textEnd), {
    at: detach,
    json: JSON.parse,
    entries: Object.fromEntries,
  });
}
