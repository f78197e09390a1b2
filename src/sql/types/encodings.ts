// PostgreSQL's character encodings, by name and number. Text is always stored as UTF-8, and iconv-lite converts it.

import iconv from 'iconv-lite';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { isHighSurrogate } from './string.ts';

export interface Encoding {
  readonly name: string;
  readonly id: number;
  /** iconv-lite's name for it. Absent where it has none. */
  readonly codec?: string;
}

/**
 * In the order of their numbers: the name, then the codec, then any other names. As browsers do, iconv-lite takes
 * `iso88591` and `iso88599` to mean Windows' code pages, so those two go by number.
 */
const LISTED = `SQL_ASCII utf8, EUC_JP eucjp, EUC_CN euccn, EUC_KR euckr, EUC_TW -, EUC_JIS_2004 -, UTF8 utf8 unicode,
  MULE_INTERNAL -, LATIN1 cp28591 iso88591, LATIN2 iso88592, LATIN3 iso88593, LATIN4 iso88594, LATIN5 cp28599 iso88599, LATIN6 iso885910,
  LATIN7 iso885913, LATIN8 iso885914, LATIN9 iso885915, LATIN10 iso885916, WIN1256 windows1256,
  WIN1258 windows1258 abc tcvn tcvn5712 vscii, WIN866 cp866 alt windows866, WIN874 windows874, KOI8R koi8r koi8,
  WIN1251 windows1251 win, WIN1252 windows1252, ISO_8859_5 iso88595, ISO_8859_6 iso88596, ISO_8859_7 iso88597,
  ISO_8859_8 iso88598, WIN1250 windows1250, WIN1253 windows1253, WIN1254 windows1254, WIN1255 windows1255,
  WIN1257 windows1257, KOI8U koi8u, SJIS shiftjis mskanji win932 windows932, BIG5 cp950 win950 windows950,
  GBK gbk win936 windows936, UHC cp949 win949 windows949, GB18030 gb18030, JOHAB -, SHIFT_JIS_2004 -`
  .split(',')
  .map((entry) => entry.trim().split(' '));

export const ENCODINGS: readonly Encoding[] = LISTED.map(([name, codec], id) => ({
  name,
  id,
  codec: codec === '-' ? undefined : codec,
}));

const keyOf = (name: string): string => name.toLowerCase().replace(/[^a-z\d]/g, '');
const BY_KEY = new Map(LISTED.flatMap((names, id) => names.map((name) => [keyOf(name), ENCODINGS[id]])));
const LONGEST_NAME = 63;

/** Case and punctuation are ignored. */
export function findEncoding(name: string): Encoding | undefined {
  return name.length > LONGEST_NAME || keyOf(name) === '' ? undefined : BY_KEY.get(keyOf(name));
}

/** Undefined for an encoding whose bytes are taken as they are. SQL_ASCII asks for that too. */
export function converterOf({ name, codec }: Encoding): Converter | undefined {
  if (!codec) throw unsupported(`the encoding ${name}`);
  return codec === 'utf8' ? undefined : new Converter(name, codec);
}

function hexOf(bytes: Buffer): string {
  return Array.from(bytes, (byte) => `0x${byte.toString(16).padStart(2, '0')}`).join(' ');
}

/** Converted between looks at the clock, as bytes or as characters. */
const STRIDE = 2048;
/** What iconv-lite gives for bytes that stand for no character. */
export const STAND_IN = '\ufffd';

/** iconv-lite puts a stand-in where a character has no equivalent, and these refuse it instead. */
export class Converter {
  /** For each byte or character. */
  private readonly unitsPerItem: number;

  constructor(
    readonly name: string,
    private readonly codec: string,
  ) {
    this.unitsPerItem = /^(EUC|SJIS|BIG5|GB|UHC)/.test(name) ? 1 / 2 : 1 / 8;
  }

  invalidBytes(): SqlError {
    return new SqlError(SqlState.characterNotInRepertoire, `invalid byte sequence for encoding "${this.name}"`);
  }

  /** Gives the text of each piece in turn, with stand-ins. A piece may end within a character, and none ends them. */
  decoder(): (piece?: Buffer) => string {
    const decoder = iconv.getDecoder(this.codec, { stripBOM: false });
    return (piece) => {
      this.spendOn(piece?.length ?? 0);
      return (piece ? decoder.write(piece) : decoder.end()) ?? '';
    };
  }

  *decode(bytes: Buffer): Task<string> {
    const decode = this.decoder();
    let text = '';
    for (let at = 0; at < bytes.length + STRIDE; at += STRIDE) {
      const piece = decode(at < bytes.length ? bytes.subarray(at, at + STRIDE) : undefined);
      if (piece.includes(STAND_IN) || piece.includes('\0')) throw this.invalidBytes();
      text += piece;
      if (sliceOver(0)) yield;
    }
    return text;
  }

  /** For a message, which must get through: a character with no equivalent becomes a question mark. */
  encodeLoosely(text: string): Buffer {
    this.spendOn(text.length);
    return iconv.encode(text, this.codec);
  }

  *encode(text: string): Task<Buffer> {
    const pieces: Buffer[] = [];
    for (let start = 0, end = 0; start < text.length; start = end) {
      end = start + STRIDE;
      if (isHighSurrogate(text.charCodeAt(end - 1))) end++;
      const piece = text.slice(start, end);
      const bytes = this.encodeLoosely(piece);
      if (!this.survives(piece, bytes)) this.refuseLost(piece);
      pieces.push(bytes);
      if (sliceOver(0)) yield;
    }
    return Buffer.concat(pieces);
  }

  private spendOn(items: number): void {
    spend(5 + Math.floor(items * this.unitsPerItem));
  }

  private survives(text: string, bytes: Buffer): boolean {
    this.spendOn(text.length);
    return !text.includes(STAND_IN) && iconv.decode(bytes, this.codec, { stripBOM: false }) === text;
  }

  private refuseLost(text: string): void {
    for (const character of new Set(text)) {
      if (this.survives(character, this.encodeLoosely(character))) continue;
      const what = `character with byte sequence ${hexOf(Buffer.from(character))} in encoding "UTF8"`;
      throw new SqlError(SqlState.untranslatableCharacter, `${what} has no equivalent in encoding "${this.name}"`);
    }
  }
}
