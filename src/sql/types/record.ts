// Anonymous records, as `ROW(1, 'a')` and a whole-row reference make. A value is an array of its fields.

import type { ByteWriter } from '../../base/bytes.ts';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { Quoter } from './array-literal.ts';
import { type Members, membersOrder, membersStorage, sendMember } from './array-members.ts';
import { checkCompositeBytes } from './array-size.ts';
import type { Field, FormatContext, Order, Type } from './type.ts';

const NEEDS_QUOTES = /[(),"\\ \t-\r]|^$/;

function refuseInput(): never {
  throw new SqlError(SqlState.featureNotSupported, 'input of anonymous composite types is not implemented');
}

function recordOrder(fields: readonly Field[]): Order<Members> | undefined {
  const orders = fields.flatMap(({ type }) => type.order ?? []);
  return orders.length === fields.length ? membersOrder((index) => orders[index]) : undefined;
}

/** Each call makes a new type: two records are alike when their `fields` are. */
export function recordOf(fields: readonly Field[]): Type<Members> {
  return {
    oid: 2249,
    name: 'record',
    sqlName: 'record',
    category: 'P',
    preferred: false,
    length: -1,
    fields,
    order: recordOrder(fields),
    parse: refuseInput,
    receive: refuseInput,
    format(values: Members, context: FormatContext): string {
      const quoter = new Quoter(NEEDS_QUOTES, '$&$&');
      const texts = values.map((value, i) =>
        value === null ? '' : quoter.quote(fields[i].type.format(value, context)),
      );
      return `(${texts.join(',')})`;
    },
    send(values: Members, out: ByteWriter): void {
      const start = out.end;
      out.int32(fields.length);
      fields.forEach(({ type }, i) => {
        out.int32(type.oid);
        sendMember(values[i], type, out);
        checkCompositeBytes(out.end - start);
      });
    },
    ...membersStorage((index) => fields[index].type),
  };
}

const shapes = new WeakMap<Members, Type>();

/** For a function that returns `record`: only its value can say what the fields are. */
export function withShape(row: Members, type: Type): Members {
  const own = row.slice();
  shapes.set(own, type);
  return own;
}

export function shapeOfRow(row: Members): Type | undefined {
  return shapes.get(row);
}

const emptyRecord = recordOf([]);

function shapeFor(row: Members): Type {
  const type = shapes.get(row) ?? (row.length === 0 ? emptyRecord : undefined);
  if (type) return type;
  throw new SqlError(SqlState.wrongObjectType, 'record type has not been registered');
}

function requireEmpty(row: Members): Members {
  if (row.length === 0) return row;
  throw unsupported('sorting, comparing or keeping a record whose fields are not declared');
}

const emptyOrder = emptyRecord.order as Order<Members>;

/** The type `record` itself. */
export const anyRecord: Type<Members> = {
  ...emptyRecord,
  order: {
    compare: (a, b) => emptyOrder.compare(requireEmpty(a), requireEmpty(b)),
    writeKey: (row, out) => emptyOrder.writeKey(requireEmpty(row), out),
  },
  format: (row, context) => shapeFor(row).format(row, context),
  send: (row, out) => shapeFor(row).send(row, out),
  write: (row, out) => emptyRecord.write(requireEmpty(row), out),
};
