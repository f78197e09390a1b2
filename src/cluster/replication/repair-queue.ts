// A queue of databases to look at, a few at a time, so that repair never crowds out clients.

import type { Timers } from './contract.ts';

const RETRY_MS = 1000;

export class RepairQueue {
  private readonly due = new Set<string>();
  private readonly running = new Set<string>();
  private readonly postponed = new Set<string>();

  /** `startRepair` starts what a database needs, if anything. It is asked again a moment after each repair. */
  constructor(
    private readonly clock: Timers,
    private readonly atOnce: number,
    private readonly startRepair: (databaseId: string) => Promise<unknown> | undefined,
    private readonly onFailure: (databaseId: string, error: unknown) => void,
  ) {}

  add(databaseId: string): void {
    this.due.add(databaseId);
    this.dispatch();
  }

  private dispatch(): void {
    for (const databaseId of this.due) {
      if (this.running.size >= this.atOnce) return;
      if (this.running.has(databaseId)) continue;
      this.due.delete(databaseId);
      const repairing = this.startRepair(databaseId);
      if (!repairing) continue;
      this.running.add(databaseId);
      void repairing.catch((error) => this.onFailure(databaseId, error)).finally(() => this.finish(databaseId));
    }
  }

  private finish(databaseId: string): void {
    this.running.delete(databaseId);
    if (this.postponed.size === 0) this.clock.after(RETRY_MS, () => this.resume());
    this.postponed.add(databaseId);
    this.dispatch();
  }

  private resume(): void {
    for (const databaseId of this.postponed) this.due.add(databaseId);
    this.postponed.clear();
    this.dispatch();
  }
}
