// Taking apart the trees that no version reaches any more.

import { SqlError, SqlState } from '../../base/errors.ts';
import { cellAt, cellCount, kindOf, PageKind } from '../pages/page.ts';
import { PAGES_PER_READ, type Pager } from '../pages/pager.ts';
import { childAt, overflowOf, overflowPages } from './cell.ts';
import type { Orphans } from './versions.ts';

/** Frees the top page of the last subtree, and queues what it pointed to. May throw a PageMiss. */
export function freeTopPage(pager: Pager, { pages, subtrees }: Orphans): void {
  const id = subtrees[subtrees.length - 1];
  const page = readUnlessDamaged(pager, id, subtrees);
  subtrees.pop();
  for (let index = 0; page && index < cellCount(page); index++) {
    if (kindOf(page) === PageKind.branch) subtrees.push(childAt(page, index));
    else {
      const { firstId = 0, length = 0 } = overflowOf(page, cellAt(page, index)) ?? {};
      for (let at = 0; at < overflowPages(length); at++) pages.push(firstId + at);
    }
  }
  pager.free(id);
}

/** Dropping a damaged table must work, even though what lies below the damage is leaked. */
function readUnlessDamaged(pager: Pager, id: number, subtrees: readonly number[]): Buffer | undefined {
  const ids = (): number[] => subtrees.slice(-PAGES_PER_READ, -1).reverse();
  try {
    return pager.read(id, false, { ids }).page;
  } catch (error) {
    if (error instanceof SqlError && error.code === SqlState.dataCorrupted) return undefined;
    throw error;
  }
}
