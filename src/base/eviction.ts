// The clock algorithm, for the caches that lru-cache does not suit. There are some in every database, so they must
// take no memory while empty, and a hit must cost no more than setting a flag.

export interface Evictable {
  /** Set by the cache's owner on every hit. */
  isUsed: boolean;
}

/**
 * Gives the keys to evict for as long as the cache is too full. The caller must delete each before taking the next.
 * The oldest goes first, unless it has been used since it was last considered, which sends it to the back.
 */
export function* victims<Key>(entries: Map<Key, Evictable>, isTooFull: () => boolean): Generator<Key> {
  for (const [key, entry] of entries) {
    if (!isTooFull()) return;
    if (entry.isUsed) {
      entry.isUsed = false;
      entries.delete(key);
      entries.set(key, entry);
    } else {
      yield key;
    }
  }
}
