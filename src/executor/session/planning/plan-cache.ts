// One database's templates, by the lexer's key.
// 1. Their estimated size is within a limit for the database, and another for all the databases of the executor.
// 2. Eviction goes by age, but an entry that has been used since it was last considered gets a second chance.

import { LIMITS } from '../../../base/limits.ts';
import type { Template } from './template.ts';

const ENTRY_BYTES = 1024;

interface Entry {
  readonly cache: PlanCache;
  readonly key: string;
  readonly template: Template;
  bytes: number;
  isUsed: boolean;
}

/** Entries from oldest to newest, and their total size. */
class Ring {
  readonly entries = new Set<Entry>();
  bytes = 0;

  constructor(private readonly limitBytes: number) {}

  /** Undefined once the ring is within its limit. */
  victim(): Entry | undefined {
    if (this.bytes <= this.limitBytes) return undefined;
    for (const entry of this.entries) {
      if (!entry.isUsed) return entry;
      entry.isUsed = false;
      this.entries.delete(entry);
      this.entries.add(entry);
    }
    return undefined;
  }
}

const executorRing = new Ring(LIMITS.executorPlanCacheBytes);

export class PlanCache {
  private readonly byKey = new Map<string, Entry>();
  private readonly rings = [new Ring(LIMITS.planCacheBytes), executorRing];

  get(key: string): Template | undefined {
    const entry = this.byKey.get(key);
    if (entry) entry.isUsed = true;
    return entry?.template;
  }

  /** Adds a template, or records that what it holds has changed in size. */
  put(key: string, template: Template, heldBytes: number): void {
    const previous = this.byKey.get(key);
    if (previous) this.remove(previous);
    const bytes = ENTRY_BYTES + 2 * (key.length + template.form.text.length) + heldBytes;
    if (bytes > LIMITS.planCacheBytes / 2) return;
    const entry: Entry = { cache: this, key: detach(key), template, bytes, isUsed: previous !== undefined };
    this.byKey.set(entry.key, entry);
    for (const ring of this.rings) {
      ring.entries.add(entry);
      ring.bytes += bytes;
    }
    for (const ring of this.rings) {
      for (let victim = ring.victim(); victim; victim = ring.victim()) victim.cache.remove(victim);
    }
  }

  private remove(entry: Entry): void {
    this.byKey.delete(entry.key);
    for (const ring of this.rings) {
      ring.entries.delete(entry);
      ring.bytes -= entry.bytes;
    }
  }
}

/** A copy, since a slice of a string keeps the whole request alive. */
export function detach(text: string): string {
  return Buffer.from(text).toString();
}
