// Whether a database should change executor, and which. Loads are the fraction of the time that a thread is at work.

export interface Imbalance {
  readonly from: number;
  readonly to: number;
}

export interface Tenant {
  readonly id: string;
  /** Its part in the CPU that its executor's databases have just used. */
  readonly share: number;
}

/** Below this nobody waits long for the executor, so a move would cost more than it gave. */
const CROWDED_LOAD = 0.8;
const LEAST_GAP = 0.4;
const LEAST_RELIEF = 0.05;

export function findImbalance(loads: readonly number[]): Imbalance | undefined {
  const most = Math.max(...loads);
  const least = Math.min(...loads);
  if (most < CROWDED_LOAD || most - least < LEAST_GAP) return undefined;
  return { from: loads.indexOf(most), to: loads.indexOf(least) };
}

/** The one whose move lowers the higher of the two loads most. A database that is the whole load is left alone. */
export function chooseMover(tenants: readonly Tenant[], fromLoad: number, toLoad: number): string | undefined {
  let best = { id: undefined as string | undefined, relief: LEAST_RELIEF };
  for (const { id, share } of tenants) {
    const load = share * fromLoad;
    const relief = Math.min(load, fromLoad - toLoad - load);
    if (relief > best.relief) best = { id, relief };
  }
  return best.id;
}
