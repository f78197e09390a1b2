// The functions that PostgreSQL has for each type, which definitions and applications call by name: `int4eq`,
// `int4larger`, `int8send`. Here they all follow from the type's order and binary form.

import { ByteWriter } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import { collated } from '../types/collated.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Datum, Order, Type } from '../types/type.ts';
import { checkValueSize } from '../types/value-errors.ts';
import { type Library, type Routine, type ScalarRoutine, scalar } from './routine.ts';

const { bool, bytea, int4 } = Types;

const COMPARISONS: Readonly<Record<string, (sign: number) => boolean>> = {
  eq: (sign) => sign === 0,
  ne: (sign) => sign !== 0,
  lt: (sign) => sign < 0,
  le: (sign) => sign <= 0,
  gt: (sign) => sign > 0,
  ge: (sign) => sign >= 0,
};

/** PostgreSQL joins a type's name and a word with an underscore, except in these. */
const JOINED = /^(int\d|float\d|oid|bool|name)|^(bytea|bpchar)(?!_?(larger|smaller))|^text(eq|ne|send)|^varchar/;

function nameFor({ name }: Type, word: string): string {
  return JOINED.test(name + word) ? name + word : `${name}_${word}`;
}

function bytesOf(write: (out: ByteWriter) => void): Buffer {
  const out = new ByteWriter();
  write(out);
  checkValueSize(out.end);
  spend(2 + (out.end >> 6));
  return out.bytes.subarray(0, out.end);
}

function sender(type: Type): Routine {
  return scalar(nameFor(type, 'send'), [type], bytea, (_, value: Datum) => bytesOf((out) => type.send(value, out)));
}

/** A function of two values of the type, whose body is given how they compare. */
function comparing(type: Type, word: string, result: Type, body: (sign: number, a: Datum, b: Datum) => Datum): Routine {
  const bind: ScalarRoutine['bind'] = ({ sorting }) => {
    const { compare } = collated(type, sorting).order as Order;
    return (_, a: Datum, b: Datum) => body(compare(a, b), a, b);
  };
  const collates = word === 'eq' || word === 'ne' ? undefined : 'order';
  return { kind: 'scalar', name: nameFor(type, word), args: [type, type], result, collates, bind };
}

function comparisons(type: Type): Routine[] {
  return Object.entries(COMPARISONS).map(([word, holds]) => comparing(type, word, bool, holds));
}

function extremes(type: Type): Routine[] {
  return Object.entries({ larger: 1, smaller: -1 }).map(([word, wanted]) =>
    comparing(type, word, type, (sign, a, b) => (sign * wanted > 0 ? a : b)),
  );
}

const WITH_EXTREMES = (
  [
    'int2',
    'int4',
    'int8',
    'float4',
    'float8',
    'numeric',
    'oid',
    'text',
    'bpchar',
    'bytea',
    'date',
    'time',
    'timestamp',
    'timestamptz',
    'interval',
  ] as const
).map((name): Type => Types[name]);
const COMPARED = [...WITH_EXTREMES, bool, Types.name, Types.uuid];

/** A value of varying length counts as its stored form here, which is never compressed. */
const columnSize: Routine = {
  kind: 'scalar',
  name: 'pg_column_size',
  args: ['any'],
  result: int4,
  volatility: 'stable',
  bind:
    ({ args: [type] }) =>
    (_, value: Datum) =>
      type.length > 0 ? type.length : bytesOf((out) => type.write(value, out)).length,
};

export const typeSupport: Library = {
  functions: [
    ...WITH_EXTREMES.flatMap(extremes),
    ...COMPARED.flatMap(comparisons),
    ...[...COMPARED, Types.varchar].map(sender),
    columnSize,
    scalar('booland_statefunc', [bool, bool], bool, (_, a: boolean, b: boolean) => a && b),
    scalar('boolor_statefunc', [bool, bool], bool, (_, a: boolean, b: boolean) => a || b),
  ],
};
