// The changes that make one store's trees equal to another's, as one commit of any size.

import { compareBytes, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { isPause, type Pause, sliceOver, type Task } from '../../base/task.ts';
import type { Cursor, Reader, Tree } from '../contract.ts';
import { type ChangeWriter, PART_BYTES } from '../log/record.ts';
import { advance } from '../pages/miss.ts';
import type { TreeRoot } from '../sharing.ts';
import { fitsInLeaf } from '../tree/cell.ts';
import type { Directory } from '../tree/directory.ts';

const FULL = 'full';
const EMPTY = spanOf(Buffer.alloc(0));

type Steps = Generator<Pause | typeof FULL, void, undefined>;

export interface Side {
  readonly reader: Reader;
  readonly directory: Directory;
}

function treeOf({ id, resident }: TreeRoot): Tree {
  return { id, residence: resident ? 'memory' : 'disk' };
}

function compare(a: Span, b: Span): number {
  return compareBytes(a.bytes, a.start, a.end, b.bytes, b.start, b.end);
}

/** A copy, since a cursor's own spans do not outlast a pause. */
function* nextEntry(cursor: Cursor | undefined): Task<{ key: Span; value: Span } | undefined> {
  while (cursor) {
    const step = yield* advance(cursor);
    if (step === 'end') break;
    if (step === 'entry') return { key: spanOf(copyOf(cursor.key)), value: spanOf(copyOf(cursor.value)) };
    if (sliceOver()) yield;
  }
  return undefined;
}

export class Difference {
  private writer!: ChangeWriter;
  private readonly steps = this.all();

  /** The two have the same commits up to `sharedUpTo`. `check` may throw, which gives the commit up. */
  constructor(
    private readonly present: Side,
    private readonly wanted: Side,
    private readonly sharedUpTo: number,
    private readonly check: () => void,
  ) {}

  /** As `Proposal.changes`. */
  *fill(writer: ChangeWriter): Task<boolean> {
    this.writer = writer;
    for (let step = this.steps.next(); !step.done; step = this.steps.next()) {
      this.check();
      if (!isPause(step.value)) return false;
      yield step.value;
    }
    return true;
  }

  private *all(): Steps {
    const { present, wanted, sharedUpTo } = this;
    for (const root of present.directory.all()) {
      if (wanted.directory.find(root.id)?.resident === root.resident) continue;
      this.writer.select(treeOf(root));
      this.writer.clear();
      if (this.writer.isFull) yield FULL;
    }
    for (const root of wanted.directory.all()) {
      const old = present.directory.find(root.id);
      const isSame = old !== undefined && old.stamp <= sharedUpTo && root.stamp <= sharedUpTo;
      if (!isSame) yield* this.tree(treeOf(root), old?.resident === root.resident);
      if (sliceOver()) yield;
    }
  }

  private *tree(tree: Tree, hasOld: boolean): Steps {
    const olds = hasOld ? this.present.reader.scan(tree, undefined, undefined, false) : undefined;
    const news = this.wanted.reader.scan(tree, undefined, undefined, false);
    this.writer.select(tree);
    for (let old = yield* nextEntry(olds), next = yield* nextEntry(news); old || next; ) {
      const order = old && next ? compare(old.key, next.key) : old ? -1 : 1;
      if (old && order < 0) this.writer.delete(old.key);
      else if (next && (!old || order > 0 || compare(old.value, next.value) !== 0))
        yield* this.put(next.key, next.value);
      if (this.writer.isFull) yield FULL;
      if (sliceOver(8 + (Math.max(old?.value.bytes.length ?? 0, next?.value.bytes.length ?? 0) >> 7))) yield;
      if (order <= 0) old = yield* nextEntry(olds);
      if (order >= 0) next = yield* nextEntry(news);
    }
  }

  private *put(key: Span, value: Span): Steps {
    if (fitsInLeaf(key.end - key.start, value.end - value.start)) return this.writer.put(key, value);
    for (let start = value.start; start < value.end; start += PART_BYTES) {
      if (this.writer.isFull) yield FULL;
      this.writer.part({ bytes: value.bytes, start, end: Math.min(value.end, start + PART_BYTES) });
    }
    this.writer.put(key, EMPTY);
  }
}
