// What a SERIALIZABLE transaction has read. It may commit writes only if all of that is still as it was, so it
// behaves as if it had run at the moment of its commit. One that only reads ran at the moment of its snapshot.

import { compareSpans, type Span } from '../../base/bytes.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { sliceOver, type Task } from '../../base/task.ts';
import { SCHEMA_TREE_ID, type TreeId } from '../contract.ts';
import { withPages } from '../pages/miss.ts';
import type { Pager } from '../pages/pager.ts';
import { TreeCursor } from '../tree/cursor.ts';
import type { Version } from '../tree/versions.ts';
import { type Bounds, ScanRange, successor } from './range.ts';

function boundBytes({ low, high }: Bounds): number {
  return (low ? low.end - low.start : 0) + (high ? high.end - high.start : 0);
}

export class ReadSet {
  private readonly ranges = new Map<TreeId, ScanRange[]>();
  /** The schema says which trees to read, so a change to it can put a row where no read was noted. */
  private readonly wholeTrees = new Set<TreeId>([SCHEMA_TREE_ID]);
  private count = 0;
  private bytes = 0;

  constructor(
    private readonly pager: Pager,
    private readonly snapshot: Version,
  ) {}

  tracks(tree: TreeId): boolean {
    return !this.wholeTrees.has(tree);
  }

  addKey(tree: TreeId, key: Span): void {
    if (!this.tracks(tree)) return;
    const range = new ScanRange(key, successor(key), false);
    range.state = 'finished';
    this.addRange(tree, range);
  }

  /** Only as much of the range counts as its scan goes on to cover. */
  addRange(tree: TreeId, range: ScanRange): void {
    if (!this.tracks(tree)) return;
    const ranges = this.ranges.get(tree) ?? [];
    ranges.push(range);
    this.ranges.set(tree, ranges);
    this.count++;
    this.bytes += boundBytes(range);
    while (this.count > LIMITS.trackedReads || this.bytes > LIMITS.trackedReadBytes) this.coarsen();
  }

  /** Throws 40001 if `newest` differs from the snapshot in anything that was read. */
  *validate(newest: Version): Task {
    const changed = (tree: TreeId): boolean => this.snapshot.directory.find(tree) !== newest.directory.find(tree);
    for (const tree of this.wholeTrees) if (changed(tree)) throw serializationFailure();
    for (const [tree, ranges] of this.ranges) {
      if (!changed(tree)) continue;
      for (const range of ranges) {
        const bounds = range.covered();
        if (bounds && (yield* this.differs(newest, tree, bounds))) throw serializationFailure();
        if (sliceOver(16)) yield;
      }
    }
  }

  private coarsen(): void {
    const [tree, ranges] = [...this.ranges].reduce((most, other) => (other[1].length > most[1].length ? other : most));
    this.ranges.delete(tree);
    this.wholeTrees.add(tree);
    this.count -= ranges.length;
    for (const range of ranges) this.bytes -= boundBytes(range);
  }

  private *differs(newest: Version, tree: TreeId, { low, high }: Bounds): Task<boolean> {
    const then = new TreeCursor(this.pager, this.snapshot, tree, low, high, false);
    const now = new TreeCursor(this.pager, newest, tree, low, high, false);
    const compareNext = (): boolean | undefined => {
      const hadEntry = then.peek();
      if (hadEntry !== now.peek()) return true;
      if (!hadEntry) return false;
      if (then.skipSharedLeaf(now)) return undefined;
      if (then.stamp !== now.stamp || compareSpans(then.key, now.key) !== 0) return true;
      then.skip();
      now.skip();
      return undefined;
    };
    for (;;) {
      const differs = yield* withPages(compareNext);
      if (differs !== undefined) return differs;
      if (sliceOver(2)) yield;
    }
  }
}

function serializationFailure(): SqlError {
  return new SqlError(
    SqlState.serializationFailure,
    'could not serialize access due to read/write dependencies among transactions',
    { hint: 'The transaction might succeed if retried.' },
  );
}
