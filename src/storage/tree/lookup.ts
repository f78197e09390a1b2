import { type Span, spanOf } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import type { TreeId } from '../contract.ts';
import { cellAt, kindOf, PageKind, search } from '../pages/page.ts';
import type { PageSource } from '../pages/pager.ts';
import { childAt, childIndex, inlineValue, overflowOf, placeInChild, readOverflow, stampOf } from './cell.ts';
import type { Version } from './versions.ts';

const DESCENT_UNITS = 4;

/** Point reads of committed entries. */
export class Lookup {
  // Where `find` ended.
  private leaf: Buffer = Buffer.alloc(0);
  private cell = 0;
  private resident = false;

  constructor(private readonly pager: PageSource) {}

  value(version: Version, tree: TreeId, key: Span): Span | undefined {
    if (!this.find(version, tree, key)) return undefined;
    const overflow = overflowOf(this.leaf, this.cell);
    return overflow ? spanOf(readOverflow(this.pager, overflow, this.resident)) : inlineValue(this.leaf, this.cell);
  }

  valueBytes(version: Version, tree: TreeId, key: Span): number | undefined {
    if (!this.find(version, tree, key)) return undefined;
    const { start, end } = inlineValue(this.leaf, this.cell);
    return overflowOf(this.leaf, this.cell)?.length ?? end - start;
  }

  stamp(version: Version, tree: TreeId, key: Span): number | undefined {
    return this.find(version, tree, key) ? stampOf(this.leaf, this.cell) : undefined;
  }

  private find(version: Version, tree: TreeId, key: Span): boolean {
    version.checkReadable();
    const root = version.directory.find(tree);
    if (!root) return false;
    spend(DESCENT_UNITS);
    let { page } = this.pager.read(root.rootId, root.resident);
    let place = -1;
    while (kindOf(page) === PageKind.branch) {
      const child = childIndex(page, key);
      place = placeInChild(page, child, key);
      page = this.pager.read(childAt(page, child), root.resident).page;
    }
    const index = search(page, key, place);
    if (index < 0) return false;
    this.leaf = page;
    this.cell = cellAt(page, index);
    this.resident = root.resident;
    return true;
  }
}
