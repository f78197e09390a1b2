import type { Span } from '../../base/bytes.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import type { Tree, TreeId } from '../contract.ts';
import { type ChangeWriter, PART_BYTES } from '../log/record.ts';
import { fitsInLeaf } from '../tree/cell.ts';
import { Arena } from './arena.ts';
import { WriteList } from './write-list.ts';

/** A horizon that admits every write. */
export const ALL_WRITES = 2 ** 31 - 1;
/** The horizon of a transaction that has written nothing. */
export const NO_WRITES = 1;

/** A transaction's private writes, to all trees. */
export class Overlay {
  readonly arena = new Arena();
  /** Goes up when writes are undone, after which cursors must find their place again. */
  undos = 0;
  private readonly lists = new Map<TreeId, WriteList>();
  /** The entry of `lists` that was last asked for. Writing a row asks three times. */
  private recent: WriteList | undefined = undefined;

  /** The tree's list as a reader with this horizon sees it. */
  listAt(tree: TreeId, horizon: number): WriteList | undefined {
    let list = this.newestList(tree);
    while (list && list.head >= horizon) list = list.earlier;
    return list;
  }

  write(tree: Tree, key: Span, value: Span | undefined): void {
    (this.newestList(tree.id) ?? this.startList(tree, false)).write(key, value);
  }

  clear(tree: Tree): void {
    this.startList(tree, true);
  }

  *undo(horizon: number): Task {
    if (horizon >= this.arena.top) return;
    for (const tree of this.lists.keys()) {
      const list = this.listAt(tree, horizon);
      this.recent = undefined;
      if (list) {
        this.lists.set(tree, list);
        yield* list.undo(horizon);
      } else this.lists.delete(tree);
    }
    this.arena.truncate(horizon);
    this.undos++;
  }

  release(): void {
    this.lists.clear();
    this.recent = undefined;
    this.arena.truncate(NO_WRITES);
    this.undos++;
  }

  written(): Tree[] {
    return Array.from(this.lists.values(), ({ tree }) => tree);
  }

  drain(): OverlayDrain {
    return new OverlayDrain(this.lists.values());
  }

  private newestList(tree: TreeId): WriteList | undefined {
    if (this.recent?.tree.id !== tree) this.recent = this.lists.get(tree);
    return this.recent;
  }

  private startList(tree: Tree, isCleared: boolean): WriteList {
    const list = new WriteList(this.arena, tree, isCleared, this.lists.get(tree.id));
    this.lists.set(tree.id, list);
    this.recent = list;
    return list;
  }
}

/** Turns the last write of each key into changes for the log: tree by tree, in key order, a piece at a time. */
class OverlayDrain {
  private list: WriteList | undefined = undefined;
  private node = 0;
  /** How much of the node's long value has gone out in parts. */
  private sentBytes = 0;

  constructor(private readonly lists: Iterator<WriteList, undefined>) {}

  /** Returns whether everything has been written. */
  *fill(writer: ChangeWriter): Task<boolean> {
    while (!writer.isFull) {
      const start = writer.end;
      if (this.list && this.node !== 0) this.writeNode(this.list, writer);
      else {
        this.list = this.lists.next().value;
        if (!this.list) return true;
        writer.select(this.list.tree);
        if (this.list.isCleared) writer.clear();
        this.node = this.list.ceiling(undefined);
      }
      if (sliceOver(2 + ((writer.end - start) >> 9))) yield;
    }
    return false;
  }

  private writeNode(list: WriteList, writer: ChangeWriter): void {
    const key = list.keyOf(this.node);
    const value = list.valueAt(list.visibleWrite(this.node, ALL_WRITES));
    if (!value) writer.delete(key);
    else if (fitsInLeaf(key.end - key.start, value.end - value.start)) writer.put(key, value);
    else {
      const start = value.start + this.sentBytes;
      const end = Math.min(value.end, start + PART_BYTES);
      writer.part({ bytes: value.bytes, start, end });
      this.sentBytes = end < value.end ? end - value.start : 0;
      if (end < value.end) return;
      writer.put(key, { bytes: value.bytes, start: end, end });
    }
    this.node = list.next(this.node);
  }
}
