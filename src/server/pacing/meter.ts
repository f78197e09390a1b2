// Turns the main thread's CPU clock into prices. Most of that thread's work is done by Node before any of our code runs,
// so it cannot be timed piece by piece. Each piece has a likely cost instead, and all are scaled to fit the clock.
// 1. No price is more than a few times the likely cost, so nobody pays much for work that has no owner.
// 2. What has been priced is entered in the ledger, so that the executors do not share it out again.
import type { Clock } from '../../governor/clock.ts';
import { DoorLedger, HELPER_US_PER_US } from '../../governor/meter.ts';

/** In microseconds of the main thread, when its caches are warm. */
export const LIKELY_US = {
  connection: 200,
  tlsHandshake: 1000,
  scram: 400,
  /** At each end of a connection between nodes, besides `connection` and `tlsHandshake`. */
  linkHandshake: 400,
  request: 80,
  /** What a failed request costs on top of `request`. */
  failure: 120,
  /** At each end of a call between nodes. */
  linkCall: 100,
  /** One read and one write. */
  relayedChunk: 30,
  byte: 0.002,
  /** Besides `byte`, of a body that this thread parses. */
  parsedByte: 0.008,
} as const;

/** The same, of other threads, where no job runs that could be charged. */
export const LIKELY_ELSEWHERE_US = { session: 100, wireSession: 300, keyDerivation: 1000 } as const;

const LEAST_SCALE = 0.25;
const MOST_SCALE = 6;
/** The clock is read after this much likely work. */
const READING_US = 2000;
/** What is left of earlier readings after each new one. */
const KEPT_FRACTION = 0.9;

export class DoorMeter {
  readonly ledger: DoorLedger;
  private scale = 1;
  private readUs: number;
  private likelySinceUs = 0;
  private recentRealUs = READING_US;
  private recentLikelyUs = READING_US;

  constructor(
    readonly clock: Clock,
    ledger: SharedArrayBuffer,
  ) {
    this.ledger = new DoorLedger(ledger);
    this.readUs = clock.threadCpuUs();
  }

  /** The cost of work that has just been done. */
  price(likelyUs: number, likelyElsewhereUs = 0): number {
    this.likelySinceUs += likelyUs;
    if (this.likelySinceUs >= READING_US) this.rescale();
    return this.measured((likelyUs * (1 + HELPER_US_PER_US) + likelyElsewhereUs) * this.scale);
  }

  /** The same for work that another thread has timed. */
  measured(cpuUs: number): number {
    this.ledger.notePriced(cpuUs);
    return cpuUs;
  }

  private rescale(): void {
    const readUs = this.clock.threadCpuUs();
    const realUs = Math.min(readUs - this.readUs, this.likelySinceUs * MOST_SCALE);
    this.recentRealUs = this.recentRealUs * KEPT_FRACTION + realUs;
    this.recentLikelyUs = this.recentLikelyUs * KEPT_FRACTION + this.likelySinceUs;
    this.scale = Math.max(LEAST_SCALE, this.recentRealUs / this.recentLikelyUs);
    this.readUs = readUs;
    this.likelySinceUs = 0;
  }
}
