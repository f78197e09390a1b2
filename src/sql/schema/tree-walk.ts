// Questions about stored trees, and the one change that is ever made to them.

import { ByteReader, ByteWriter, spanOf } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import { builtinTypeByOid, Types } from '../types/registry/builtin.ts';
import type { Datum, Type, Value } from '../types/type.ts';
import { columnsOfRows } from './json-forms.ts';
import type {
  ColumnAlias,
  ConstantTerm,
  Oid,
  QueryTree,
  SourceId,
  SourceTree,
  StoredExpression,
  StoredQuery,
  StoredValue,
  Term,
  Use,
} from './tree.ts';

type TreeNode = Term | SourceTree | QueryTree | ColumnAlias;

/** About what one node takes as JSON. */
export const NODE_BYTES = 48;

const NAMING_TYPES = [
  Types.regclass,
  Types.regconfig,
  Types.regdictionary,
  Types.regtype,
  Types.regnamespace,
  Types.regproc,
  Types.regprocedure,
];

export function storeValue(value: Datum, type: Type): StoredValue {
  const out = new ByteWriter();
  type.write(value, out);
  spend(2 + (out.end >> 5));
  return out.bytes.toString('hex', 0, out.end);
}

export function readValue(stored: StoredValue, type: Type): Datum {
  spend(2 + (stored.length >> 6));
  return type.read(new ByteReader().open(spanOf(Buffer.from(stored, 'hex'))));
}

export function constantTerm(value: Value, type: Type): ConstantTerm {
  return { kind: 'constant', type: type.oid, value: value === null ? null : storeValue(value, type) };
}

/** Parents first. */
export function nodesOf(root: TreeNode): TreeNode[] {
  const nodes: TreeNode[] = [];
  const visit = (value: object): void => {
    if ('kind' in value) nodes.push(value as TreeNode);
    for (const child of Object.values(value)) if (typeof child === 'object' && child !== null) visit(child);
  };
  visit(root);
  spend(2 * nodes.length);
  return nodes;
}

/** Searches all the trees of an object of the schema. */
export function someNodeIn(object: object, test: (node: TreeNode) => boolean): boolean {
  return nodesOf(object as TreeNode).some(test);
}

const sizes = new WeakMap<TreeNode, number>();

/** The size of a tree, in nodes. */
export function sizeOfTree(root: TreeNode): number {
  const size = sizes.get(root) ?? nodesOf(root).length;
  sizes.set(root, size);
  return size;
}

function relationsBySource(nodes: readonly TreeNode[]): Map<SourceId | undefined, Oid> {
  return new Map(nodes.flatMap((node) => (node.kind === 'relation' ? [[node.id, node.relation]] : [])));
}

/** A constant such as `'t'::regclass` may hold any number, so `exists` says which are objects of the database. */
export function usesOf(root: TreeNode, exists: (oid: Oid) => boolean): Use[] {
  const nodes = nodesOf(root);
  const relations = relationsBySource(nodes);
  const uses = new Map<string, Use>();
  const use = (object: Oid | undefined, position?: number): void => {
    if (object !== undefined && !builtinTypeByOid(object)) uses.set(`${object} ${position}`, { object, position });
  };
  for (const node of nodes) {
    if (node.kind === 'relation') use(node.relation);
    if (node.kind === 'call') use(node.routine);
    if (node.kind === 'collate' && typeof node.collation === 'number') use(node.collation);
    if (node.kind === 'operator') use(node.extension);
    if (node.kind === 'column') use(relations.get(node.source), node.position);
    if (node.kind === 'field' && typeof node.field !== 'string') use(node.field.relation, node.field.position);
    if (node.kind === 'function') for (const { object, position } of node.fields ?? []) use(object, position);
    if (node.kind === 'function') for (const { type } of node.types ?? []) use(type);
    if (node.kind === 'jsonTable') for (const { form } of columnsOfRows(node.form.rows)) use(form?.returning?.type);
    if (node.kind === 'json') use(node.form.returning?.type);
    if (node.kind === 'cast' || node.kind === 'constant') use(node.type);
    if (node.kind !== 'constant' || node.value === null) continue;
    const type = NAMING_TYPES.find(({ oid }) => oid === node.type);
    const named = type && (readValue(node.value, type) as Oid);
    if (named && exists(named)) use(named);
  }
  return [...uses.values()];
}

export function callsRoutine({ tree }: StoredExpression): boolean {
  return nodesOf(tree).some((node) => node.kind === 'call' && node.routine !== undefined);
}

export function storedExpression(tree: Term, exists: (oid: Oid) => boolean): StoredExpression {
  const columns = new Set(nodesOf(tree).flatMap((node) => (node.kind === 'column' ? node.position : [])));
  return { tree, columns: [...columns], uses: usesOf(tree, exists) };
}

type Move = (position: number) => number;

/** `isMoved` is asked about the source of each column, and `relation` is the one whose fields move. */
function moved<Tree>(
  root: Tree,
  relation: Oid | undefined,
  isMoved: (source: SourceId | undefined) => boolean,
  move: Move,
): Tree {
  const copy = (value: unknown): unknown => {
    if (typeof value !== 'object' || value === null) return value;
    spend(3);
    if (Array.isArray(value)) return value.map(copy);
    const node = Object.fromEntries(
      Object.entries(value).map(([key, child]) => [key, copy(child)]),
    ) as object as TreeNode;
    if ((node.kind === 'column' || node.kind === 'alias') && isMoved(node.source)) {
      return { ...node, position: move(node.position) };
    }
    if (node.kind !== 'field' || typeof node.field === 'string' || node.field.relation !== relation) return node;
    return { ...node, field: { relation, position: move(node.field.position) } };
  };
  return copy(root) as Tree;
}

/** For a table whose columns are in other places, as after LIKE or ATTACH PARTITION. */
export function moveColumns({ tree, columns, ...rest }: StoredExpression, move: Move): StoredExpression {
  return { tree: moved(tree, undefined, () => true, move), columns: columns.map(move), ...rest };
}

/** As `moveColumns`, for a query that reads such a table. */
export function moveColumnsOf(table: Oid, { tree, uses }: StoredQuery, move: Move): StoredQuery {
  const relations = relationsBySource(nodesOf(tree));
  return {
    tree: moved(tree, table, (source) => relations.get(source) === table, move),
    uses: uses.map((use) =>
      use.object === table && use.position !== undefined ? { ...use, position: move(use.position) } : use,
    ),
  };
}

export function outputNames(query: QueryTree): string[] {
  if (query.kind === 'select') return query.outputs.map(({ name }) => name);
  return query.kind === 'values' ? query.rows[0].map((_, i) => `column${i + 1}`) : outputNames(query.left);
}

/** The item and all that are joined within it, each join after its sides. */
export function itemsOf(source: SourceTree, into: SourceTree[] = []): SourceTree[] {
  if (source.kind === 'join') itemsOf(source.right, itemsOf(source.left, into));
  into.push(source);
  return into;
}
