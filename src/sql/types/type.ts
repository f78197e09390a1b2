import type { ByteReader, ByteWriter } from '../../base/bytes.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import type { Task } from '../../base/task.ts';
import type { Converter } from './encodings.ts';

/** A 64-bit integer in its one canonical form: a number while it is a safe integer, a bigint beyond. */
export type Int8 = number | bigint;

/**
 * A value carries no type; the plan knows it. Values are never changed once made.
 * Integers of every width are Int8, floats are numbers, the text types, uuid, json and enum labels are
 * strings, bytea is a Buffer, and arrays and records are arrays. Other types say what they use.
 */
export type Datum = boolean | number | bigint | string | object;
export type Value = Datum | null;
export type Row = Value[];

export type ObjectKind =
  | 'regclass'
  | 'regtype'
  | 'regnamespace'
  | 'regrole'
  | 'regproc'
  | 'regprocedure'
  | 'regoper'
  | 'regoperator'
  | 'regconfig'
  | 'regdictionary'
  | 'regcollation';

/** The names of a database's objects, as its search path reads and writes them. */
export interface ObjectNames {
  /** Throws if the text names nothing. */
  oidOf(kind: ObjectKind, text: string): number;
  nameOf(kind: ObjectKind, oid: number): string | undefined;
}

/** DateStyle, IntervalStyle and bytea_output. */
export interface Styles {
  readonly date: 'ISO' | 'SQL' | 'Postgres' | 'German';
  /** Absent until the session has chosen one. Dates are then read and written month first. */
  readonly dateOrder?: 'MDY' | 'DMY' | 'YMD';
  /** Told of each numeric date that is read month first only for want of an order. */
  readonly noteGuess?: (text: string, month: number, day: number) => void;
  readonly interval: 'postgres' | 'postgres_verbose' | 'sql_standard' | 'iso_8601';
  readonly bytea: 'hex' | 'escape';
}

export const DEFAULT_STYLES: Styles = { date: 'ISO', interval: 'postgres', bytea: 'hex' };

/** The session's settings and clock, as far as they change how values are read and written. */
export interface FormatContext {
  /** The canonical name of the TimeZone setting. */
  readonly timeZone: string;
  readonly extraFloatDigits: number;
  readonly styles: Styles;
  /** Microseconds since 2000-01-01 UTC, for `now()` and for input such as `'today'`. */
  readonly transactionStartUs: number;
  readonly catalog?: ObjectNames;
  /** For the lists that reading a long value makes. */
  readonly memory?: MemoryBudget;
  /** Only for a client's own messages, and only if its encoding is not UTF-8. */
  readonly converter?: Converter;
}

/** For text that must be the same in every session. */
export const NEUTRAL_FORMAT: FormatContext = {
  timeZone: 'UTC',
  extraFloatDigits: 1,
  styles: DEFAULT_STYLES,
  transactionStartUs: 0,
};

/** PostgreSQL's `typcategory`: array, boolean, composite, datetime, enum, network, numeric, pseudo, range, string, timespan,
 * user, bit string, unknown, internal. */
export type Category = 'A' | 'B' | 'C' | 'D' | 'E' | 'I' | 'N' | 'P' | 'R' | 'S' | 'T' | 'U' | 'V' | 'X' | 'Z';

/** How a type's values compare. Types with the same Order object compare with each other without a cast. */
export interface Order<T = Datum> {
  compare(a: T, b: T): number;
  /** Appends bytes that sort as `compare` does and are equal just when it says so. No key is a prefix of another. */
  writeKey(value: T, out: ByteWriter): void;
  /** A whole number below `ABBREVIATIONS`. Where those of two values differ, they sort as the values do. */
  abbreviate?(value: T): number;
  /** Its keys tell only which values are equal, so it can order no tree. */
  readonly hasUnsortedKeys?: boolean;
}

/** A language tag by which text, or an array of it, is sorted. For a record, one for each field or null. */
export type Sorting = string | readonly (Sorting | null)[];

/** Unicode's letter case. Only the full form can change a text's length, as from ß to SS. */
export interface Casing {
  readonly isFull: boolean;
  /** For `initcap`. Otherwise a word is a run of letters and digits. */
  readonly hasIcuWords?: boolean;
  /** Only for one that has rules of its own. */
  readonly language?: string;
}

export const ABBREVIATIONS = 2 ** 43;

/** The `(10, 2)` of `numeric(10, 2)`. A typmod is encoded as in PostgreSQL, and -1 means none. */
export interface Modifier<T = Datum> {
  encode(args: readonly number[]): number;
  /** The whole name with its modifier, such as `timestamp(3) with time zone`. */
  describe(typmod: number): string;
  /** An explicit cast cuts a long string where an assignment refuses it. */
  apply(value: T, typmod: number, explicit: boolean): T;
}

/** A type's conversions, for a caller that can pause. */
export interface SlicedForms<T = Datum> {
  parse(text: string, context: FormatContext): Task<T>;
  format(value: T, context: FormatContext): Task<string>;
  receive(bytes: Buffer, context?: FormatContext): Task<T>;
  send(value: T, out: ByteWriter): Task;
}

/** No method is ever given NULL. */
export interface Type<T = Datum> {
  readonly oid: number;
  /** As in `pg_type`: `int4`. */
  readonly name: string;
  /** As in messages: `integer`. */
  readonly sqlName: string;
  readonly category: Category;
  readonly preferred: boolean;
  /** `typlen`: bytes, or -1 where that varies. */
  readonly length: number;
  /** Only for arrays. */
  readonly element?: Type;
  /** Only for records. */
  readonly fields?: readonly Field[];
  /** Only for a record type that has a name: the table, view or composite type whose columns are its fields. */
  readonly declaredBy?: number;
  /** Only for domains, which have no `element` or `fields` of their own. */
  readonly domain?: Domain;
  /** Only for ranges and multiranges, each of which is one of this pair. */
  readonly ranges?: { readonly range: Type; readonly multirange: Type; readonly subtype: Type };
  /** Absent where there is no equality, as for json. */
  readonly order?: Order<T>;
  /** Only for a type that `collated` made. */
  readonly collated?: { readonly plain: Type; readonly sorting: Sorting };
  readonly modifier?: Modifier<T>;
  /** Only for arrays, multiranges and JSON, whose plain conversions refuse more than one call's worth of work. */
  readonly sliced?: SlicedForms<T>;

  /** Only interval reads the typmod, as in `INTERVAL '3' DAY`. The caller still applies it to the result. */
  parse(text: string, context: FormatContext, typmod?: number): T;
  format(value: T, context: FormatContext): string;
  /** Only for an extension's type that is more than a string in JSON. */
  toJson?(value: T): string;
  /** The wire protocol's binary form. `receive` checks its input, and keeps no reference to it. */
  receive(bytes: Buffer): T;
  send(value: T, out: ByteWriter): void;
  /** The stored form, which carries its own length. `read` keeps no reference to the reader's bytes. */
  write(value: T, out: ByteWriter): void;
  read(reader: ByteReader): T;
  skip(reader: ByteReader): void;
}

export interface Field {
  readonly name: string;
  readonly type: Type;
  /** These two are only for a record type that has a name. The position is among the declared columns, dropped ones too. */
  readonly typmod?: number;
  readonly position?: number;
  /** The name of a built-in one, or an oid. */
  readonly collation?: string | number;
}

export interface Domain {
  /** What it was declared over, which may be another domain. */
  readonly parent: Type;
  /** The first type below it that is no domain, and the modifier that the domain gives that. */
  readonly base: Type;
  readonly typmod: number;
}

/** Functions, operators and clients take a domain's values as those of its base type. */
export function baseOf(type: Type): Type {
  return type.domain?.base ?? type;
}

/** The name of a user's type, as messages give it. */
export function sqlNameOf(name: string): string {
  return /^[a-z_][a-z0-9_]*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`;
}
