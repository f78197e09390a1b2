// Texts of values of each type, for the fuzzing of its parsers and for its round trips. A type without an entry fails
// test/sql/type-round-trip.test.ts.

import { EXTENSIONS } from '../../src/sql/functions/extensions/available.ts';
import { hasBuiltinArray } from '../../src/sql/types/array.ts';
import { Types } from '../../src/sql/types/registry/builtin.ts';
import type { Type } from '../../src/sql/types/type.ts';

export const EXTENSIONS_WITH_TYPES = [...EXTENSIONS.values()].filter(({ types }) => types?.length);

/** The built-in types and those of the extensions, by name. */
export const ALL_TYPES: Readonly<Record<string, Type>> = {
  ...Types,
  ...Object.fromEntries(EXTENSIONS_WITH_TYPES.flatMap(({ types = [] }) => types.map((type) => [type.name, type]))),
};

export function hasArray(type: Type): boolean {
  return !(type.name in Types) || hasBuiltinArray(type);
}

export const TYPE_SAMPLES: Readonly<Record<string, readonly string[]>> = {
  bool: ['true', ' off '],
  int2: ['-32768', '0x7f'],
  int4: ['2147483647', '1_000'],
  int8: ['-9223372036854775808', '0b101'],
  oid: ['4294967295'],
  float4: ['3.4e38', 'NaN'],
  float8: ['-1.5e-308', '-Infinity'],
  numeric: ['-12345.678900e-2', 'NaN', '0.00001'],
  text: ['añb😀', ''],
  varchar: ['a "b" ', 'NULL'],
  bpchar: ['a  ', 'b\\'],
  name: ['Some name'],
  char: ['a', '\\377'],
  refcursor: ['<unnamed portal 1>'],
  bytea: ['\\x00ff', 'a\\000\\\\'],
  uuid: ['{b3c0624a-122c-46ea-9d65-67b56df00001}'],
  bit: ['b1010', 'x1F', '', '101', '10100000', '1010000'],
  varbit: ['0', '00', '1111111', '11111110', 'Xa5c3'],
  inet: [
    '192.168.1.5/24',
    '192.168.1.0/25',
    '10.0.0.1',
    '10/8',
    '::ffff:1.2.3.4/120',
    '::1.2.3.4',
    '2001:db8:0:1:0:0:0:1',
    '1:0:2:3:4:5:6:7',
    '::',
  ],
  cidr: ['10.1', '192.168.1.0/24', '224', '0x0a0b', '2001:db8::/32', '::/0'],
  macaddr: ['08:00:2b:01:02:03', '0800.2b01.0204', 'FF002B-010203'],
  macaddr8: ['08:00:2b:01:02:03', '0800.2b01.0203.0405'],
  pg_lsn: ['16/B374D848', 'FFFFFFFF/FFFFFFFF', '0/0'],
  cid: ['7'],
  xid: ['42'],
  xid8: ['18446744073709551615', '0x10'],
  tid: ['(4294967295,65535)', '(0,1)'],
  date: ['2024-02-29', 'January 8, 99 BC', 'J2451187', '5874897-12-31'],
  time: ['23:59:59.999999', '04:05 PM'],
  timetz: ['23:59:59.999999-15:59', '04:05 PM EST', '21:05Z', '2024-07-01 10:00 Europe/Berlin', '00:00+05:30:15'],
  timestamp: ['294276-12-31 23:59:59', '20240229T101112'],
  timestamptz: ['2024-03-31 02:30:00.5 Europe/Berlin', '4713-01-01 10:00+05:30 BC'],
  interval: ['1 year -2.5 mons 3 days 04:05:06.7 ago', 'P1Y2M3DT4H5M6.5S', '178000000-11'],
  json: ['{"a": [1.5e3, "\\ud83d\\ude00\\n", null]}'],
  jsonpath: [
    'strict $.a[0 to last, $i] ? (@.b like_regex "^x" flag "i" && !exists(@.**{1 to 2})).abs() * -1.5e1',
    '$."\\u00e9".datetime("HH24")',
  ],
  jsonb: ['{"b": {"a": [true, -0.10]}, "a": "\\u00e9"}'],
  int4range: ['(1,5]', 'empty', '(,)', '[2,)', '(,-3]'],
  int8range: ['[-9223372036854775808,9007199254740993]', ' ( "1" ,3) '],
  numrange: ['(1.50,2]', '[1.5,2]', '[1.5,2)', '[0,NaN)'],
  tsrange: ['["2024-01-01 10:00",infinity]', '(-infinity,)'],
  tstzrange: ['[2024-01-01 10:00+02,2024-07-01 10:00Z)'],
  daterange: ['(2024-02-28,2024-03-01]', '[2024-01-01,infinity]'],
  int4multirange: ['{[5,7], (1,4], empty, [20,)}', '{}', '{[2,8)}'],
  int8multirange: ['{(,0),[1,2]}'],
  nummultirange: ['{[1,2),(2,3.0]}'],
  tsmultirange: ['{["2024-01-01 10:00","2024-01-02 10:00")}'],
  tstzmultirange: ['{[2024-01-01 10:00+02,)}'],
  datemultirange: ['{[2024-01-01,2024-01-05],[2024-01-06,2024-01-07)}'],
  int2vector: ['1 -2 3', ''],
  oidvector: ['23 25'],
  regproc: ['-'],
  regprocedure: ['-'],
  regoper: ['0'],
  regoperator: ['0'],
  regcollation: ['950'],
  regclass: ['1259'],
  regtype: ['23'],
  regnamespace: ['11'],
  regrole: ['-'],
  regconfig: ['3748'],
  regdictionary: ['3765'],
  tsvector: ["b:3,1A a 'c d''e':2B ñ:16383C", '', 'a:1', 'a:2', 'a', 'a\\\\b'],
  tsquery: ["a & !(b:*AB | 'c d') <2> (e <-> f)", '', 'a', 'b', 'a <-> b', '!!ñ'],
  citext: ['Añb', 'añB', 'b', ''],
  hstore: ['a=>1, "b c"=>NULL, a=>2', '', '"\\"" => "x\\\\y", ü=>""', 'a=>"NULL"'],
  ltree: ['Top.a_1.b-2', '', 'Top.a', 'Top.a-b', 'Top.a.b'],
  lquery: ['*.a|b@*.!c%{1,2}.*{,3}', 'a.*{2}'],
  ltxtquery: ['a & (b@* | !c%)', '!(a | b)'],
};

/** Arrays of one sample: plain, with another lower bound, and of two dimensions. */
export function arraySamples(text: string): string[] {
  const item = `"${text.replace(/["\\]/g, '\\$&')}"`;
  return [
    `{${item},NULL}`,
    `[0:1]={${item},NULL}`,
    `[2:3]={${item},NULL}`,
    `{{${item}},{NULL}}`,
    `{${item},NULL,NULL}`,
  ];
}

/** Of a composite type whose fields are a numeric and a text. */
export const RECORD_SAMPLES = ['(1.50,a)', '(1.5,)', '(,"")', ' (,) ', '(-2,"a ""b"", \\c")', '(2,a"(,)"b)'];
