// What each object needs of others. Every edge is stored in the object that it starts from, as an oid or a `Use`.

import { spend } from '../../base/task.ts';
import { builtinTypeByOid } from '../types/registry/builtin.ts';
import type { CollationReference, Column, Index, KeySource, SchemaObject, Table, UserType } from './objects.ts';
import { CATALOG_NAMESPACE } from './objects.ts';
import type { Policy } from './policies.ts';
import type { RoutineReference, StoredRoutine, Trigger } from './routines.ts';
import { builtinSearchObject } from './text-search.ts';
import type { StoredExpression, Use } from './tree.ts';

/** An object, or a part of a table that can be dropped by itself. */
export type Part =
  | { readonly kind: 'object' }
  | { readonly kind: 'column' | 'default'; readonly position: number }
  | { readonly kind: 'constraint'; readonly name: string };

export interface Edge extends Use {
  /** What cannot stay without the object or column. */
  readonly from: Part;
  /** It belongs to what it needs, and goes with it without CASCADE. */
  readonly automatic: boolean;
}

const WHOLE: Part = { kind: 'object' };

function needs(from: Part, uses: readonly Use[] = []): Edge[] {
  return uses.map((use) => ({ ...use, from, automatic: false }));
}

function belongsTo(from: Part, uses: readonly Use[]): Edge[] {
  return uses.map((use) => ({ ...use, from, automatic: true }));
}

function columnsOf(object: number, positions: readonly number[] = []): Use[] {
  return positions.map((position) => ({ object, position }));
}

export function expressionsIn(sources: readonly KeySource[]): StoredExpression[] {
  return sources.flatMap((source) => ('expression' in source ? source.expression : []));
}

export function positionsIn(sources: readonly KeySource[]): number[] {
  return sources.flatMap((source) => ('column' in source ? source.column : source.expression.columns));
}

export function edgesOf(object: SchemaObject): Edge[] {
  if (object.kind === 'namespace' || object.kind === 'role') return [];
  if (object.kind === 'index') return indexEdges(object);
  if (object.kind === 'trigger') return triggerEdges(object);
  if (object.kind === 'policy') return policyEdges(object);
  // An extension's own objects go with it, and it alone stands in the way of dropping their schema.
  if ('extension' in object && object.extension) return belongsTo(WHOLE, [{ object: object.extension }]);
  const namespace = needs(WHOLE, object.namespace === CATALOG_NAMESPACE.oid ? [] : [{ object: object.namespace }]);
  switch (object.kind) {
    case 'collation':
      return namespace;
    case 'statistics':
      return namespace.concat(
        belongsTo(WHOLE, [{ object: object.table }, ...columnsOf(object.table, positionsIn(object.sources))]),
        needs(
          WHOLE,
          expressionsIn(object.sources).flatMap(({ uses }) => uses),
        ),
      );
    case 'text search configuration': {
      const dictionaries = [...new Set(Object.values(object.mappings).flat())].filter(
        (oid) => !builtinSearchObject(oid),
      );
      return namespace.concat(needs(WHOLE, storedAmong(dictionaries)));
    }
    case 'text search dictionary':
      return namespace.concat(needs(WHOLE, storedAmong([object.needs])));
    case 'extension':
      return namespace.concat(
        needs(
          WHOLE,
          object.requires.map((oid) => ({ object: oid })),
        ),
      );
    case 'table':
      return namespace.concat(
        tableEdges(object),
        needs(WHOLE, object.materialized?.query.uses),
        needs(WHOLE, object.ofType ? [{ object: object.ofType }] : []),
      );
    case 'view': {
      const types = object.columns.flatMap(({ type }) => (builtinTypeByOid(type) ? [] : { object: type }));
      const defaults = object.columns.flatMap((column, position) =>
        needs({ kind: 'default', position }, column.default?.uses),
      );
      spend(object.columns.length + object.query.uses.length);
      return namespace.concat(
        needs(WHOLE, object.query.uses),
        needs(WHOLE, [...types, ...collationsIn(object.columns)]),
        defaults,
      );
    }
    case 'sequence':
      return namespace.concat(
        object.ownedBy ? belongsTo(WHOLE, columnsOf(object.ownedBy.table, [object.ownedBy.column])) : [],
      );
    case 'routine':
      return namespace.concat(
        object.partOf ? belongsTo(WHOLE, [{ object: object.partOf }]) : needs(WHOLE, usesOfRoutine(object)),
      );
    case 'type':
      return namespace.concat(typeEdges(object));
  }
}

function typeEdges(type: UserType): Edge[] {
  const usesType = (oid: number): Use[] => (builtinTypeByOid(oid) ? [] : [{ object: oid }]);
  if (type.form === 'enum' || type.form === 'base') return [];
  if (type.form === 'range') return needs(WHOLE, storedAmong([type.subtype, type.difference, type.collation]));
  if (type.form === 'multirange') return belongsTo(WHOLE, [{ object: type.partOf }]);
  if (type.form === 'composite')
    return type.columns.flatMap((column, position) =>
      needs({ kind: 'column', position }, [...usesType(column.type), ...collationsIn([column])]),
    );
  const checks = type.checks.flatMap(({ name, expression }) => needs({ kind: 'constraint', name }, expression.uses));
  return [
    ...needs(WHOLE, [...usesType(type.base), ...collationsIn([type])]),
    ...needs(WHOLE, type.default?.uses),
    ...checks,
  ];
}

function policyEdges({ table, using, check }: Policy): Edge[] {
  const uses = [...(using?.uses ?? []), ...(check?.uses ?? [])];
  const others = uses.filter(({ object, position }) => object !== table || position !== undefined);
  spend(uses.length);
  return belongsTo(WHOLE, [{ object: table }]).concat(needs(WHOLE, others));
}

function indexEdges({ table, parts, predicate, included = [], parent }: Index): Edge[] {
  const positions = [...positionsIn(parts), ...(predicate?.columns ?? []), ...included];
  const uses = [...expressionsIn(parts), predicate].flatMap((expression) => expression?.uses ?? []);
  const owners = [{ object: table }, ...columnsOf(table, positions), ...(parent ? [{ object: parent }] : [])];
  const classes = parts.flatMap(({ extension }) => (extension ? { object: extension } : []));
  return belongsTo(WHOLE, owners).concat(needs(WHOLE, [...uses, ...classes, ...collationsIn(parts)]));
}

function tableEdges({ oid, columns, checks, foreignKeys, partitioning, partitionOf }: Table): Edge[] {
  const groups = expressionsIn(partitioning?.key ?? []).map(({ uses }) => needs(WHOLE, uses));
  groups.push(needs(WHOLE, collationsIn(partitioning?.key ?? [])));
  if (partitionOf) groups.push(belongsTo(WHOLE, [{ object: partitionOf.parent }]));
  columns.forEach(({ type, default: initial, generated, sequence, collation, hidden }, position) => {
    if (typeof collation === 'number' && !hidden)
      groups.push(needs({ kind: 'column', position }, [{ object: collation }]));
    if (!builtinTypeByOid(type)) groups.push(needs({ kind: 'column', position }, [{ object: type }]));
    if (initial?.uses.length) groups.push(needs({ kind: 'default', position }, initial.uses));
    if (sequence) groups.push(needs({ kind: 'default', position }, [{ object: sequence }]));
    if (generated)
      groups.push(needs({ kind: 'column', position }, [...generated.uses, ...columnsOf(oid, generated.columns)]));
  });
  for (const { name, expression } of checks) {
    const part: Part = { kind: 'constraint', name };
    groups.push(belongsTo(part, columnsOf(oid, expression.columns)), needs(part, expression.uses));
  }
  for (const { name, columns: own, parent, parentColumns } of foreignKeys) {
    const part: Part = { kind: 'constraint', name };
    groups.push(belongsTo(part, columnsOf(oid, own)), needs(part, columnsOf(parent, parentColumns)));
  }
  const edges = groups.flat();
  spend((columns.length >> 2) + 2 * edges.length);
  return edges;
}

function collationsIn(holders: readonly Pick<Column, 'collation' | 'hidden'>[]): Use[] {
  return storedAmong(holders.map(({ collation, hidden }) => (hidden ? undefined : collation)));
}

function storedAmong(references: readonly (RoutineReference | CollationReference | undefined)[]): Use[] {
  return references.flatMap((object) => (typeof object === 'number' && !builtinTypeByOid(object) ? { object } : []));
}

/** A body that is kept as a string needs nothing until it runs. */
function usesOfRoutine({ oid, parameters, result, atomic, aggregate }: StoredRoutine): Use[] {
  const { stateType, transition, final, combine } = aggregate ?? {};
  const uses = [
    ...storedAmong([result, ...parameters.map(({ type }) => type), stateType, transition, final, combine]),
    ...parameters.flatMap((parameter) => parameter.default?.uses ?? []),
    ...(atomic?.statements.flatMap((statement) => ('query' in statement ? statement.query : statement).uses) ?? []),
  ];
  spend(parameters.length + uses.length);
  return uses.filter(({ object }) => object !== oid);
}

function triggerEdges({ relation, columns = [], when, routine, constraint }: Trigger): Edge[] {
  const read = columnsOf(relation, [...columns, ...(when?.columns ?? [])]);
  const owners = storedAmong([relation, constraint?.from]);
  return belongsTo(WHOLE, owners).concat(needs(WHOLE, [...read, ...storedAmong([routine]), ...(when?.uses ?? [])]));
}
