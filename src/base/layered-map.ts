import { sliceOver, type Task } from './task.ts';

/** A map that reads through to another, which must no longer change, and keeps its own changes to itself. */
export class LayeredMap<Key, Value extends object> extends Map<Key, Value> {
  /** A key that was deleted has the value undefined. */
  private readonly changes = new Map<Key, Value | undefined>();
  private count: number;

  constructor(private readonly below: ReadonlyMap<Key, Value>) {
    super();
    this.count = below.size;
  }

  /** Costs only as much as the changes. */
  *copy(): Task<LayeredMap<Key, Value>> {
    const copy = new LayeredMap(this.below);
    for (const [key, value] of this.changes) {
      copy.changes.set(key, value);
      if (sliceOver()) yield;
    }
    copy.count = this.count;
    return copy;
  }

  override get size(): number {
    return this.count;
  }

  override get(key: Key): Value | undefined {
    return this.changes.has(key) ? this.changes.get(key) : this.below.get(key);
  }

  override has(key: Key): boolean {
    return this.get(key) !== undefined;
  }

  override set(key: Key, value: Value): this {
    if (!this.has(key)) this.count++;
    this.changes.set(key, value);
    return this;
  }

  override delete(key: Key): boolean {
    if (!this.has(key)) return false;
    this.count--;
    if (this.below.has(key)) this.changes.set(key, undefined);
    else this.changes.delete(key);
    return true;
  }

  override *entries(): MapIterator<[Key, Value]> {
    for (const entry of this.below) if (!this.changes.has(entry[0])) yield entry;
    for (const [key, value] of this.changes) if (value) yield [key, value];
  }

  override *keys(): MapIterator<Key> {
    for (const [key] of this.entries()) yield key;
  }

  override *values(): MapIterator<Value> {
    for (const [, value] of this.entries()) yield value;
  }

  override [Symbol.iterator](): MapIterator<[Key, Value]> {
    return this.entries();
  }

  override forEach(visit: (value: Value, key: Key, map: Map<Key, Value>) => void): void {
    for (const [key, value] of this.entries()) visit(value, key, this);
  }
}
