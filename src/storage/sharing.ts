// What a store offers a parallel read: where to cut a tree of a snapshot, and copies of its pages for another thread.

import type { Span } from '../base/bytes.ts';
import type { Task } from '../base/task.ts';
import type { Tree, TreeId, TreeSize, View } from './contract.ts';

/** A tree that has entries, as of one version. */
export interface TreeRoot extends TreeSize {
  readonly id: TreeId;
  readonly resident: boolean;
  readonly rootId: number;
  /** No page of the tree has a lower id. */
  readonly firstPageId: number;
  /** The position of the last commit that changed it. */
  readonly stamp: number;
}

/** Copies of pages. The memory is shared, so whoever filled it must leave it alone until the reader has finished. */
export class Excerpt {
  readonly roots: TreeRoot[] = [];
  /** The ids of the pages, in the order of their copies in `memory`. */
  readonly ids = new Set<number>();

  constructor(readonly memory: SharedArrayBuffer) {}
}

/** Some leaves of a tree. `end` is absent if they reach the bound that was asked for. */
export interface Cut {
  readonly end: Span | undefined;
  readonly leaves: number;
}

/** A tree did not change from one position of the log until another. */
export interface Era {
  readonly tree: Tree;
  readonly since: number;
  readonly until: number;
}

/** Whether the view has the tree as it was in that era. Both must come of one log, though not of one copy of it. */
export function isInEra(view: View, { tree, since, until }: Era): boolean {
  const own = view.share(tree)?.era;
  return own !== undefined && own.since <= until && since <= own.until;
}

/** One tree of a snapshot. */
export interface SharedTree {
  readonly era: Era;
  readonly pages: number;
  /** Goes from `low` for at most so many leaves, and not past their parent. In a lone leaf, entries count instead. May miss. */
  cut(low: Span | undefined, high: Span | undefined, leaves: number): Cut;
  /** Adds every page that a cursor over the range would visit. False if they do not fit. */
  copy(low: Span | undefined, high: Span | undefined, excerpt: Excerpt): Task<boolean>;
}
