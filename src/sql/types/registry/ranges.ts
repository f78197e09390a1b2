// The built-in range types.

import { checkDate, dateInfinity } from '../datetime/timestamp.ts';
import { dateType, timestampType, timestamptzType } from '../datetime/types.ts';
import { addExact } from '../int8.ts';
import { checkInt4, checkInt8, int4, int8 } from '../integer.ts';
import { numeric } from '../numeric/numeric.ts';
import { type RangeDeclaration, RangeTypes } from '../range/types.ts';
import type { Int8, Type } from '../type.ts';

function pair<Prefix extends string>(
  prefix: Prefix,
  oid: number,
  multirangeOid: number,
  subtype: Type,
  successor?: RangeDeclaration['successor'],
): Record<`${Prefix}range` | `${Prefix}multirange`, Type> {
  const [name, multirangeName] = [`${prefix}range`, `${prefix}multirange`];
  const { range, multirange } = new RangeTypes({ oid, name, multirangeOid, multirangeName, subtype, successor });
  return { [name]: range, [multirangeName]: multirange } as Record<string, Type>;
}

export const rangeTypes = {
  ...pair('int4', 3904, 4451, int4, (value: number) => checkInt4(value + 1)),
  ...pair('int8', 3926, 4536, int8, (value: Int8) => checkInt8(addExact(value, 1))),
  ...pair('num', 3906, 4532, numeric),
  ...pair('ts', 3908, 4533, timestampType),
  ...pair('tstz', 3910, 4534, timestamptzType),
  ...pair('date', 3912, 4535, dateType, (days: number) => (dateInfinity(days) === 0 ? checkDate(days + 1) : undefined)),
};
