// Which definitions decide where a row is kept, or whether it may be, by a time zone's or a locale's rules.
// Those rules change between releases of their package or of Node, though the functions that read them count as immutable.

import { Types } from '../types/registry/builtin.ts';
import { expressionsIn } from './edges.ts';
import type { Index, SchemaObject, Table } from './objects.ts';
import { keyTypesOf } from './partitions.ts';
import type { Schema } from './schema.ts';
import type { StoredExpression, Term } from './tree.ts';
import { callsRoutine, nodesOf, readValue } from './tree-walk.ts';

/** For each function that can be told a zone, the place of that argument. */
const ZONE_ARGUMENTS = new Map([
  ['timezone', 0],
  ['date_trunc', 2],
  ['date_add', 2],
  ['date_subtract', 2],
  ['make_timestamptz', 6],
]);

function isUtc(zone: Term): boolean {
  if (zone.kind !== 'constant' || zone.type !== Types.text.oid || zone.value === null) return false;
  return (readValue(zone.value, Types.text) as string).toUpperCase() === 'UTC';
}

/** An expression that calls a stored routine is left as it is, since that needs a session. */
export function readsZoneRules(expression: StoredExpression): boolean {
  if (callsRoutine(expression)) return false;
  return nodesOf(expression.tree).some((node) => {
    if (node.kind !== 'call') return false;
    const place = ZONE_ARGUMENTS.get(node.name);
    return place !== undefined && place < node.args.length && !isUtc(node.args[place]);
  });
}

/** The expressions that give an index's entries, or that choose among a table's partitions. */
export function keyExpressionsOf(object: Index | Table): StoredExpression[] {
  if (object.kind === 'table') return expressionsIn(object.partitioning?.key ?? []);
  return expressionsIn(object.parts).concat(object.predicate ?? []);
}

export function readsIcu(expression: StoredExpression): boolean {
  return !!expression.dependsOnIcu && !callsRoutine(expression);
}

export function hasCollatedBounds(schema: Schema, table: Table): boolean {
  return keyTypesOf(schema, table).some((type) => type.collated) && !keyExpressionsOf(table).some(callsRoutine);
}

export function dependsOnIcu(schema: Schema, object: SchemaObject): boolean {
  return someExpressionOf(object, readsIcu) || (object.kind === 'table' && hasCollatedBounds(schema, object));
}

export function dependsOnZoneRules(object: SchemaObject): boolean {
  return someExpressionOf(object, readsZoneRules);
}

function someExpressionOf(object: SchemaObject, reads: (expression: StoredExpression) => boolean): boolean {
  if (object.kind !== 'index' && object.kind !== 'table') return false;
  const checks = object.kind === 'table' ? object.checks.map(({ expression }) => expression) : [];
  return keyExpressionsOf(object).concat(checks).some(reads);
}
