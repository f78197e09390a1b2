// One database's decoded schema.
// 1. Readers with equal stamps of the schema's tree see equal schemas.
// 2. Every command that changes the schema gives it a version number that was never used before.
// 3. Sessions that miss together share one decoding, which any of them can carry on.

import type { Span } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import { C_LOCALE, type Locale } from '../../sql/schema/locales.ts';
import type { Namespace, Oid, SchemaObject } from '../../sql/schema/objects.ts';
import { Schema } from '../../sql/schema/schema.ts';
import type { Reader } from '../../storage/contract.ts';
import { HEADER_OID, keyOfOid, PUBLIC_OID, SCHEMA_TREE } from './layout.ts';

export const SCHEMA_FORMAT = 2;

export interface Header {
  readonly format: number;
  /** 0 until the first change, when nothing is stored yet. */
  readonly version: number;
  /** Of all the stored objects. */
  readonly sizeBytes: number;
  /** The release of the time zone rules that keys were computed under. Absent while no definition has needed them. */
  readonly zoneRules?: string;
  /** The same for ICU. */
  readonly icu?: string;
}

export interface SchemaVersion {
  readonly header: Header;
  readonly schema: Schema;
}

interface Decoding extends SchemaVersion {
  readonly stamp: number;
  /** Undefined once it is whole. */
  nextOid: Oid | undefined;
}

const PUBLIC_NAMESPACE: Namespace = {
  kind: 'namespace',
  oid: PUBLIC_OID,
  name: 'public',
  comment: 'standard public schema',
};

export function decodeEntry<Entry>({ bytes, start, end }: Span): Entry {
  spend(20 + ((end - start) >> 3));
  return JSON.parse(bytes.toString('utf8', start, end)) as Entry;
}

export class SchemaCache {
  private newest: Decoding | undefined = undefined;
  private offered: SchemaVersion | undefined = undefined;

  constructor(private readonly locale: () => Locale = () => C_LOCALE) {}

  /** The newest that a session has used, if any has. */
  get latest(): Schema | undefined {
    return this.newest?.schema;
  }

  peek(stamp: number): SchemaVersion | undefined {
    const { newest } = this;
    return newest?.stamp === stamp && newest.nextOid === undefined ? newest : undefined;
  }

  /** For a reader that has no uncommitted change to the schema. */
  *load(reader: Reader): Task<SchemaVersion> {
    for (let decoding: Decoding | undefined; ; yield) {
      const stamp = reader.stamp(SCHEMA_TREE);
      if (decoding?.stamp !== stamp) decoding = this.newest?.stamp === stamp ? this.newest : this.begin(reader, stamp);
      if (advance(decoding, reader)) return decoding;
    }
  }

  /** A command's result, which saves decoding it if it is ever committed. */
  offer(version: SchemaVersion): void {
    this.offered = version;
  }

  private begin(reader: Reader, stamp: number): Decoding {
    const header = readHeader(reader);
    const ready = [this.offered, this.peek(this.newest?.stamp ?? stamp)].find(
      (known) => known?.header.version === header.version,
    );
    // Objects without a header are those of a restore that has not finished.
    const nextOid = ready || header.version === 0 ? undefined : PUBLIC_OID;
    const decoding = { stamp, header, schema: ready?.schema ?? Schema.inLocale(this.locale()), nextOid };
    if (header.version === 0 && !ready) decoding.schema.put(PUBLIC_NAMESPACE);
    if (header.version >= (this.newest?.header.version ?? 0)) this.newest = decoding;
    return decoding;
  }
}

/** Undefined while nothing has been defined. */
export function storedHeader(reader: Reader): Header | undefined {
  const stored = reader.get(SCHEMA_TREE, keyOfOid(HEADER_OID));
  return stored && decodeEntry<Header>(stored);
}

function readHeader(reader: Reader): Header {
  const header = storedHeader(reader) ?? { format: SCHEMA_FORMAT, version: 0, sizeBytes: 0 };
  if (header.format === SCHEMA_FORMAT) return header;
  throw new SqlError(SqlState.objectNotInPrerequisiteState, `the schema is stored in unknown format ${header.format}`, {
    hint: 'A newer version of Stint wrote this database.',
  });
}

/** Decodes until the schema is whole, which gives true, or the slice is over. */
function advance(decoding: Decoding, reader: Reader): boolean {
  if (decoding.nextOid === undefined) return true;
  const cursor = reader.scan(SCHEMA_TREE, keyOfOid(decoding.nextOid), undefined, false);
  for (let step = cursor.next(); step !== 'end'; step = cursor.next()) {
    if (step === 'again') continue;
    const object = decodeEntry<SchemaObject>(cursor.value);
    decoding.schema.put(object);
    decoding.nextOid = object.oid + 1;
    if (sliceOver()) return false;
  }
  decoding.nextOid = undefined;
  return true;
}
