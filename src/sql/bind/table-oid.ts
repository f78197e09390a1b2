// The system column `tableoid`. No row stores it: a row's partition follows from its values.

import type { ScalarRoutine } from '../functions/routine.ts';
import { constant, test } from '../plan/build.ts';
import type { Expression } from '../plan/expression.ts';
import type { NameEnvironment } from '../plan/statement.ts';
import type { Oid, Table } from '../schema/objects.ts';
import { familyOf, routerOf } from '../schema/partitions.ts';
import { Types } from '../types/registry/builtin.ts';
import type { Value } from '../types/type.ts';
import type { Binding } from './binding.ts';
import { bindKeySource } from './table-expressions.ts';

export const TABLE_OID = 'tableoid';

/** NULL where `presence` is, since an outer join then found no row. */
export function oidWherePresent(presence: Expression, oid: Oid | Expression): Expression {
  const value = typeof oid === 'number' ? constant(oid, Types.oid) : oid;
  return { kind: 'case', args: [test('isNull', presence), constant(null, Types.oid), value], type: Types.oid };
}

/** Makes the expression on first use, and then gives the same one, by which GROUP BY knows it. */
export function tableOidOf(table: Table, row: () => readonly Expression[], binding: Binding): () => Expression {
  let made: Expression | undefined;
  return () => {
    const values = row();
    made ??= oidWherePresent(
      values[table.key[0]],
      table.partitioning ? partitionOid(table, values, binding.env) : table.oid,
    );
    return made;
  };
}

/** One call that takes every partition key of the family, and routes the row down to its leaf. */
function partitionOid(root: Table, row: readonly Expression[], env: NameEnvironment): Expression {
  const args: Expression[] = [];
  const placeOfSource = new Map<string, number>();
  const levels = new Map(
    familyOf(env.schema, root).flatMap((table) => {
      const places = table.partitioning?.key.map((source) => {
        const written = JSON.stringify(source);
        if (!placeOfSource.has(written))
          placeOfSource.set(written, args.push(bindKeySource(source, table, row, env)) - 1);
        return placeOfSource.get(written) as number;
      });
      return places ? [[table.oid, { places, router: routerOf(env.schema, table) }] as const] : [];
    }),
  );
  const route = (_: unknown, ...values: Value[]): Value => {
    let oid: Oid | undefined = root.oid;
    for (let level = levels.get(oid); level; level = levels.get(oid ?? 0))
      oid = level.router.route(level.places.map((place) => values[place]))?.oid;
    return oid ?? null;
  };
  const types = { args: args.map(({ type }) => type), result: Types.oid };
  const routine: ScalarRoutine = { kind: 'scalar', name: TABLE_OID, ...types, acceptsNull: true, bind: () => route };
  return { kind: 'call', callee: { routine, types }, args, type: Types.oid };
}
