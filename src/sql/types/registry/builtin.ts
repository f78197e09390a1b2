// Every built-in type.

import { arrayOf, hasBuiltinArray } from '../array.ts';
import { bit, varbit } from '../bit.ts';
import { bool } from '../boolean.ts';
import { bytea } from '../bytea.ts';
import { timetzType } from '../datetime/timetz.ts';
import { dateType, intervalType, timestampType, timestamptzType, timeType } from '../datetime/types.ts';
import { float4, float8 } from '../float.ts';
import { cidr, inet } from '../inet.ts';
import { int2, int4, int8, oid } from '../integer.ts';
import { objectIdTypes, opaqueTypes, vectorTypes } from '../introspection.ts';
import { jsonbType, jsonpathType, jsonType } from '../json/types.ts';
import { macaddr, macaddr8 } from '../macaddr.ts';
import { numeric } from '../numeric/numeric.ts';
import { pgLsn, tid, xid8 } from '../positions.ts';
import { pseudoTypes } from '../pseudo.ts';
import { anyRecord, recordOf } from '../record.ts';
import { tsquery } from '../search/tsquery.ts';
import { tsvector } from '../search/tsvector.ts';
import { bpchar, char, name, refcursor, text, unknown, varchar, voidType } from '../text.ts';
import type { Type } from '../type.ts';
import { uuid } from '../uuid.ts';
import { rangeTypes } from './ranges.ts';

export { enumType } from '../enum.ts';
export { arrayOf, recordOf };

const builtins = {
  bool,
  int2,
  int4,
  int8,
  oid,
  float4,
  float8,
  numeric,
  text,
  varchar,
  bpchar,
  name,
  char,
  refcursor,
  bytea,
  uuid,
  bit,
  varbit,
  inet,
  cidr,
  macaddr,
  macaddr8,
  pg_lsn: pgLsn,
  xid8,
  tid,
  date: dateType,
  time: timeType,
  timetz: timetzType,
  timestamp: timestampType,
  timestamptz: timestamptzType,
  interval: intervalType,
  json: jsonType,
  jsonb: jsonbType,
  jsonpath: jsonpathType,
  tsvector,
  tsquery,
  record: anyRecord,
  ...rangeTypes,
  ...objectIdTypes,
  ...vectorTypes,
  ...opaqueTypes,
  ...pseudoTypes,
  unknown,
  void: voidType,
};

/** By their names in `pg_type`. */
export const Types: Readonly<Record<keyof typeof builtins, Type>> = builtins;

export const BUILTIN_TYPES: readonly Type[] = Object.values(Types).flatMap((type) =>
  hasBuiltinArray(type) ? [type, arrayOf(type)] : [type],
);
const byOid = new Map(BUILTIN_TYPES.map((type) => [type.oid, type]));
const byName = new Map(BUILTIN_TYPES.map((type) => [type.name, type]));

export function builtinTypeByOid(typeOid: number): Type | undefined {
  return byOid.get(typeOid);
}

export function builtinTypeByName(typeName: string): Type | undefined {
  return byName.get(typeName);
}
