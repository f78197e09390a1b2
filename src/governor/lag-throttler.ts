// Decides whether one database may start a transaction that writes, given how far behind its replicas are.
// 1. The cost that a replica has yet to apply, with an estimate for each open transaction, stays within a window:
//    the replica's capacity times the target lag. A full window is then applied within the target.
// 2. Capacity is measured only while work is waiting, so it is what the replica can do and not what it was given.
// 3. It is measured for this database alone. A replica shares its CPU by `cpu_weight`, which divides its capacity into
//    windows by weight, whichever threads and nodes the primaries are on. Only a database that fills its own is refused.

import { SqlError, SqlState } from '../base/errors.ts';

export interface ThrottlerSettings {
  readonly targetLagMs: number;
  readonly maxLagMs: number;
  readonly ignoredSlowest: number;
  /** The cells whose replicas are watched. Undefined means every cell. */
  readonly cells: readonly string[] | undefined;
}

/** Costs are in bytes of log, counted from the same start as the primary's. */
export interface ReplicaState {
  readonly nodeId: string;
  readonly cell: string;
  readonly appliedCost: number;
  /** The age of the oldest commit that it has not applied. Undefined if there is none. */
  readonly lagMs: number | undefined;
}

/** Up to this part of the target, lag is the ordinary delay of a replica that keeps up. */
const ORDINARY_LAG = 0.1;
/** A replica applies more slowly during a checkpoint, which took a whole window to 1.6 times the target. */
const FULLNESS = 0.8;
/** While lag is within the target, so small a backlog is not held against a database. */
const LEAST_WINDOW = 16 * 1024;
const ESTIMATE_WEIGHT = 1 / 16;

/** What is known of one replica's speed. */
class Gauge {
  private cost = 0;
  private busyMs = 0;

  constructor(
    public state: ReplicaState,
    private atMs: number,
  ) {}

  /** The cost that the replica can apply in a millisecond. */
  get capacity(): number {
    return this.busyMs > 0 ? this.cost / this.busyMs : 0;
  }

  get lagMs(): number {
    return this.state.lagMs ?? 0;
  }

  /**
   * Averages the replica's speed over about as long as its lag. So a sudden slowing shows at once, while under a
   * backlog the estimate is steady.
   */
  update(state: ReplicaState | undefined, nowMs: number, { targetLagMs }: ThrottlerSettings): void {
    const before = this.state;
    const waitedMs = before.lagMs === undefined ? 0 : nowMs - this.atMs;
    const lagMs = before.lagMs === undefined ? undefined : before.lagMs + waitedMs;
    const memoryMs = Math.min(Math.max(lagMs ?? 0, targetLagMs * ORDINARY_LAG), 2 * targetLagMs) / 2;
    const kept = Math.exp(-waitedMs / memoryMs);
    this.state = state ?? { ...before, lagMs };
    this.cost = this.cost * kept + Math.max(0, this.state.appliedCost - before.appliedCost);
    this.busyMs = this.busyMs * kept + memoryMs * (1 - kept);
    this.atMs = nowMs;
  }
}

export class LagThrottler {
  private gauges: Gauge[] = [];
  private loggedCost = 0;
  private settledCost = 0;
  private estimate = 0;
  private open = 0;

  constructor(private readonly settings: ThrottlerSettings) {}

  /** After each commit is logged and each report from a replica. A replica that is left out is forgotten. */
  observe(loggedCost: number, replicas: readonly ReplicaState[], nowMs: number): void {
    const { settings, gauges } = this;
    this.loggedCost = loggedCost;
    this.gauges = [];
    for (const replica of replicas) {
      if (settings.cells && !settings.cells.includes(replica.cell)) continue;
      const gauge = gauges.find(({ state }) => state.nodeId === replica.nodeId) ?? new Gauge(replica, nowMs);
      gauge.update(replica, nowMs, settings);
      this.gauges.push(gauge);
    }
  }

  /** Why a transaction may not start now, if it may not. */
  refusal(nowMs: number): SqlError | undefined {
    const { gauges, settings } = this;
    for (const gauge of gauges) gauge.update(undefined, nowMs, settings);
    gauges.sort((a, b) => b.lagMs - a.lagMs);
    // One is always watched, or the option would switch the throttler off for databases with few replicas.
    for (const gauge of gauges.slice(Math.min(settings.ignoredSlowest, gauges.length - 1))) {
      const waitMs = this.waitMs(gauge);
      if (waitMs > 0) return unavailable(gauge, waitMs, settings);
    }
    return undefined;
  }

  /** For a transaction that starts. `settle` must follow, however it ends. */
  reserve(): void {
    this.open++;
  }

  settle(): void {
    this.open--;
    this.estimate += (this.loggedCost - this.settledCost - this.estimate) * ESTIMATE_WEIGHT;
    this.settledCost = this.loggedCost;
  }

  private waitMs({ lagMs, capacity, state }: Gauge): number {
    const { targetLagMs, maxLagMs } = this.settings;
    if (lagMs <= targetLagMs * ORDINARY_LAG) return 0;
    if (lagMs > maxLagMs) return targetLagMs;
    const window = Math.max(capacity * targetLagMs * FULLNESS, lagMs <= targetLagMs ? LEAST_WINDOW : 0);
    const excess = this.loggedCost - state.appliedCost + this.open * this.estimate - window;
    if (excess <= 0) return 0;
    // Bound the retry time both ways: clients should be back before the replica runs out of work, but not so soon that
    // they are only refused again.
    return Math.min(Math.max(excess / capacity, (targetLagMs * ORDINARY_LAG) / 4), targetLagMs / 2);
  }
}

function unavailable({ state, lagMs }: Gauge, waitMs: number, { targetLagMs, maxLagMs }: ThrottlerSettings): SqlError {
  const retryAfterMs = Math.ceil(waitMs);
  const cause =
    lagMs > maxLagMs
      ? `which is over the maximum of ${maxLagMs} ms`
      : `and has as much to apply as it can within the target of ${targetLagMs} ms`;
  const message = `UNAVAILABLE: transaction throttled: the replica on node ${state.nodeId} is ${Math.ceil(lagMs)} ms behind, ${cause}`;
  const hint = `Retry in ${retryAfterMs} ms, or write more slowly. Read-only transactions are not throttled.`;
  return new SqlError(SqlState.insufficientResources, message, { reason: 'replication_lag', retryAfterMs, hint });
}
