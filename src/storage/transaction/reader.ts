import type { Span } from '../../base/bytes.ts';
import { invariant } from '../../base/errors.ts';
import { isTemporary } from '../../base/temporary.ts';
import type { Cursor, ReadAhead, Reader, Tree, TreeId, View } from '../contract.ts';
import type { Pager } from '../pages/pager.ts';
import type { SharedTree } from '../sharing.ts';
import { TreeCursor } from '../tree/cursor.ts';
import { SnapshotTree } from '../tree/excerpt.ts';
import { absentPages } from '../tree/look-ahead.ts';
import type { Version } from '../tree/versions.ts';
import { MergeCursor } from './merge.ts';
import { NO_WRITES } from './overlay.ts';
import { ScanRange } from './range.ts';
import type { ReadSet } from './read-set.ts';
import type { StoreTransaction } from './transaction.ts';
import type { WriteList } from './write-list.ts';

/** Reads a transaction's writes below a horizon, laid over a version. */
export abstract class LayeredReader implements Reader {
  abstract readonly version: Version;
  abstract readonly horizon: number;
  /** Reads the temporary trees. Without it they are empty. */
  abstract readonly temporary: Reader | undefined;

  constructor(protected readonly transaction: StoreTransaction) {}

  get pager(): Pager {
    return this.transaction.store.pager;
  }

  get undos(): number {
    return this.transaction.overlay?.undos ?? 0;
  }

  listAt(tree: TreeId, horizon: number): WriteList | undefined {
    return horizon === NO_WRITES ? undefined : this.transaction.overlay?.listAt(tree, horizon);
  }

  get(tree: Tree, key: Span): Span | undefined {
    if (isTemporary(tree.id) && this.temporary) return this.temporary.get(tree, key);
    const list = this.listAt(tree.id, this.horizon);
    if (list) {
      const write = list.find(key, this.horizon);
      if (write !== 0) return list.valueAt(write);
      if (list.isCleared) return undefined;
    }
    return this.transaction.store.lookup.value(this.version, tree.id, key);
  }

  abstract scan(tree: Tree, low: Span | undefined, high: Span | undefined, reverse: boolean): Cursor;

  stamp(tree: Tree): number {
    return this.version.directory.contentStamp(tree.id);
  }
}

/** It pins nothing: a scan that outlasts a commit goes on in the newer version. */
export class LatestReader extends LayeredReader {
  get version(): Version {
    return this.transaction.store.versions.published;
  }

  get horizon(): number {
    return this.transaction.horizon;
  }

  get temporary(): Reader | undefined {
    return this.transaction.temporary?.latest;
  }

  scan(tree: Tree, low: Span | undefined, high: Span | undefined, reverse: boolean): Cursor {
    if (isTemporary(tree.id) && this.temporary) return this.temporary.scan(tree, low, high, reverse);
    return new MergeCursor(this, tree.id, new ScanRange(low, high, reverse), this.horizon);
  }
}

export class SnapshotView extends LayeredReader implements View {
  /** Lowered when the writes that it saw are undone. */
  horizon: number;
  readonly temporary: SnapshotView | undefined;
  private isReleased = false;

  /** Takes over one pin of the version. */
  constructor(
    transaction: StoreTransaction,
    readonly version: Version,
    private readonly reads: ReadSet | undefined,
  ) {
    super(transaction);
    this.horizon = transaction.horizon;
    this.temporary = transaction.temporary?.openView() as SnapshotView | undefined;
  }

  get pagesUsed(): number {
    return this.pager.io.logicalReads;
  }

  override get(tree: Tree, key: Span): Span | undefined {
    invariant(!this.isReleased, 'a view is not read after its release');
    const value = super.get(tree, key);
    if (this.reads && !isTemporary(tree.id)) this.reads.addKey(tree.id, key);
    return value;
  }

  scan(tree: Tree, low: Span | undefined, high: Span | undefined, reverse: boolean): Cursor {
    invariant(!this.isReleased, 'a view is not read after its release');
    if (this.temporary && isTemporary(tree.id)) return this.temporary.scan(tree, low, high, reverse);
    if (!this.reads?.tracks(tree.id) && !this.listAt(tree.id, this.horizon)) {
      return new TreeCursor(this.pager, this.version, tree.id, low, high, reverse);
    }
    const range = new ScanRange(low, high, reverse);
    this.reads?.addRange(tree.id, range);
    return new MergeCursor(this, tree.id, range, this.horizon);
  }

  share(tree: Tree): SharedTree | undefined {
    return this.reads || isTemporary(tree.id) || this.listAt(tree.id, this.horizon)
      ? undefined
      : new SnapshotTree(this.pager, this.version, tree);
  }

  readAhead(tree: Tree, keys: readonly Span[]): ReadAhead {
    if (this.temporary && isTemporary(tree.id)) return this.temporary.readAhead(tree, keys);
    const { pager, version } = this;
    const root = version.directory.find(tree.id);
    return { version, ids: () => (root ? absentPages(pager, root.rootId, keys) : []) };
  }

  release(): void {
    if (this.isReleased) return;
    this.isReleased = true;
    this.temporary?.release();
    this.transaction.forgetView(this);
    this.transaction.store.versions.unpin(this.version);
  }
}
