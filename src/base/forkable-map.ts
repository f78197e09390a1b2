import { createRequire } from 'node:module';
import type sorted from 'sorted-btree';

// Loaders disagree on what the default import of this CommonJS module is.
export const SortedTree: typeof sorted.default = createRequire(import.meta.url)('sorted-btree').default;
export type SortedTree<Key, Value> = InstanceType<typeof SortedTree<Key, Value>>;

export function compareKeys<Key extends string | number>(a: Key, b: Key): number {
  return a === b ? 0 : a < b ? -1 : 1;
}

/** A map in the order of its keys. A fork costs nothing, and shares whatever neither side changes afterwards. */
export class ForkableMap<Key extends string | number, Value extends object> {
  private changes = 0;

  constructor(private readonly tree: SortedTree<Key, Value> = new SortedTree<Key, Value>(undefined, compareKeys)) {}

  fork(): ForkableMap<Key, Value> {
    return new ForkableMap(this.tree.clone());
  }

  get size(): number {
    return this.tree.size;
  }

  get lastKey(): Key | undefined {
    return this.tree.maxKey();
  }

  get(key: Key): Value | undefined {
    return this.tree.get(key);
  }

  has(key: Key): boolean {
    return this.get(key) !== undefined;
  }

  set(key: Key, value: Value): this {
    this.changes++;
    this.tree.set(key, value);
    return this;
  }

  delete(key: Key): void {
    this.changes++;
    this.tree.delete(key);
  }

  keys(): Generator<Key, void> {
    return this.walk(0);
  }

  values(): Generator<Value, void> {
    return this.walk(1);
  }

  /** The map may change meanwhile, which the tree's own iterators do not survive. */
  private *walk<Part extends 0 | 1>(part: Part): Generator<[Key, Value][Part], void> {
    for (let from = this.tree.minKey(); from !== undefined; ) {
      const { changes } = this;
      const entries = this.tree.entries(from);
      from = undefined;
      for (const entry of entries) {
        yield entry[part];
        if (this.changes === changes) continue;
        from = this.tree.nextHigherKey(entry[0]);
        break;
      }
    }
  }
}

/** What a `Map` and a `ForkableMap` can both be asked. */
export interface MapReader<Key, Value> {
  readonly size: number;
  get(key: Key): Value | undefined;
  has(key: Key): boolean;
  keys(): Iterable<Key>;
  values(): Iterable<Value>;
}
