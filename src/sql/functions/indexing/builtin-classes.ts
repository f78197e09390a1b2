// The operator classes that every database has, under PostgreSQL's names.

import { builtinTypeByName, Types } from '../../types/registry/builtin.ts';
import type { AccessMethod, OperatorClass } from '../operator-class.ts';
import { jsonbInversion, jsonbPathInversion } from './jsonb.ts';
import { rangeInversion } from './ranges.ts';
import { arrayInversion } from './scalars.ts';
import { tsvectorInversion } from './tsvector.ts';

const GENERIC = ['anyarray', 'anyrange', 'anymultirange', 'anyenum', 'record'] as const;

/** A default class for each of the types that Stint has. */
export function scalarClasses(
  method: AccessMethod,
  typeNames: string,
  nameOf: (stem: string) => string,
  traits: Partial<OperatorClass> = {},
): OperatorClass[] {
  return typeNames.split(/\s+/).flatMap((typeName) => {
    const type = GENERIC.find((generic) => generic === typeName) ?? builtinTypeByName(typeName);
    const name = nameOf(typeName.replace(/^any/, ''));
    return type ? { name, method, type, isDefault: true, isScalar: true, ...traits } : [];
  });
}

export const COMMON_SCALARS =
  'date float4 float8 int2 int4 int8 interval macaddr macaddr8 numeric oid time timestamp timestamptz timetz uuid';
const STRINGS = 'bpchar bytea char name text';
const COMPARABLE = `${COMMON_SCALARS} ${STRINGS} ${GENERIC.join(' ')} bool inet jsonb oidvector pg_lsn tid xid8`;

/** Under the C collation, the pattern classes order text as the default ones do. */
function aliases(method: AccessMethod): OperatorClass[] {
  const { text, bpchar, inet } = Types;
  const types = { varchar: text, text_pattern: text, varchar_pattern: text, bpchar_pattern: bpchar, cidr: inet };
  return Object.entries(types).map(([stem, type]) => ({ name: `${stem}_ops`, method, type, isScalar: true }));
}

const plainName = (stem: string): string => `${stem}_ops`;

export const BUILTIN_CLASSES: readonly OperatorClass[] = [
  ...scalarClasses('btree', `${COMPARABLE} bit varbit tsvector tsquery`, plainName),
  ...scalarClasses('hash', `${COMPARABLE} xid`, plainName),
  ...aliases('btree'),
  ...aliases('hash'),

  { name: 'jsonb_ops', method: 'gin', type: Types.jsonb, isDefault: true, inversion: jsonbInversion },
  { name: 'jsonb_path_ops', method: 'gin', type: Types.jsonb, inversion: jsonbPathInversion },
  { name: 'tsvector_ops', method: 'gin', type: Types.tsvector, isDefault: true, inversion: tsvectorInversion },
  { name: 'array_ops', method: 'gin', type: 'anyarray', isDefault: true, inversion: arrayInversion },

  { name: 'range_ops', method: 'gist', type: 'anyrange', isDefault: true, inversion: rangeInversion },
  { name: 'multirange_ops', method: 'gist', type: 'anymultirange', isDefault: true, inversion: rangeInversion },
  {
    name: 'tsvector_ops',
    method: 'gist',
    type: Types.tsvector,
    isDefault: true,
    inversion: tsvectorInversion,
    options: { siglen: [1, 2024] },
  },
  { name: 'tsquery_ops', method: 'gist', type: Types.tsquery, isDefault: true },
  { name: 'inet_ops', method: 'gist', type: Types.inet, isScalar: true },

  { name: 'range_ops', method: 'spgist', type: 'anyrange', isDefault: true, inversion: rangeInversion },
  ...scalarClasses('spgist', 'inet text', plainName),

  { name: 'range_inclusion_ops', method: 'brin', type: 'anyrange', isDefault: true, inversion: rangeInversion },
  ...scalarClasses('brin', 'inet', (stem) => `${stem}_inclusion_ops`),
  ...scalarClasses('brin', 'inet', (stem) => `${stem}_minmax_ops`, { isDefault: false }),
  ...scalarClasses('brin', `${COMMON_SCALARS} ${STRINGS} bit varbit pg_lsn tid`, (stem) => `${stem}_minmax_ops`),
  ...scalarClasses('brin', `${COMMON_SCALARS} inet pg_lsn tid`, (stem) => `${stem}_minmax_multi_ops`, {
    isDefault: false,
    options: { values_per_range: [8, 256] },
  }),
  ...scalarClasses('brin', `${COMMON_SCALARS} ${STRINGS} inet pg_lsn tid`, (stem) => `${stem}_bloom_ops`, {
    isDefault: false,
    options: { n_distinct_per_range: [-1, 2 ** 31 - 1], false_positive_rate: [0.0001, 0.25] },
  }),
];
