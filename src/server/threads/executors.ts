// The node's executor threads, and which of them owns each database.
// 1. A database has one executor, and moves only once that has closed its store, so no two threads ever have it open.
// 2. A dead executor's place is taken only after its thread has exited.

import { type DatabaseRecord, SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { shuttingDown } from '../../tenant/backend.ts';
import { log } from '../reporting/log.ts';
import { Balancer } from './balancer.ts';
import { tuneCollector } from './collector.ts';
import type { ExecutorThread } from './thread.ts';

type Identity = Pick<DatabaseRecord, 'id'>;

const BUSY_LOAD = 0.5;

interface Place {
  index: number;
  sessions: number;
  closings: number;
  /** Settles, and never rejects, when the move under way is over. */
  move: Promise<void> | undefined;
}

export class Executors {
  private readonly threads: ExecutorThread[] = [];
  /** By the database's id. */
  private readonly places = new Map<string, Place>();
  /** How many tenants each executor has. */
  private readonly counts: number[];
  private isStopping = false;

  constructor(
    count: number,
    private readonly startThread: (index: number, isFirst: boolean) => ExecutorThread,
  ) {
    this.counts = new Array(count).fill(0);
  }

  /** Starts the threads and replaces any that dies. Rejects if one dies while starting, as its successor would too. */
  async run(): Promise<void> {
    tuneCollector();
    if (this.counts.length > 1) void new Balancer(this).run(() => !this.isStopping);
    await Promise.all(this.counts.map((_, index) => this.supervise(index)));
  }

  /** Settles when every thread serves. If one cannot, it is `run` that says why. */
  ready(): Promise<unknown> {
    return new Promise((resolve) =>
      Promise.all(this.threads.map((thread) => thread.call('ready'))).then(resolve, () => {}),
    );
  }

  all(): readonly ExecutorThread[] {
    return this.threads;
  }

  /** The owner of a database that has been used since the node started. */
  ownerOf({ id }: Identity): ExecutorThread | undefined {
    const place = this.places.get(id);
    return place && this.threads[place.index];
  }

  sessionsOf({ id }: Identity): number {
    return this.places.get(id)?.sessions ?? 0;
  }

  isInUse(database: Identity): boolean {
    return this.sessionsOf(database) > 0;
  }

  moveOf({ id }: Identity): Promise<void> | undefined {
    return this.places.get(id)?.move;
  }

  /** Counts a new session, and gives the database's owner. */
  enter(database: DatabaseRecord): ExecutorThread {
    if (this.isStopping) throw shuttingDown();
    const place = this.places.get(database.id) ?? this.place(database);
    place.sessions++;
    return this.threads[place.index];
  }

  /** The same owner, for work that has no session. */
  ownerFor(database: DatabaseRecord): ExecutorThread {
    const owner = this.enter(database);
    this.leave(database);
    return owner;
  }

  leave({ id }: Identity): void {
    const place = this.places.get(id);
    if (place) place.sessions--;
  }

  /** Moves a database with its sessions. False if they were not all between transactions in time. */
  async move({ id }: Identity, from: number, to: number): Promise<boolean> {
    const place = this.places.get(id);
    if (place?.index !== from || place.move || place.closings > 0 || this.isStopping) return false;
    const moving = this.carry(id, place, to).finally(() => {
      place.move = undefined;
    });
    place.move = moving.then(
      () => {},
      () => {},
    );
    return moving;
  }

  /** For DROP DATABASE. False if it is in use and `force` is not set. */
  async close({ id }: Identity, force: boolean): Promise<boolean> {
    const place = this.places.get(id);
    if (!place) return true;
    place.closings++;
    try {
      await place.move;
      if (!(await this.threads[place.index].call('closeDatabase', id, force))) return false;
    } finally {
      place.closings--;
    }
    // A drop and a purge may both have been waiting for it.
    if (this.places.get(id) !== place) return true;
    this.counts[place.index]--;
    this.places.delete(id);
    return true;
  }

  /** Transactions under way get `drainMs` to finish. */
  async stop(drainMs: number): Promise<void> {
    this.isStopping = true;
    await Promise.all([...this.places.values()].map(({ move }) => move));
    for (const thread of this.threads) thread.tell('stop', drainMs);
    await Promise.all(this.threads.map((thread) => thread.ended));
  }

  private async carry(id: string, place: Place, to: number): Promise<boolean> {
    const from = place.index;
    const database = await this.threads[from].call('release', id);
    if (!database) return false;
    this.counts[from]--;
    this.counts[to]++;
    place.index = to;
    await this.threads[to].call('adopt', database);
    log.info({ database: database.record.name, from, to, sessions: database.sessions.length }, 'database moved');
    return true;
  }

  private place({ id, name }: DatabaseRecord): Place {
    const loads = this.threads.map(
      (thread, index) => this.counts[index] + (thread.load > BUSY_LOAD ? this.places.size : 0),
    );
    // Tenants fill from the first executor, so the administrator's database is least in their way on the last.
    const isSystem = name === SYSTEM_DATABASE;
    const index = isSystem ? loads.length - 1 : loads.indexOf(Math.min(...loads));
    if (!isSystem) this.counts[index]++;
    const place = { index, sessions: 0, closings: 0, move: undefined };
    this.places.set(id, place);
    return place;
  }

  private async supervise(index: number): Promise<void> {
    while (!this.isStopping) {
      const thread = this.startThread(index, this.threads[index] === undefined);
      this.threads[index] = thread;
      const [start] = await Promise.allSettled([thread.call('ready')]);
      const cause = await thread.ended;
      if (start.status === 'rejected') throw new Error(`an executor could not start: ${cause}`);
      if (cause !== undefined) log.error({ err: cause, executor: index }, 'an executor has died');
    }
  }
}
