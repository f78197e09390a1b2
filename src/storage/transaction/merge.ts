import type { Span } from '../../base/bytes.ts';
import { spend } from '../../base/task.ts';
import type { Cursor, TreeId } from '../contract.ts';
import { TreeCursor } from '../tree/cursor.ts';
import type { Version } from '../tree/versions.ts';
import type { ScanRange } from './range.ts';
import type { LayeredReader } from './reader.ts';
import type { WriteList } from './write-list.ts';

/** Hidden entries that one call passes over. */
const SKIPS_PER_CALL = 128;

/**
 * Merges a transaction's writes with a committed tree. It remembers the last key passed, and carries on from there
 * when writes have been undone or its reader has moved to a newer version.
 */
export class MergeCursor implements Cursor {
  readonly key: Span;
  readonly value: { bytes: Buffer; start: number; end: number };
  private version: Version | undefined = undefined;
  private undos = 0;
  private committed: TreeCursor | undefined = undefined;
  private list: WriteList | undefined = undefined;
  /** The next node of the list, which may lie outside the range, or 0. */
  private node = 0;

  constructor(
    private readonly reader: LayeredReader,
    private readonly tree: TreeId,
    private readonly range: ScanRange,
    private horizon: number,
  ) {
    this.key = range.lastKey;
    this.value = { bytes: range.lastKey.bytes, start: 0, end: 0 };
  }

  next(): 'entry' | 'end' | 'again' {
    const { reader, range } = this;
    if (range.state === 'finished') return 'end';
    if (reader.version !== this.version || reader.undos !== this.undos) this.seek();
    const { list, committed } = this;
    for (let skips = 0; skips < SKIPS_PER_CALL; skips++) {
      const hasCommitted = committed?.peek() ?? false;
      if (!list || !this.isInRange(list))
        return committed && hasCommitted ? this.takeCommitted(committed) : this.finish();
      const order = committed && hasCommitted ? list.compare(this.node, committed.key) * (range.reverse ? -1 : 1) : -1;
      if (committed && order > 0) return this.takeCommitted(committed);
      const write = list.visibleWrite(this.node, this.horizon);
      // The node is left for the next call to pass, so that a miss on a long value finds nothing changed.
      if (committed && order === 0 && write === 0) return this.takeCommitted(committed);
      this.passNode(list);
      if (committed && order === 0) committed.skip();
      const value = write === 0 ? undefined : list.valueAt(write);
      if (value) return this.deliver(value);
    }
    spend(SKIPS_PER_CALL);
    return 'again';
  }

  private seek(): void {
    const { reader, range, tree } = this;
    const { low, high } = range.remaining();
    this.version = reader.version;
    this.undos = reader.undos;
    this.horizon = Math.min(this.horizon, reader.horizon);
    const list = reader.listAt(tree, this.horizon);
    this.list = list;
    this.node = (range.reverse ? list?.below(high) : list?.ceiling(low)) ?? 0;
    this.committed = list?.isCleared
      ? undefined
      : new TreeCursor(reader.pager, this.version, tree, low, high, range.reverse);
  }

  private isInRange(list: WriteList): boolean {
    const { low, high, reverse } = this.range;
    if (this.node === 0) return false;
    return reverse ? !low || list.compare(this.node, low) >= 0 : !high || list.compare(this.node, high) < 0;
  }

  private passNode(list: WriteList): void {
    const { node, range } = this;
    range.pass(list.keyOf(node));
    this.node = range.reverse ? list.previous(node) : list.next(node);
  }

  private takeCommitted(committed: TreeCursor): 'entry' {
    committed.next();
    this.range.pass(committed.key);
    return this.deliver(committed.value);
  }

  private deliver({ bytes, start, end }: Span): 'entry' {
    this.value.bytes = bytes;
    this.value.start = start;
    this.value.end = end;
    return 'entry';
  }

  private finish(): 'end' {
    this.range.state = 'finished';
    return 'end';
  }
}
