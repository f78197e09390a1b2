// For a Map or Set that gains and loses an entry with every request. V8 rebuilds its table every few changes, and
// leaves the old table pointing to the new. Once one of them has grown old, all that follow and all that they held
// outlive every minor collection, which took a quarter of the CPU of an HTTP request. A copy starts a new chain.

const FEWEST_DELETIONS_PER_COPY = 64;

/** Deletes the key, and gives the collection to use from now on. A loop that is under way stays on the old one. */
export function without<Key, Collection extends Map<Key, unknown> | Set<Key>>(
  collection: Collection,
  key: Key,
): Collection {
  collection.delete(key);
  if (Math.random() * (collection.size + FEWEST_DELETIONS_PER_COPY) >= 1) return collection;
  return (collection instanceof Map ? new Map(collection) : new Set<Key>(collection.keys())) as Collection;
}
