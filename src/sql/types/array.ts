// Array types. `array-shape.ts` describes their values.

import type { ByteWriter } from '../../base/bytes.ts';
import { invariant, SqlError, SqlState } from '../../base/errors.ts';
import { atOnce, sliceOver, type Task, UnpausedWork } from '../../base/task.ts';
import { formatArray, parseArray } from './array-literal.ts';
import { badBinary, namesOtherType, sendMember, unitsToFormat } from './array-members.ts';
import {
  type ArrayValue,
  checkDimensionCount,
  checkedSize,
  type Dimension,
  dimensionsOf,
  mapElements,
  shaped,
} from './array-shape.ts';
import { checkCompositeBytes } from './array-size.ts';
import { arrayOrder, arrayStorage } from './array-storage.ts';
import type { Modifier, SlicedForms, Type, Value } from './type.ts';

/** PostgreSQL's `typarray`, by the name of the element type. */
// biome-ignore format: a table
const ARRAY_OIDS: Readonly<Record<string, number>> = {
  bool: 1000, bytea: 1001, char: 1002, name: 1003, int2: 1005, int4: 1007, int8: 1016, oid: 1028,
  text: 1009, bpchar: 1014, varchar: 1015, float4: 1021, float8: 1022, numeric: 1231, uuid: 2951,
  date: 1182, time: 1183, timestamp: 1115, timestamptz: 1185, interval: 1187, json: 199, jsonb: 3807, jsonpath: 4073,
  timetz: 1270, bit: 1561, varbit: 1563, inet: 1041, cidr: 651, macaddr: 1040, macaddr8: 775, pg_lsn: 3221, xid8: 271,
  tid: 1010, int4range: 3905, int8range: 3927, numrange: 3907, tsrange: 3909, tstzrange: 3911, daterange: 3913,
  int4multirange: 6150, int8multirange: 6157, nummultirange: 6151, tsmultirange: 6152, tstzmultirange: 6153,
  datemultirange: 6155, int2vector: 1006, oidvector: 1013,
  record: 2287, regproc: 1008, regclass: 2210, regtype: 2211, regnamespace: 4090, regrole: 4097, xid: 1011,
  cid: 1012, aclitem: 1034, regprocedure: 2207, regoper: 2208, regoperator: 2209, regcollation: 4192,
  regconfig: 3735, regdictionary: 3770, tsvector: 3643, tsquery: 3645,
};

export function hasBuiltinArray(builtin: Type): boolean {
  return builtin.name in ARRAY_OIDS;
}

const arrayTypes = new WeakMap<Type, Type<ArrayValue>>();

/** The same element type always gives the same object. A user's type names its array's `oid` when it is made. */
export function arrayOf(element: Type, oid: number | undefined = ARRAY_OIDS[element.name]): Type<ArrayValue> {
  const known = arrayTypes.get(element);
  if (known) return known;
  if (oid === undefined) {
    throw new SqlError(SqlState.undefinedObject, `could not find array type for data type ${element.sqlName}`);
  }
  const { order, modifier } = element;
  const sliced: SlicedForms<ArrayValue> = {
    parse: (text, context) => parseArray(text, element, context),
    format: (values, context) => formatArray(values, element, context),
    receive: (bytes) => receiveArray(bytes, element),
    send: (values, out) => sendArray(values, element, out),
  };
  const type: Type<ArrayValue> = {
    oid,
    name: `_${element.name}`,
    sqlName: `${element.sqlName}[]`,
    category: 'A',
    preferred: false,
    length: -1,
    element,
    order: order && arrayOrder(order),
    modifier: modifier && elementwise(modifier),
    sliced,
    parse: (text, context) => atOnce(sliced.parse(text, context)),
    format: (values, context) => atOnce(sliced.format(values, context)),
    receive: (bytes) => atOnce(sliced.receive(bytes)),
    send: (values, out) => atOnce(sliced.send(values, out)),
    ...arrayStorage(element),
  };
  arrayTypes.set(element, type);
  return type;
}

export function elementOf(array: Type): Type {
  invariant(array.element, `${array.name} is an array type`);
  return array.element;
}

function elementwise(modifier: Modifier): Modifier<ArrayValue> {
  return {
    encode: (args) => modifier.encode(args),
    describe: (typmod) => `${modifier.describe(typmod)}[]`,
    apply(values: ArrayValue, typmod: number, explicit: boolean): ArrayValue {
      const work = new UnpausedWork();
      let bytes = 0;
      return mapElements(values, (value) => {
        work.add(1);
        const applied = value === null ? null : modifier.apply(value, typmod, explicit);
        // Padding to char(n) is the one modifier that makes a value larger.
        if (typeof applied === 'string') bytes += applied.length;
        checkCompositeBytes(bytes);
        return applied;
      });
    },
  };
}

function* sendArray(values: ArrayValue, element: Type, out: ByteWriter): Task {
  const start = out.end;
  const dimensions = dimensionsOf(values);
  out.int32(dimensions.length);
  out.int32(values.includes(null) ? 1 : 0);
  out.int32(element.oid);
  for (const { lower, length } of dimensions) {
    out.int32(length);
    out.int32(lower);
  }
  for (const value of values) {
    sendMember(value, element, out);
    checkCompositeBytes(out.end - start);
    if (sliceOver(unitsToFormat(element))) yield;
  }
}

function* receiveArray(bytes: Buffer, element: Type): Task<ArrayValue> {
  let at = 0;
  const advance = (length: number): number => {
    if (length < 0 || at + length > bytes.length) throw badBinary('insufficient data left in message');
    at += length;
    return at - length;
  };
  const int32 = (): number => bytes.readInt32BE(advance(4));

  const depth = int32();
  if (depth < 0) throw badBinary(`invalid number of dimensions: ${depth}`);
  checkDimensionCount(depth);
  if (int32() >>> 1 !== 0) throw badBinary('invalid array flags');
  const oid = int32() >>> 0;
  if (namesOtherType(oid, element)) {
    const message = `binary data has array element type ${oid} instead of expected ${element.oid} (${element.sqlName})`;
    throw new SqlError(SqlState.datatypeMismatch, message);
  }
  const dimensions = Array.from({ length: depth }, (): Dimension => ({ length: int32(), lower: int32() }));
  const count = checkedSize(dimensions);
  const values: Value[] = [];
  while (values.length < count) {
    const length = int32();
    values.push(length === -1 ? null : element.receive(bytes.subarray(advance(length), at)));
    if (sliceOver(2 + (Math.max(0, length) >> 5))) yield;
  }
  if (at !== bytes.length) throw badBinary('incorrect binary data format');
  return shaped(values, dimensions);
}
