import type { Span } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import { kindOf, PageKind } from '../pages/page.ts';
import type { Pager } from '../pages/pager.ts';
import { childAt, childIndex } from './cell.ts';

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
