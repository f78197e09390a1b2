// Enums. A value is its label; what is stored and ordered is the label's rank.

import type { ByteReader, ByteWriter } from '../../base/bytes.ts';
import { invariant, SqlError, SqlState } from '../../base/errors.ts';
import { arrayOf } from './array.ts';
import { sqlNameOf, type Type } from './type.ts';

const RANK_BYTES = 8;

/** What the type needs of an enum in the schema. */
export interface EnumDefinition {
  readonly oid: number;
  readonly arrayOid: number;
  readonly name: string;
  readonly labels: readonly { readonly label: string; readonly rank: number }[];
}

const enumTypes = new WeakMap<EnumDefinition, Type<string>>();
const labelLists = new WeakMap<Type, readonly string[]>();

/** The same object always gives the same type. */
export function enumType(object: EnumDefinition): Type<string> {
  const known = enumTypes.get(object);
  if (known) return known;
  const type = createEnumType(object);
  enumTypes.set(object, type);
  labelLists.set(
    type,
    object.labels.map(({ label }) => label),
  );
  arrayOf(type, object.arrayOid);
  return type;
}

/** An enum's labels, in their order. */
export function labelsOf(type: Type): readonly string[] {
  const labels = labelLists.get(type);
  invariant(labels, `${type.name} is an enum`);
  return labels;
}

function createEnumType({ oid, name, labels }: EnumDefinition): Type<string> {
  const rankByLabel = new Map(labels.map(({ label, rank }) => [label, rank]));
  const labelByRank = new Map(labels.map(({ label, rank }) => [rank, label]));
  const sqlName = sqlNameOf(name);

  function rankOf(label: string): number {
    const rank = rankByLabel.get(label);
    if (rank !== undefined) return rank;
    throw new SqlError(SqlState.invalidTextRepresentation, `invalid input value for enum ${sqlName}: "${label}"`);
  }

  function parse(label: string): string {
    rankOf(label);
    return label;
  }

  return {
    oid,
    name,
    sqlName,
    category: 'E',
    preferred: false,
    length: 4,
    order: {
      compare: (a, b) => Math.sign(rankOf(a) - rankOf(b)),
      writeKey: (label, out) => writeRankKey(rankOf(label), out),
    },
    parse,
    format: (label) => label,
    receive: (bytes) => parse(bytes.toString()),
    send: (label, out) => out.utf8(label),
    write: (label, out) => out.float64(rankOf(label)),
    read(reader: ByteReader): string {
      const label = labelByRank.get(reader.float64());
      if (label !== undefined) return label;
      // A writer reads the newest version of a row, which can be newer than its definitions.
      throw new SqlError(
        SqlState.serializationFailure,
        `could not serialize access due to a concurrent change of enum ${sqlName}`,
        { hint: 'The transaction might succeed if retried.' },
      );
    },
    skip(reader: ByteReader): void {
      reader.at += RANK_BYTES;
    },
  };
}

/** A double's bytes sort as it does once the sign bit is flipped, and for a negative one the others too. */
function writeRankKey(rank: number, out: ByteWriter): void {
  const start = out.end;
  out.float64(Math.abs(rank));
  out.bytes[start] ^= 0x80;
  if (rank < 0) for (let at = start; at < out.end; at++) out.bytes[at] ^= 0xff;
}
