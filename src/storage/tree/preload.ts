import { sliceOver, type Task } from '../../base/task.ts';
import type { TreeId } from '../contract.ts';
import { withPages } from '../pages/miss.ts';
import { PAGES_PER_READ, type Pager } from '../pages/pager.ts';
import { listReferences } from './excerpt.ts';
import type { Version } from './versions.ts';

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
