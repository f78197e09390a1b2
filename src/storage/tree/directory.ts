import type { TreeId } from '../contract.ts';
import type { TreeRoot } from '../sharing.ts';

const BUCKETS = 32;

/** The roots of all trees. It is immutable, and bucketed so that a commit copies little of a large schema. */
export class Directory {
  static readonly EMPTY = new Directory(new Array<TreeRoot[]>(BUCKETS).fill([]), 0, 0, 0);

  private constructor(
    private readonly buckets: readonly (readonly TreeRoot[])[],
    readonly diskPages: number,
    readonly memoryPages: number,
    /** The stamp of every empty tree: the position of the last commit that emptied one. */
    private readonly emptyStamp: number,
  ) {}

  find(id: TreeId): TreeRoot | undefined {
    const bucket = this.buckets[id & (BUCKETS - 1)];
    for (let i = 0; i < bucket.length; i++) if (bucket[i].id === id) return bucket[i];
    return undefined;
  }

  stamp(id: TreeId): number {
    return this.find(id)?.stamp ?? this.emptyStamp;
  }

  /** Unlike `stamp`, it is the same whenever the tree is empty. */
  contentStamp(id: TreeId): number {
    return this.find(id)?.stamp ?? 0;
  }

  all(): TreeRoot[] {
    return this.buckets.flat();
  }

  /** Replaces a tree's root. One without pages is left out. */
  with(root: TreeRoot): Directory {
    const old = this.find(root.id);
    const bucket = this.buckets[root.id & (BUCKETS - 1)].filter((other) => other !== old);
    if (root.pages > 0) bucket.push(root);
    const buckets = this.buckets.slice();
    buckets[root.id & (BUCKETS - 1)] = bucket;
    return new Directory(
      buckets,
      this.diskPages + root.pages - (old?.pages ?? 0),
      this.memoryPages + (root.resident ? root.pages : 0) - (old?.resident ? old.pages : 0),
      root.pages > 0 ? this.emptyStamp : root.stamp,
    );
  }
}
