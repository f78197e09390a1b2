// Verifies one version of a store while commits go on.
// 1. A page older than the version is either reached by it or waiting to be deleted. Any other has leaked.
// 2. Pages only ever move towards deletion, so one that is accounted for at any moment has not leaked.

import type { MemoryBudget } from '../../base/memory.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { type Inspection, PAGE_BYTES } from '../contract.ts';
import type { StoreState } from '../log/store-state.ts';
import { cellAt, cellCount, kindOf, PageKind, unpackPage } from '../pages/page.ts';
import type { Pager } from '../pages/pager.ts';
import { childAt, overflowOf, overflowPages } from '../tree/cell.ts';
import type { Version } from '../tree/versions.ts';
import { isDamage, PageSet, TreeCheck } from './tree.ts';

/** Level reads the pages too, to list their keys. */
const IDS_PER_READ = 256;
/** A dropped tree that is being taken apart can lose a page under the walk, which a later walk does not need. */
const WALKS = 3;

export function* checkVersion(store: StoreState, version: Version, { memory, owns, report }: Inspection): Task {
  const known = new PageSet(memory);
  const { directory } = version;
  const total = { disk: 0, memory: 0 };
  let isWhole = true;
  for (const root of directory.all()) {
    if (!owns(root.id)) report(root.id, 'it belongs to nothing');
    const check = new TreeCheck(store.pager, version, known, (problem) => report(root.id, problem));
    yield* check.run(root);
    isWhole &&= check.isWhole;
    total.disk += root.pages;
    if (root.resident) total.memory += root.pages;
  }
  if (total.disk !== directory.diskPages || total.memory !== directory.memoryPages) {
    const counted = `${directory.diskPages} pages, ${directory.memoryPages} of them in memory`;
    report(undefined, `it counts ${counted}, but its trees have ${total.disk} and ${total.memory}`);
  }
  // What lies below a damaged page would all be taken for leaks.
  if (!isWhole) return;
  for (let walk = 0; walk < WALKS; walk++) if (yield* addOrphans(store, known, memory)) break;
  const { count, firstId } = yield* findLeaks(store, known, version.nextPageId);
  if (count > 0) report(undefined, `${count} stored pages belong to no tree, from page ${firstId} on`);
}

/** False if a page of a dropped tree could not be read. */
function* addOrphans({ pager, versions }: StoreState, known: PageSet, memory: MemoryBudget): Task<boolean> {
  const { pages, subtrees } = versions.orphans();
  for (const id of pages.concat(pager.garbage, pager.condemned)) {
    known.add(id);
    if (sliceOver()) yield;
  }
  memory.reserve(PAGE_BYTES);
  const page = Buffer.allocUnsafe(PAGE_BYTES);
  let isWhole = true;
  for (let id = subtrees.pop(); id !== undefined; id = subtrees.pop()) {
    known.add(id);
    if (!(yield* tryRead(pager, id, page))) {
      isWhole = false;
      continue;
    }
    for (let index = 0; index < cellCount(page); index++) {
      if (kindOf(page) === PageKind.branch) subtrees.push(childAt(page, index));
      else {
        const { firstId = 0, length = 0 } = overflowOf(page, cellAt(page, index)) ?? {};
        for (let at = 0; at < overflowPages(length); at++) known.add(firstId + at);
      }
      if (sliceOver()) yield;
    }
  }
  return isWhole;
}

function* tryRead(pager: Pager, id: number, page: Buffer): Task<boolean> {
  const packed = (yield* pager.fetchStored([id])).get(id);
  if (isDamage(packed)) return false;
  if (!Buffer.isBuffer(packed)) throw packed;
  unpackPage(packed, page);
  return true;
}

function* findLeaks(
  { disk, host }: StoreState,
  known: PageSet,
  belowId: number,
): Task<{ count: number; firstId: number }> {
  const leaks = { count: 0, firstId: 0 };
  for (let from = 0; ; ) {
    const list = (): Promise<number[]> => disk.pageIds(from, belowId, IDS_PER_READ);
    const ids = yield* host.read(0, list, ({ length }) => length * PAGE_BYTES);
    for (const id of ids) if (!known.has(id) && leaks.count++ === 0) leaks.firstId = id;
    if (ids.length < IDS_PER_READ) return leaks;
    from = ids[IDS_PER_READ - 1] + 1;
  }
}
