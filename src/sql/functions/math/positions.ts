// Arithmetic on positions in PostgreSQL's log.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { narrow, subtractExact } from '../../types/int8.ts';
import { Decimal } from '../../types/numeric/decimal.ts';
import { pgLsn, xid8 } from '../../types/positions.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Int8 } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type CallFrame, type Library, scalar } from '../routine.ts';

const { numeric } = Types;

function positionAt(bytes: Decimal): Int8 {
  if (!bytes.isFinite) throw new SqlError(SqlState.featureNotSupported, `cannot convert ${bytes} to pg_lsn`);
  const position = Math.abs(bytes.toNumber()) < 2 ** 65 ? BigInt(bytes.round(0).toString()) : -1n;
  if (position >> 64n !== 0n) throw invalidParameter('pg_lsn out of range');
  return narrow(position);
}

function difference(_: CallFrame, a: Int8, b: Int8): Decimal {
  return Decimal.fromInteger(subtractExact(a, b));
}

export const positionFunctions: Library = {
  operators: [
    scalar('-', [pgLsn, pgLsn], numeric, difference),
    scalar('+', [pgLsn, numeric], pgLsn, (_, start: Int8, bytes: Decimal) =>
      positionAt(Decimal.fromInteger(start).add(bytes)),
    ),
    scalar('+', [numeric, pgLsn], pgLsn, (_, bytes: Decimal, start: Int8) =>
      positionAt(Decimal.fromInteger(start).add(bytes)),
    ),
    scalar('-', [pgLsn, numeric], pgLsn, (_, start: Int8, bytes: Decimal) =>
      positionAt(Decimal.fromInteger(start).subtract(bytes)),
    ),
  ],
  functions: [
    scalar('pg_wal_lsn_diff', [pgLsn, pgLsn], numeric, difference),
    scalar('pg_lsn', [numeric], pgLsn, (_, bytes: Decimal) => positionAt(bytes)),
  ],
  casts: [
    {
      from: xid8,
      to: Types.xid,
      context: 'explicit',
      convert: (_, value: Int8) => Number(BigInt.asUintN(32, BigInt(value))),
    },
  ],
};
