// A version under construction. There is one at a time.
// 1. It changes in place only the pages that it allocated, which no reader can reach.
// 2. Until it is sealed, abandoning it leaves no trace.

import type { TreeId } from '../contract.ts';
import type { Pager } from '../pages/pager.ts';
import type { TreeRoot } from '../sharing.ts';
import type { Directory } from './directory.ts';
import { TreePages } from './tree-pages.ts';
import { Version, type Versions } from './versions.ts';
import { TreeWriter } from './writer.ts';

export class Draft {
  /** The position of the commit that is being applied. Recovery applies many to one draft. */
  position: number;
  readonly firstPageId: number;
  readonly retiredPages: number[] = [];
  readonly droppedTrees: TreeRoot[] = [];
  private roots: Directory;
  private selected: TreeWriter | undefined = undefined;

  constructor(
    readonly pager: Pager,
    readonly versions: Versions,
  ) {
    this.position = versions.built.position + 1;
    this.firstPageId = pager.nextPageId;
    this.roots = versions.built.directory;
  }

  /** Chooses the tree that the following changes go to. */
  select(id: TreeId, resident: boolean): void {
    this.selected = new TreeWriter(new TreePages(this, id, resident, this.finishTree().find(id)));
  }

  get tree(): TreeWriter {
    return this.selected as TreeWriter;
  }

  /** Ends the changes to the selected tree, and gives the roots as they then are. */
  finishTree(): Directory {
    if (this.selected) this.roots = this.roots.with(this.selected.pages.toRoot());
    this.selected = undefined;
    return this.roots;
  }

  seal(timeMs = 0): Version {
    const version = new Version(this.position, this.finishTree(), this.pager.nextPageId);
    version.timeMs = timeMs;
    this.versions.append(version, this.retiredPages, this.droppedTrees);
    return version;
  }

  abandon(): void {
    this.versions.discardPagesFrom(this.firstPageId);
  }
}
