/** Upper bounds of the buckets that /metrics shows. A last bucket takes the rest. */
export const LATENCY_BOUNDS_MS: readonly number[] = [0.1, 1, 10, 100, 1000, 10_000];

/** The times of all a database's statements since it was opened. */
export class Latency {
  /** Each counts its own bucket alone, where Prometheus wants running totals. */
  readonly counts: number[] = new Array(LATENCY_BOUNDS_MS.length + 1).fill(0);
  sumMs = 0;

  observe(timeMs: number): void {
    let bucket = 0;
    while (bucket < LATENCY_BOUNDS_MS.length && timeMs > LATENCY_BOUNDS_MS[bucket]) bucket++;
    this.counts[bucket]++;
    this.sumMs += timeMs;
  }
}
