// The built-in operators and casts. A database can add neither.

import { findCast } from '../../sql/functions/lookup/casts.ts';
import { declaredCasts, operatorsBySymbol } from '../../sql/functions/lookup/registry.ts';
import type { Formal } from '../../sql/functions/routine.ts';
import { MIRRORED } from '../../sql/plan/build.ts';
import type { Comparison } from '../../sql/plan/expression.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import { isObjectId } from '../../sql/types/introspection.ts';
import { BUILTIN_TYPES, Types } from '../../sql/types/registry/builtin.ts';
import { builtinRoutine, needsFunction, oidOfFormal } from './builtin-routines.ts';
import { catalogRelation, derivedOid, type Entry, PG_CATALOG, systemOwner } from './relation.ts';
import { fixedRows } from './rows.ts';

export interface Operator {
  readonly oid: Oid;
  readonly symbol: string;
  /** 0 for a prefix operator. */
  readonly left: Oid;
  readonly right: Oid;
  readonly result: Oid;
}

/** In the order of a B-tree's strategies, and then `<>`. */
export const COMPARISONS = ['<', '<=', '=', '>=', '>', '<>'] as const;
const NEGATED = { '<': '>=', '<=': '>', '=': '<>', '>=': '<', '>': '<=', '<>': '=' };
/** PostgreSQL numbers its casts from here. pg_dump takes one above 16383 for a user's. */
const FIRST_CAST_OID = 10_035;

export function operatorOid(symbol: string, left: Oid, right: Oid): Oid {
  return derivedOid(symbol, left, right);
}

/** The pairs of types that compare without a cast. Arrays, enums and records each count as one type. */
export function comparedPairs(): [Oid, Oid][] {
  const plain = BUILTIN_TYPES.filter(
    (type) =>
      type.order && !type.element && !isObjectId(type) && type !== Types.varchar && !'PXZ'.includes(type.category),
  );
  const pairs = plain.flatMap((left) =>
    plain
      .filter(
        (right) =>
          right.order === left.order && (findCast(left, right, 'assignment') ?? findCast(right, left, 'assignment')),
      )
      .map((right): [Oid, Oid] => [left.oid, right.oid]),
  );
  const generic = [Types.char, Types.anyarray, Types.anyenum, Types.record];
  return [...pairs, ...generic.map(({ oid }): [Oid, Oid] => [oid, oid])];
}

let listed: ReadonlyMap<Oid, Operator> | undefined;

export function operators(): ReadonlyMap<Oid, Operator> {
  const entry = (symbol: string, left: Oid, right: Oid, result: Formal): [Oid, Operator] => {
    const oid = operatorOid(symbol, left, right);
    return [oid, { oid, symbol, left, right, result: oidOfFormal(result) }];
  };
  listed ??= new Map([
    ...comparedPairs().flatMap(([left, right]) => COMPARISONS.map((symbol) => entry(symbol, left, right, Types.bool))),
    ...[...operatorsBySymbol.values()].flat().map(({ name, args, result }) => {
      const [right, left = 0] = args.map(oidOfFormal).reverse();
      return entry(name, left, right, result);
    }),
  ]);
  return listed;
}

function* describeOperators(): Iterable<Entry> {
  for (const { oid, symbol, left, right, result } of operators().values()) {
    const comparison = symbol in NEGATED ? (symbol as Comparison) : undefined;
    yield {
      ...{ oid, oprname: symbol, oprnamespace: PG_CATALOG.oid, oprowner: systemOwner, oprkind: left ? 'b' : 'l' },
      ...{ oprleft: left, oprright: right, oprresult: result, oprcanmerge: symbol === '=', oprcanhash: symbol === '=' },
      oprcom: comparison && operatorOid(MIRRORED[comparison], right, left),
      oprnegate: comparison && operatorOid(NEGATED[comparison], left, right),
    };
  }
}

function describeCasts(): Entry[] {
  return declaredCasts.map((cast, i) => ({
    ...{ oid: FIRST_CAST_OID + i, castsource: cast.from.oid, casttarget: cast.to.oid, castcontext: cast.context[0] },
    castfunc: needsFunction(cast) ? builtinRoutine(cast.to.name, [cast.from])?.oid : 0,
    castmethod: needsFunction(cast) ? 'f' : 'b',
  }));
}

export const pgOperator = catalogRelation(
  2617,
  'pg_operator',
  `oid oid, oprname name, oprnamespace oid, oprowner, oprkind char, oprcanmerge bool, oprcanhash, oprleft oid, oprright,
   oprresult, oprcom, oprnegate, oprcode regproc, oprrest, oprjoin`,
  fixedRows(describeOperators, ['oid', 'oprname']),
);

export const pgCast = catalogRelation(
  2605,
  'pg_cast',
  'oid oid, castsource, casttarget, castfunc, castcontext char, castmethod',
  fixedRows(describeCasts, ['oid', 'castsource', 'casttarget']),
);
