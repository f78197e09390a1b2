// From the parser's tree to a stored definition: bind it once with a trace, then write down what every name meant.

import type { Node } from '@pgsql/types';
import { LIMITS } from '../../base/limits.ts';
import { Binding, newTrace } from '../bind/binding.ts';
import { dependsOnIcu, derivationOf } from '../bind/collations.ts';
import { resultColumns, settleOutputs } from '../bind/query.ts';
import { Scope } from '../bind/scope.ts';
import { bindQuery } from '../bind/select.ts';
import { bindTableExpression, type TableExpressionOptions } from '../bind/table-expressions.ts';
import { bindWhen } from '../bind/triggers.ts';
import type { Expression } from '../plan/expression.ts';
import type { NameEnvironment, ResultColumn } from '../plan/statement.ts';
import type { Table } from '../schema/objects.ts';
import { type CollationReference, visiblePositions } from '../schema/objects.ts';
import type { Schema } from '../schema/schema.ts';
import type { Oid, StoredExpression, StoredQuery } from '../schema/tree.ts';
import { storedExpression, usesOf } from '../schema/tree-walk.ts';
import { NEW_ROW, OLD_ROW } from '../schema/triggers.ts';
import { Types } from '../types/registry/builtin.ts';
import { resolveQuery } from './queries.ts';
import { type NamedTerm, Resolution } from './resolution.ts';
import { operand } from './terms.ts';

export interface DefinedExpression {
  readonly stored: StoredExpression;
  /** A column's id is its position in the table. */
  readonly bound: Expression;
  readonly collation?: CollationReference;
}

function existsIn(schema: Schema): (oid: Oid) => boolean {
  return (oid) => (schema.find(oid) ?? schema.findType(oid)) !== undefined;
}

export function defineExpression(
  node: Node,
  table: Table,
  env: NameEnvironment,
  options: TableExpressionOptions,
  limitBytes: number = LIMITS.storedExpressionBytes,
): DefinedExpression {
  const binding = new Binding(env);
  const resolution = new Resolution(env, newTrace(binding), limitBytes);
  const bound = bindTableExpression(node, table, env, options, binding);
  const columns = table.columns.flatMap(({ name, type, hidden }, position): NamedTerm[] =>
    hidden ? [] : [{ name, type: env.schema.type(type), term: { kind: 'column', position } }],
  );
  const items = [{ alias: table.name, columns, whole: { kind: 'wholeRow' } as const, relation: table.oid }];
  const value = operand(node, { resolution, items, windows: new Set() });
  const { type = Types.text, typmod } = options;
  // A column's modifier changes what an interval's text means.
  const readsModifier = value.literal !== undefined && type.category === 'T';
  const { term } = readsModifier ? resolution.convert(value, type, typmod) : resolution.settle(value, type);
  const stored = { ...storedExpression(term, existsIn(env.schema)), dependsOnIcu: dependsOnIcu(bound) || undefined };
  return { stored, bound, collation: derivationOf(bound, binding)?.collation };
}

/** The WHEN of a trigger. */
export function defineCondition(node: Node, table: Table, env: NameEnvironment): StoredExpression {
  const binding = new Binding(env);
  const resolution = new Resolution(env, newTrace(binding), LIMITS.storedExpressionBytes);
  bindWhen(node, table, env, binding);
  const items = [OLD_ROW, NEW_ROW].map((source) => ({
    alias: source === OLD_ROW ? 'old' : 'new',
    columns: visiblePositions(table).map((position): NamedTerm => {
      const { name, type } = table.columns[position];
      return { name, type: env.schema.type(type), term: { kind: 'column', source, position } };
    }),
    whole: { kind: 'wholeRow', source } as const,
    relation: table.oid,
  }));
  const value = operand(node, { resolution, items, windows: new Set() });
  return storedExpression(resolution.settle(value, Types.bool).term, existsIn(env.schema));
}

export function defineQuery(
  node: Node,
  env: NameEnvironment,
  limitBytes: number = LIMITS.viewBytes,
): { stored: StoredQuery; columns: ResultColumn[] } {
  const { schema } = env;
  const binding = new Binding(env);
  const resolution = new Resolution(env, newTrace(binding), limitBytes);
  const columns = resultColumns(settleOutputs(bindQuery(node, Scope.root(binding)), binding), binding);
  const { query: tree } = resolveQuery(node, { resolution, items: [], windows: new Set() });
  const keys = [...resolution.trace.groupedByKey]
    .flatMap((oid) => schema.indexesOf(schema.get('table', oid)))
    .filter(({ constraint }) => constraint === 'primary');
  return {
    stored: { tree, uses: [...usesOf(tree, existsIn(schema)), ...keys.map(({ oid }) => ({ object: oid }))] },
    columns,
  };
}
