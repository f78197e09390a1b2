// The types that exist for the columns of pg_catalog.

import { SqlError, SqlState } from '../../base/errors.ts';
import { aclitem } from './aclitem.ts';
import { arrayOf } from './array.ts';
import { badBinary } from './array-members.ts';
import { type ArrayValue, dimensionsOf } from './array-shape.ts';
import { checkElementCount } from './array-size.ts';
import { int2, oid } from './integer.ts';
import { text } from './text.ts';
import type { Int8, ObjectKind, Type, Value } from './type.ts';

/** An oid that is read and written as the name of its object. Without a catalog it stays a number. */
function objectId(name: ObjectKind, typeOid: number): Type<Int8> {
  const isOperator = name.startsWith('regoper');
  return {
    ...oid,
    oid: typeOid,
    name,
    sqlName: name,
    preferred: false,
    parse(input, context) {
      if (input === '-' && !isOperator) return 0;
      return /^\d+$/.test(input) || !context.catalog ? oid.parse(input, context) : context.catalog.oidOf(name, input);
    },
    format: (value, { catalog }) =>
      value === 0 && !isOperator ? '-' : (catalog?.nameOf(name, value as number) ?? String(value)),
  };
}

export const objectIdTypes = {
  regproc: objectId('regproc', 24),
  regprocedure: objectId('regprocedure', 2202),
  regoper: objectId('regoper', 2203),
  regoperator: objectId('regoperator', 2204),
  regcollation: objectId('regcollation', 4191),
  regconfig: objectId('regconfig', 3734),
  regdictionary: objectId('regdictionary', 3769),
  regclass: objectId('regclass', 2205),
  regtype: objectId('regtype', 2206),
  regnamespace: objectId('regnamespace', 4089),
  regrole: objectId('regrole', 4096),
};

const OBJECT_ID_TYPES = new Set<Type>(Object.values(objectIdTypes));

export function isObjectId(type: Type): boolean {
  return OBJECT_ID_TYPES.has(type);
}

/** A vector's value is a plain list, which counts from 0 once it is an array. Even an empty one has that bound. */
export function countedFromZero(values: readonly Value[]): ArrayValue {
  return Object.assign(values.slice(), { dimensions: [{ lower: 0, length: values.length }] });
}

/** An array that is written with spaces and whose first subscript is 0. */
function vectorOf(element: Type<Int8>, typeOid: number): Type<readonly Value[]> {
  const name = `${element.name}vector`;
  return {
    ...arrayOf(element),
    oid: typeOid,
    name,
    sqlName: name,
    sliced: undefined,
    parse(input, context) {
      checkElementCount(input.length);
      return (input.match(/\S+/g) ?? []).map((item) => element.parse(item, context));
    },
    format: (values) => values.join(' '),
    receive(bytes) {
      const values = arrayOf(element).receive(bytes);
      if (values.includes(null) || dimensionsOf(values).some(({ lower }, i) => lower !== 0 || i > 0))
        throw badBinary(`invalid ${name} data`);
      return values.slice();
    },
    send: (values, out) => arrayOf(element).send(countedFromZero(values), out),
  };
}

export const vectorTypes = { int2vector: vectorOf(int2, 22), oidvector: vectorOf(oid, 30) };

export function isVector(type: Type): boolean {
  return Object.values<Type>(vectorTypes).includes(type);
}

/** Only the catalog makes its values, so whoever reads one can trust it. */
function opaque(name: string, typeOid: number, category: Type['category']): Type<string> {
  const refuse = (): never => {
    throw new SqlError(SqlState.featureNotSupported, `cannot accept a value of type ${name}`);
  };
  return { ...text, oid: typeOid, name, sqlName: name, category, preferred: false, parse: refuse, receive: refuse };
}

export const opaqueTypes = {
  pg_node_tree: opaque('pg_node_tree', 194, 'Z'),
  aclitem,
  cid: {
    ...oid,
    oid: 29,
    name: 'cid',
    sqlName: 'cid',
    category: 'U',
    preferred: false,
    order: undefined,
  } satisfies Type<Int8>,
  xid: { ...oid, oid: 28, name: 'xid', sqlName: 'xid', category: 'U', preferred: false } satisfies Type<Int8>,
};

/** Whether an array of its values is one of more dimensions. A vector is an element like any other. */
export function isStackable(type: Type): boolean {
  return type.element !== undefined && !isVector(type);
}
