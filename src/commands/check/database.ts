// Verifies a database at one snapshot, while it goes on serving: first its pages, then its tables and indexes.

import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Frame } from '../../executor/frame.ts';
import { qualifiedName } from '../../sql/schema/identifiers.ts';
import type { Index, Table } from '../../sql/schema/objects.ts';
import { SCHEMA_TREE_ID, type TreeId } from '../../storage/contract.ts';
import { checkTable } from './table.ts';

export interface Problem {
  /** A table, an index, `definitions` or `store`. */
  readonly object: string;
  readonly problem: string;
}

/** Gives the first problems that it finds, and none for a sound database. The frame's transaction has no writes. */
export function* checkDatabase(frame: Frame): Task<Problem[]> {
  const { schema } = frame.names;
  const owners = new Map<TreeId, Table | Index>();
  for (const object of schema.objects.values()) {
    if ((object.kind === 'table' || object.kind === 'index') && object.storage) owners.set(object.storage.id, object);
    if (sliceOver()) yield;
  }
  const problems: Problem[] = [];
  const damaged = new Set<TreeId | undefined>();
  const nameOf = (tree: TreeId): string => {
    const owner = owners.get(tree);
    return owner ? qualifiedName(schema, owner) : tree === SCHEMA_TREE_ID ? 'definitions' : `tree ${tree}`;
  };
  const report = (tree: TreeId | undefined, problem: string): void => {
    damaged.add(tree);
    if (problems.length >= LIMITS.reportedProblems) return;
    problems.push({ object: tree === undefined ? 'store' : nameOf(tree), problem });
  };
  const owns = (tree: TreeId): boolean => tree === SCHEMA_TREE_ID || owners.has(tree);
  yield* frame.transaction.verify(frame.view, { memory: frame.memory, owns, report });
  for (const table of owners.values()) {
    if (table.kind === 'table' && !damaged.has(table.storage.id)) yield* checkTable(frame, table, damaged, report);
  }
  return problems;
}
