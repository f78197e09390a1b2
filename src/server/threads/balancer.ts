// Moves databases from a crowded executor to one that has room.
// 1. One moves at a time, and only if the loads were uneven over two windows running.
// 2. A database that has moved, or could not, is left alone for a while: trying holds up its clients.
import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from '../../base/limits.ts';
import { chooseMover, findImbalance } from '../../governor/balance.ts';
import { log } from '../reporting/log.ts';
import type { Executors } from './executors.ts';

export class Balancer {
  /** By database id, the time before which it is not tried again. */
  private readonly resting = new Map<string, number>();

  constructor(private readonly executors: Executors) {}

  async run(isWanted: () => boolean): Promise<void> {
    while (isWanted()) {
      await sleep(LIMITS.balanceWindowMs, undefined, { ref: false });
      // An executor that dies is reported by its supervisor.
      await this.consider().catch((error) => log.debug({ err: error }, 'balancing was cut short'));
    }
  }

  private loads(): number[] {
    return this.executors.all().map((thread) => thread.sampleLoad());
  }

  private async consider(): Promise<void> {
    const { executors, resting } = this;
    const { from } = findImbalance(this.loads()) ?? {};
    if (from === undefined) return;
    const tenants = await executors.all()[from].call('watchTenants', LIMITS.balanceWindowMs);
    const loads = this.loads();
    const imbalance = findImbalance(loads);
    if (imbalance?.from !== from) return;
    for (const [id, untilMs] of resting) if (untilMs < performance.now()) resting.delete(id);
    const rested = tenants.filter(({ id }) => !resting.has(id));
    const id = chooseMover(rested, loads[from], loads[imbalance.to]);
    if (id === undefined) return;
    const hasMoved = await executors.move({ id }, from, imbalance.to);
    resting.set(id, performance.now() + (hasMoved ? LIMITS.movedRestMs : LIMITS.unmovedRestMs));
  }
}
