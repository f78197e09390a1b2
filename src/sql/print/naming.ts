// The names by which one query's sources and columns are printed. Renames and new columns may have made the original
// ones ambiguous, so they are chosen afresh such that the text reads back as the same tree.

import { LIMITS, overLimit } from '../../base/limits.ts';
import { spend } from '../../base/task.ts';
import { columnNamesOf } from '../bind/relations.ts';
import { NamePool } from '../schema/identifiers.ts';
import type { Table } from '../schema/objects.ts';
import { declaredPositions, type Relation } from '../schema/objects.ts';
import type { Schema } from '../schema/schema.ts';
import type { ColumnTerm, JoinSource, SourceId, SourceTree } from '../schema/tree.ts';
import { itemsOf } from '../schema/tree-walk.ts';

/** Tables can gain columns after a view is made. The binder refuses to read a view that has nearly this many. */
const MOST_COLUMNS = 20 * LIMITS.planNodes;

/** A column of a source, whichever joins it is seen through. */
type ColumnKey = `${SourceId | undefined}.${number}`;

export interface SourceNames {
  readonly tree: SourceTree;
  /** Absent for a join without an alias. */
  readonly alias: string | undefined;
  readonly usingAlias: string | undefined;
  /** In order. Empty for a table whose own names will do. */
  readonly columns: Map<ColumnKey, string>;
  /** Whether the names differ from those that the source has by itself. */
  isRenamed: boolean;
}

function keyOf({ source, position }: Pick<ColumnTerm, 'source' | 'position'>): ColumnKey {
  return `${source}.${position}`;
}

export function ownName(tree: SourceTree, schema: Schema): string | undefined {
  if (tree.kind === 'relation') return (schema.find(tree.relation) as Relation).name;
  if (tree.kind === 'jsonTable') return 'json_table';
  return 'name' in tree ? tree.name : undefined;
}

export class Naming {
  private readonly sources = new Map<SourceId | undefined, SourceNames>();
  /** The aliases taken by this query and by those around it. */
  private readonly aliases: NamePool;
  /** Shared by the queries of one view. */
  private readonly named: { columns: number };
  /** Columns that USING matches must have the name that it lists. */
  private readonly required = new Map<ColumnKey, string>();
  /** A merged column that no alias qualifies must have a name that no other column of the query has. */
  private readonly unqualified: Set<string> | undefined;

  constructor(
    private readonly schema: Schema,
    from: readonly SourceTree[],
    private readonly parent?: Naming,
  ) {
    this.aliases = new NamePool(parent?.aliases.taken);
    this.named = parent?.named ?? { columns: 0 };
    const items = from.flatMap((source) => itemsOf(source));
    for (const tree of items) {
      const wanted = tree.alias ?? ownName(tree, schema) ?? (tree.kind === 'derived' ? 'unnamed_subquery' : undefined);
      const alias = wanted === undefined ? undefined : this.aliases.take(wanted);
      const usingAlias = tree.kind === 'join' && tree.usingAlias ? this.aliases.take(tree.usingAlias) : undefined;
      this.sources.set(tree.id, { tree, alias, usingAlias, columns: new Map(), isRenamed: false });
    }
    const needsOwnName = (tree: SourceTree): boolean =>
      tree.kind === 'join' && !tree.alias && tree.using.some(({ same }) => !same);
    this.unqualified = items.some(needsOwnName) ? new Set() : undefined;
    const reserved = new Map<SourceId, ReadonlySet<string>>();
    for (const source of from) this.nameMerged(source, new Set(), reserved);
    const hasNamedJoin = items.some((tree) => tree.kind === 'join' && tree.alias !== undefined);
    for (const tree of items) this.nameColumns(tree, reserved.get(tree.id) ?? new Set(), hasNamedJoin);
  }

  source(id: SourceId | undefined): SourceNames {
    return this.sources.get(id) ?? (this.parent as Naming).source(id);
  }

  /** The alias is absent for a merged column that has to go without. */
  column(term: ColumnTerm): { alias: string | undefined; name: string } {
    const { tree, alias, columns } = this.source(term.via ?? term.source);
    const merged = tree.kind === 'join' && alias === undefined ? tree.using[term.position] : undefined;
    if (merged?.same) return this.column(merged[merged.same]);
    return { alias, name: columns.get(keyOf(term)) ?? (this.tableOf(tree) as Table).columns[term.position].name };
  }

  usingNames({ using }: JoinSource): string[] {
    return using.map(({ left }) => this.required.get(keyOf(left)) as string);
  }

  private tableOf(tree: SourceTree): Table | undefined {
    const relation = tree.kind === 'relation' ? this.schema.find(tree.relation) : undefined;
    return relation?.kind === 'table' ? relation : undefined;
  }

  /** Outer joins choose first, and the columns that they match follow them. */
  private nameMerged(tree: SourceTree, above: ReadonlySet<string>, reserved: Map<SourceId, ReadonlySet<string>>): void {
    reserved.set(tree.id, above);
    if (tree.kind !== 'join') return;
    const pool = new NamePool([...above, ...(this.unqualified ?? [])]);
    for (const [position, { name: written, left, right }] of tree.using.entries()) {
      const given = tree.aliases?.[position].name;
      const name = this.required.get(keyOf({ source: tree.id, position })) ?? pool.take(given ?? written);
      for (const column of [left, right]) this.required.set(keyOf(column), name);
      this.unqualified?.add(name);
    }
    for (const side of [tree.left, tree.right]) this.nameMerged(side, pool.taken, reserved);
  }

  private nameColumns(tree: SourceTree, reserved: ReadonlySet<string>, listsJoins: boolean): void {
    const names = this.source(tree.id);
    const given = new Map(('aliases' in tree ? (tree.aliases ?? []) : []).map((alias) => [keyOf(alias), alias.name]));
    const pool = new NamePool([...reserved, ...(this.unqualified ?? [])]);
    if (this.tableOf(tree) && given.size === 0 && pool.taken.size === 0 && !listsJoins) return;
    const own = this.ownColumns(tree, listsJoins);
    spend(15 * own.length);
    this.named.columns += own.length + pool.taken.size;
    if (this.named.columns > MOST_COLUMNS)
      throw overLimit("the number of columns in a view's sources", this.named.columns, MOST_COLUMNS);
    for (const [key] of own) names.columns.set(key, '');
    // A column that has been added since gives way to those that the query knew.
    for (const [key, name] of own.toSorted(([a], [b]) => Number(given.has(b)) - Number(given.has(a)))) {
      const isKept = names.alias === undefined || (tree.kind === 'join' && key.startsWith(`${tree.id}.`));
      const chosen = this.required.get(key) ?? (isKept ? name : pool.take(given.get(key) ?? name));
      pool.taken.add(chosen);
      names.columns.set(key, chosen);
      names.isRenamed ||= chosen !== name;
    }
  }

  /** All the columns of a join matter only to one with an alias, so otherwise it lists just those that it merges. */
  private ownColumns(tree: SourceTree, listsJoins: boolean): [ColumnKey, string][] {
    const keyAt = (position: number): ColumnKey => keyOf({ source: tree.id, position });
    if (tree.kind === 'join') {
      const merged = tree.using.map(({ left }, position): [ColumnKey, string] => [
        keyAt(position),
        this.required.get(keyOf(left)) as string,
      ]);
      if (!listsJoins) return merged;
      const matched = new Set(tree.using.flatMap(({ left, right }) => [keyOf(left), keyOf(right)]));
      const sides = [tree.left, tree.right].flatMap(({ id }) => [...this.source(id).columns]);
      return [...merged, ...sides.filter(([key]) => !matched.has(key))];
    }
    if (tree.kind !== 'relation') return tree.columns.map((name, position) => [keyAt(position), name]);
    const relation = this.schema.find(tree.relation);
    const names = columnNamesOf(this.schema, tree.relation);
    const positions = relation?.kind === 'table' ? declaredPositions(relation) : [...names.keys()];
    return positions.flatMap((position) => {
      const name = names[position];
      return name === null ? [] : [[keyAt(position), name]];
    });
  }
}
