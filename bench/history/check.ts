// Finds what no correct server could have answered. A list shows the order in which its values were appended, so the
// final lists give the order of all writes, and each read shows exactly which of them it came after.
// A transaction whose outcome is unknown counts as committed if a final list has one of its values.

import { type CycleName, type Dependency, forbiddenCycle } from './cycles.ts';
import type { History, Transaction } from './transaction.ts';

export type AnomalyName =
  | 'unwritten value'
  | 'repeated value'
  | 'aborted read'
  | 'intermediate read'
  | 'incompatible order'
  | 'lost append'
  | 'partial commit'
  | 'misordered appends'
  | 'own write unseen'
  | 'unrepeatable read'
  | 'stale read'
  | CycleName;

export interface Anomaly {
  readonly name: AnomalyName;
  readonly detail: string;
}

interface Append {
  readonly transaction: Transaction;
  readonly key: number;
  /** The next value that its transaction appended to the same list. */
  next: number | undefined;
}

/** A read without its transaction's own appends. */
interface Reading {
  readonly transaction: Transaction;
  readonly key: number;
  readonly list: readonly number[];
}

export function checkHistory(history: History): Anomaly[] {
  return new Checker(history).run();
}

class Checker {
  private readonly anomalies: Anomaly[] = [];
  private readonly appends = new Map<number, Append>();
  private readonly finalValues: ReadonlySet<number>;
  /** Those with a value in a final list. */
  private readonly effective = new Set<Transaction>();
  private readonly dependencies: Dependency[] = [];

  constructor(private readonly history: History) {
    this.finalValues = new Set([...history.lists.values()].flat());
    for (const transaction of history.transactions) {
      const latest = new Map<number, Append>();
      for (const operation of transaction.operations) {
        if (operation.kind !== 'append') continue;
        const { key, value } = operation;
        const [append, previous] = [{ transaction, key, next: undefined }, latest.get(key)];
        if (previous) previous.next = value;
        latest.set(key, append);
        this.appends.set(value, append);
        if (this.finalValues.has(value)) this.effective.add(transaction);
      }
    }
  }

  run(): Anomaly[] {
    const { lists, transactions, isolation } = this.history;
    for (const [key, list] of lists) this.checkFinalList(key, list);
    this.checkAppendsKept();
    for (const transaction of transactions) {
      for (const reading of this.readingsOf(transaction)) this.checkReading(reading);
    }
    const cycle = forbiddenCycle(this.dependencies, isolation);
    const steps = cycle?.steps.map(({ from, to, kind, key }) => `T${from} ${kind} T${to} on list ${key}`);
    if (cycle) this.report(cycle.name, `${steps?.join(', ')}`);
    return this.anomalies;
  }

  private report(name: AnomalyName, detail: string): void {
    this.anomalies.push({ name, detail });
  }

  private isCommitted(transaction: Transaction): boolean {
    return (
      transaction.outcome === 'committed' || (transaction.outcome === 'unknown' && this.effective.has(transaction))
    );
  }

  private depend(
    from: Transaction | undefined,
    kind: Dependency['kind'],
    to: Transaction | undefined,
    key: number,
  ): void {
    if (!from || !to || from === to || !this.isCommitted(from) || !this.isCommitted(to)) return;
    this.dependencies.push({ from: from.id, to: to.id, kind, key });
  }

  private writerOf(value: number | undefined): Transaction | undefined {
    return value === undefined ? undefined : this.appends.get(value)?.transaction;
  }

  private checkValues(who: string, key: number, list: readonly number[]): void {
    if (new Set(list).size < list.length) this.report('repeated value', `${who} has [${list}] in list ${key}`);
    for (const value of list) {
      const append = this.appends.get(value);
      if (append?.key !== key) this.report('unwritten value', `${who} has ${value} in list ${key}`);
      else if (append.transaction.outcome === 'aborted') {
        this.report('aborted read', `${who} has ${value} in list ${key}, of T${append.transaction.id}, which aborted`);
      }
    }
  }

  private checkFinalList(key: number, list: readonly number[]): void {
    this.checkValues('the last read', key, list);
    for (const [at, value] of list.entries()) {
      this.depend(this.writerOf(value), 'ww', this.writerOf(list[at + 1]), key);
      const next = this.appends.get(value)?.next;
      if (next !== undefined && list.slice(0, at).includes(next)) {
        this.report('misordered appends', `list ${key} has ${next} before ${value}`);
      }
    }
  }

  private checkAppendsKept(): void {
    for (const [value, { transaction, key }] of this.appends) {
      if (this.finalValues.has(value) || !this.isCommitted(transaction)) continue;
      const name = transaction.outcome === 'committed' ? 'lost append' : 'partial commit';
      this.report(name, `list ${key} lacks ${value}, of T${transaction.id}`);
    }
  }

  /** Even a transaction that aborts must have read only what was committed. */
  private *readingsOf(transaction: Transaction): Generator<Reading> {
    const written = new Map<number, number[]>();
    const seen = new Map<number, string>();
    for (const operation of transaction.operations) {
      const { key } = operation;
      const own = written.get(key) ?? [];
      if (operation.kind === 'append') {
        written.set(key, [...own, operation.value]);
        continue;
      }
      const list = operation.list.slice(0, Math.max(0, operation.list.length - own.length));
      const what = `T${transaction.id} read [${operation.list}] in list ${key}`;
      if (`${operation.list.slice(list.length)}` !== `${own}`) {
        this.report('own write unseen', `${what}, after it appended [${own}]`);
        continue;
      }
      const earlier = seen.get(key) ?? `${list}`;
      if (this.history.isolation !== 'read committed' && earlier !== `${list}`) {
        this.report('unrepeatable read', `${what}, and earlier [${earlier}]`);
      }
      seen.set(key, `${list}`);
      yield { transaction, key, list };
    }
  }

  private checkReading({ transaction, key, list }: Reading): void {
    const what = `T${transaction.id} read [${list}] in list ${key}`;
    const final = this.history.lists.get(key) ?? [];
    const last = list.length > 0 ? this.appends.get(list[list.length - 1]) : undefined;
    if (last?.next !== undefined) this.report('intermediate read', `${what}, without ${last.next}`);
    if (list.some((value, at) => value !== final[at])) {
      this.checkValues(`T${transaction.id}`, key, list);
      this.report('incompatible order', `${what}, which ended as [${final}]`);
      return;
    }
    if (last?.transaction === transaction) this.report('unwritten value', `${what}, before it appended the last`);
    const missed = final.slice(list.length).find((value) => {
      const writer = this.writerOf(value);
      return writer?.outcome === 'committed' && writer.endMs < transaction.startMs;
    });
    if (missed !== undefined) this.report('stale read', `${what}, after ${missed} was acknowledged`);
    this.depend(last?.transaction, 'wr', transaction, key);
    this.depend(transaction, 'rw', this.writerOf(final[list.length]), key);
  }
}
