// Works out which quota a database's demand needs, by running its CPU through an account for each of many rates.
// 1. Each account can save one second of its rate, so it is demand by the second that decides.
// 2. It keeps no history: only the balances, and how many transactions have found each account in debt.

const STEP_MS = 20;
const LEAST_RATE = 1000;
const RATES_PER_DOUBLING = 4;
/** Up to 64 cores, since a large read runs in parts. */
const RATES = Float64Array.from(
  { length: 16 * RATES_PER_DOUBLING + 1 },
  (_, at) => LEAST_RATE * 2 ** (at / RATES_PER_DOUBLING),
);
/** Enough for the prepayments of ten transaction blocks. */
const LEAST_BURST_US = 20_000;
/** Nobody's debt grows for longer, since by default transactions are then refused. */
const LONGEST_DEBT_SECONDS = 10;
const MOST_WAITING = 0.01;
/** For prepayments, and for a day that is a little busier than the last. */
const MARGIN = 1.25;
/** The counts are kept for the current period and the one before. */
const PERIOD_MS = 3.5 * 24 * 3_600_000;

interface Period {
  readonly sinceMs: number;
  transactions: number;
  readonly waited: Float64Array;
}

export interface Advice {
  readonly rate: number;
  readonly burstUs: number;
  readonly basedOnMs: number;
}

/** Plain data, for moving to another thread. */
export interface DemandState {
  readonly balancesUs: Float64Array;
  settledAtMs: number;
  periods: Period[];
}

function burstOf(rate: number): number {
  return Math.max(rate, LEAST_BURST_US);
}

export class Demand {
  /** Made at the first transaction, so that an idle database costs nothing. */
  state: DemandState | undefined = undefined;
  private stepAtMs = Number.NEGATIVE_INFINITY;
  private cpuUs = 0;
  private transactions = 0;

  add(cpuUs: number, transactions: number, nowMs: number): void {
    if (nowMs - this.stepAtMs >= STEP_MS) this.settle(nowMs);
    this.cpuUs += cpuUs;
    this.transactions += transactions;
  }

  /** Nothing before the first transaction. */
  advice(nowMs: number): Advice | undefined {
    this.settle(nowMs);
    const periods = this.state?.periods ?? [];
    const sum = (count: (period: Period) => number): number => periods.reduce((all, period) => all + count(period), 0);
    const transactions = sum((period) => period.transactions);
    if (transactions === 0) return undefined;
    const least = RATES.find((_, at) => sum(({ waited }) => waited[at]) < transactions * MOST_WAITING);
    const rate = Number(((least ?? RATES[RATES.length - 1]) * MARGIN).toPrecision(2));
    return { rate, burstUs: burstOf(rate), basedOnMs: nowMs - periods[0].sinceMs };
  }

  /** A step's work is taken to have come at its start, and all its transactions to have waited if it ends in debt. */
  private settle(nowMs: number): void {
    const { cpuUs, transactions, stepAtMs } = this;
    this.stepAtMs = nowMs;
    this.cpuUs = this.transactions = 0;
    if (transactions === 0 && (cpuUs === 0 || !this.state)) return;
    this.state ??= { balancesUs: RATES.map(burstOf), settledAtMs: stepAtMs, periods: [] };
    const { state } = this;
    let period = state.periods.at(-1);
    if (!period || (transactions > 0 && stepAtMs - period.sinceMs >= PERIOD_MS)) {
      period = { sinceMs: stepAtMs, transactions: 0, waited: new Float64Array(RATES.length) };
      state.periods = [...state.periods.slice(-1), period];
    }
    const seconds = Math.max(0, stepAtMs - state.settledAtMs) / 1000;
    for (let at = 0; at < RATES.length; at++) {
      const rate = RATES[at];
      const balanceUs = Math.min(burstOf(rate), state.balancesUs[at] + rate * seconds) - cpuUs;
      if (balanceUs < 0) period.waited[at] += transactions;
      state.balancesUs[at] = Math.max(balanceUs, -rate * LONGEST_DEBT_SECONDS);
    }
    period.transactions += transactions;
    state.settledAtMs = stepAtMs;
  }
}
