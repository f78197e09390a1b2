// What arrays and records have in common: a list of members, any of which may be NULL.

import type { ByteReader, ByteWriter } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { spend, UnpausedWork } from '../../base/task.ts';
import { checkCompositeBytes } from './array-size.ts';
import type { Order, Type, Value } from './type.ts';

export type Members = readonly Value[];

// In a key, a shorter list sorts first and a NULL member last.
const KEY_END = 0;
const KEY_VALUE = 1;

/** What printing a value costs, apart from what its length makes the type report. */
export function unitsToFormat({ category, name }: Type): number {
  if (category === 'D' || category === 'T' || name === 'float4') return 12;
  return name === 'float8' || name === 'numeric' ? 4 : 1;
}

/** Each value follows the byte `marker`, and the next byte up stands for NULL. */
export function writeMemberKeys(
  members: Members,
  orderAt: (index: number) => Order,
  marker: number,
  out: ByteWriter,
): void {
  const start = out.end;
  const work = new UnpausedWork();
  members.forEach((member, i) => {
    work.add(1);
    out.uint8(member === null ? marker + 1 : marker);
    if (member !== null) orderAt(i).writeKey(member, out);
    checkCompositeBytes(out.end - start);
  });
}

export function membersOrder(orderAt: (index: number) => Order): Order<Members> {
  return {
    compare(a: Members, b: Members): number {
      const shared = Math.min(a.length, b.length);
      spend(shared >> 2);
      const work = new UnpausedWork();
      for (let i = 0; i < shared; i++) {
        const left = a[i];
        const right = b[i];
        if (left === right) continue;
        if (left === null || right === null) return left === null ? 1 : -1;
        work.add();
        const sign = orderAt(i).compare(left, right);
        if (sign !== 0) return sign;
      }
      return a.length - b.length;
    },
    writeKey(members: Members, out: ByteWriter): void {
      writeMemberKeys(members, orderAt, KEY_VALUE, out);
      out.uint8(KEY_END);
    },
  };
}

/** Stored as their length in bytes, so that a scan can skip them, their count, and each behind a presence byte. */
export function membersStorage(typeAt: (index: number) => Type): Pick<Type<Members>, 'write' | 'read' | 'skip'> {
  return {
    write(members: Members, out: ByteWriter): void {
      out.int32(0);
      const start = out.end;
      out.varint(members.length);
      spend(members.length);
      members.forEach((member, i) => {
        out.uint8(member === null ? 0 : 1);
        if (member !== null) typeAt(i).write(member, out);
        checkCompositeBytes(out.end - start);
      });
      out.int32At(start - 4, out.end - start);
    },
    read(reader: ByteReader): Members {
      reader.at += 4;
      const count = reader.varint();
      spend(count);
      const members: Value[] = [];
      for (let i = 0; i < count; i++) members.push(reader.uint8() === 0 ? null : typeAt(i).read(reader));
      return members;
    },
    skip(reader: ByteReader): void {
      const length = reader.int32();
      reader.at += length;
    },
  };
}

/** The wire's form of one member: its length, or -1 for NULL, then its bytes. */
export function sendMember(member: Value, type: Type, out: ByteWriter): void {
  out.int32(-1);
  if (member === null) return;
  const start = out.end;
  type.send(member, out);
  out.int32At(start - 4, out.end - start);
}

/** The oids of users' types differ between databases, so binary data is held only to those of built-in types. */
export function namesOtherType(oid: number, expected: Type): boolean {
  return oid !== expected.oid && Math.max(oid, expected.oid) < 10_000;
}

export function badBinary(message: string): SqlError {
  return new SqlError(SqlState.invalidBinaryRepresentation, message);
}
