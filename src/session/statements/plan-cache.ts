// One database's templates, by the lexer's key.
// 1. Their estimated size is within a limit for the database, and another for all the databases of the executor.
// 2. Eviction goes by age, but an entry that has been used since it was last considered gets a second chance.
// 3. An evicted template loses its plans, so prepared statements that still hold it do not get around the limits.

import { victims } from '../../base/eviction.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Template } from './template.ts';

const ENTRY_BYTES = 1024;

interface Entry {
  readonly cache: PlanCache;
  /** Absent if only a prepared statement can reach the template. */
  readonly key: string | undefined;
  readonly template: Template;
  readonly bytes: number;
}

/** Entries from oldest to newest, and their total size. */
class Ring {
  readonly entries = new Map<Entry, Template>();
  bytes = 0;

  constructor(private readonly limitBytes: number) {}

  /** The entries that must go for the ring to be within its limit. */
  excess(): Iterable<Entry> {
    return victims(this.entries, () => this.bytes > this.limitBytes);
  }
}

const executorRing = new Ring(LIMITS.executorPlanCacheBytes);

export class PlanCache {
  private readonly byKey = new Map<string, Entry>();
  private readonly byTemplate = new Map<Template, Entry>();
  private readonly rings = [new Ring(LIMITS.planCacheBytes), executorRing];

  get(key: string): Template | undefined {
    const template = this.byKey.get(key)?.template;
    if (template) template.isUsed = true;
    return template;
  }

  /** Adds a template, or records that what it holds has changed in size. False if it is too large to keep. */
  put(key: string | undefined, template: Template, heldBytes: number): boolean {
    const bytes = ENTRY_BYTES + 2 * ((key?.length ?? 0) + template.form.text.length) + heldBytes;
    this.remove(template);
    if (bytes > LIMITS.planCacheBytes / 2) return false;
    const ownKey = key === undefined || this.byKey.has(key) ? undefined : detach(key);
    const entry: Entry = { cache: this, key: ownKey, template, bytes };
    this.byTemplate.set(template, entry);
    if (ownKey !== undefined) this.byKey.set(ownKey, entry);
    for (const ring of this.rings) {
      ring.entries.set(entry, template);
      ring.bytes += bytes;
    }
    for (const ring of this.rings) {
      for (const victim of ring.excess()) {
        victim.cache.remove(victim.template);
        victim.template.forgetPlans();
      }
    }
    return true;
  }

  private remove(template: Template): void {
    const entry = this.byTemplate.get(template);
    if (!entry) return;
    this.byTemplate.delete(template);
    if (entry.key !== undefined) this.byKey.delete(entry.key);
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
