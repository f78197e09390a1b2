// Finds the pages of a tree that will be needed, so that they can be read before a step misses them.

import type { Span } from '../../base/bytes.ts';
import { sliceOver, spend, type Task } from '../../base/task.ts';
import type { TreeId } from '../contract.ts';
import { withPages } from '../pages/miss.ts';
import { kindOf, PageKind } from '../pages/page.ts';
import type { Pager } from '../pages/pager.ts';
import { PAGES_PER_READ } from '../pages/pager.ts';
import { childAt, childIndex } from './cell.ts';
import { listReferences } from './excerpt.ts';
import type { Version } from './versions.ts';

const DESCENT_UNITS = 4;

/**
 * The pages at which lookups of these keys would miss, in order and each once. It reads nothing from the disk.
 * Asking another thread for a page costs several times what reading it does, so they are better fetched together.
 */
export function absentPages(pager: Pager, rootId: number, keys: Iterable<Span>): number[] {
  const ids = new Set<number>();
  for (const key of keys) {
    let id = rootId;
    let frame = pager.cache.find(pager, id);
    while (frame && kindOf(frame.page) === PageKind.branch) {
      id = childAt(frame.page, childIndex(frame.page, key));
      frame = pager.cache.find(pager, id);
    }
    if (!frame) ids.add(id);
    spend(DESCENT_UNITS);
  }
  return [...ids];
}

/** Reads every page of a tree into memory, to stay there. None of them may be in the cache yet. */
export function* preloadTree(pager: Pager, version: Version, tree: TreeId): Task {
  const root = version.directory.find(tree);
  const pending = root ? [root.rootId] : [];
  const ahead = { version, ids: () => pending.slice(-PAGES_PER_READ).reverse() };
  while (pending.length > 0) {
    const id = pending.pop() as number;
    const { page } = yield* withPages(() => pager.keep(pager.read(id, true, ahead)));
    listReferences(page, undefined, undefined, pending);
    if (sliceOver(20)) yield;
  }
}
