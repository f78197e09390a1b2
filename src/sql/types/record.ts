// Anonymous records, as `ROW(1, 'a')` and a whole-row reference make. A value is an array of its fields.

import type { ByteWriter } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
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
