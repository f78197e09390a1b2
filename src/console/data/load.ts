// Turns successive readings of the running totals into each database's load, and remembers its recent past.
import { objectsOf, type Result } from './api.ts';
import { PAGE_BYTES } from './format.ts';

export const LOAD_SQL = `SELECT database_id, name, cpu_rate, memory_quota, disk_quota FROM sys.databases;
SELECT database, node_id, state, cpu_us, cpu_debt_us, transactions, rejected, memory_pages, disk_pages
FROM sys.database_usage`;

type Limits = Record<'database_id' | 'name' | 'cpu_rate' | 'memory_quota' | 'disk_quota', string>;
type Totals = 'cpu_us' | 'cpu_debt_us' | 'transactions' | 'rejected' | 'memory_pages' | 'disk_pages';
type Usage = Record<'database' | 'node_id' | 'state' | Totals, string>;

/** A limit holds on each node, so what is set against one is the figure of the node where it is highest. */
export interface Load {
  readonly id: string;
  readonly name: string;
  readonly atS: number;
  readonly state: string;
  readonly cpus: number;
  readonly rateCpus: number;
  readonly debtUs: number;
  readonly transactionsPerS: number;
  readonly rejected: number;
  readonly memoryBytes: number;
  readonly memoryQuota: number;
  readonly diskBytes: number;
  readonly diskQuota: number;
  readonly billUs: number;
}

const STATES = ['normal', 'slowed', 'blocked'];
const TRAIL_POINTS = 120;
const TRAILS = 200;

export class LoadTracker {
  private before = new Map<string, Usage[]>();
  private beforeS = 0;
  private trails = new Map<string, Load[]>();

  /** Busiest first. Only the busiest, and the one that is watched, keep a trail. */
  take([limits, usage]: readonly Result[], atS: number, watchedId: string | undefined): Load[] {
    const now = new Map<string, Usage[]>();
    for (const row of objectsOf<Usage>(usage)) now.set(row.database, [...(now.get(row.database) ?? []), row]);
    const loads = objectsOf<Limits>(limits).map((row) => this.loadOf(row, now.get(row.name) ?? [], atS));
    loads.sort((a, b) => b.cpus - a.cpus || b.billUs - a.billUs || (a.name < b.name ? -1 : 1));
    // Keep nothing of the first reading: a rate needs an earlier reading to compare with.
    const kept = this.beforeS ? loads.filter(({ id }, rank) => rank < TRAILS || id === watchedId) : [];
    this.trails = new Map(kept.map((load) => [load.id, [...this.trail(load.id), load].slice(-TRAIL_POINTS)]));
    [this.before, this.beforeS] = [now, atS];
    return loads;
  }

  trail(id: string): Load[] {
    return this.trails.get(id) ?? [];
  }

  private loadOf(
    { database_id: id, name, cpu_rate, memory_quota, disk_quota }: Limits,
    copies: Usage[],
    atS: number,
  ): Load {
    const values = (column: Totals): number[] => copies.map((copy) => Number(copy[column]));
    const perSecond = (column: Totals): number[] =>
      copies.map((copy) => {
        const earlier = this.before.get(name)?.find(({ node_id }) => node_id === copy.node_id) ?? copy;
        // A node that restarts counts from zero again.
        return Math.max(0, Number(copy[column]) - Number(earlier[column])) / (atS - this.beforeS);
      });
    const most = (figures: number[]): number => Math.max(0, ...figures);
    const sum = (figures: number[]): number => figures.reduce((total, figure) => total + figure, 0);
    return {
      id,
      name,
      atS,
      state: STATES[most(copies.map(({ state }) => STATES.indexOf(state)))],
      cpus: most(perSecond('cpu_us')) / 1e6,
      rateCpus: Number(cpu_rate) / 1e6,
      debtUs: most(values('cpu_debt_us')),
      transactionsPerS: sum(perSecond('transactions')),
      rejected: sum(values('rejected')),
      memoryBytes: most(values('memory_pages')) * PAGE_BYTES,
      memoryQuota: Number(memory_quota),
      diskBytes: most(values('disk_pages')) * PAGE_BYTES,
      diskQuota: Number(disk_quota),
      billUs: sum(values('cpu_us')),
    };
  }
}
