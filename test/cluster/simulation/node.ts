// A node whose coordinator and copy are the product's own, around models of its threads, links and disk.
import assert from 'node:assert';
import { SqlError } from '../../../src/base/errors.ts';
import { LIMITS } from '../../../src/base/limits.ts';
import { type Task, Wait } from '../../../src/base/task.ts';
import type { NodeRole } from '../../../src/cluster/contract.ts';
import type { CopyHost, Message } from '../../../src/cluster/replication/contract.ts';
import { Coordinator } from '../../../src/cluster/replication/coordinator.ts';
import { Copy } from '../../../src/cluster/replication/copy.ts';
import type { PlacementGoal } from '../../../src/cluster/replication/placement.ts';
import { StoreFault } from '../../../src/storage/disk/faults.ts';
import { minCopiesOf } from '../../../src/tenant/replication.ts';
import { DATABASE, type Etcd, EtcdSession } from './etcd.ts';
import { type Commit, type Disk, decode, diskTime, ModelLog } from './log.ts';
import { Pipe, Thread, type World } from './world.ts';

export interface Surroundings {
  readonly world: World;
  readonly etcd: Etcd;
  readonly goal: PlacementGoal & { readonly min_copies: number };
  send(from: Node, to: string, message: Message): void;
  connects(from: Node, to: string): boolean;
  acknowledged(node: Node, commit: Commit): void;
}

/** The database on an executor. */
export class Host implements CopyHost {
  readonly copy: Copy;
  readonly nodeId: string;
  log: ModelLog | undefined;
  /** A session lasts for as long as this stays the same. */
  evictions = 0;
  statements = 0;
  isClosing = false;
  private seed: Commit[] = [];

  constructor(
    private readonly process: Process,
    readonly clock: Thread,
  ) {
    this.nodeId = process.node.id;
    this.copy = new Copy(this);
  }

  get isSync(): boolean {
    return this.process.around.goal.replication === 'sync';
  }

  get hasTransactions(): boolean {
    return this.statements > 0;
  }

  *openLog(): Task<ModelLog> {
    const { node, around } = this.process;
    yield* this.pause();
    node.disk ??= { commits: [], checkpoint: 0 };
    const onAcknowledged = (commit) => around.acknowledged(node, commit);
    this.log ??= new ModelLog(around.world, this.clock, node.disk, this.copy, onAcknowledged, () => node.isFull);
    return this.log;
  }

  *closeLog(): Task {
    while (this.statements > 0) yield* this.pause();
    this.log?.close();
    this.log = undefined;
  }

  *openSeed() {
    this.seed = [];
    const add = ({ entries }) => {
      for (const [key, value] of entries) if (key[0] === 0) this.seed.push(decode(value));
      return this.pause();
    };
    yield* this.pause();
    return { add, close: () => this.pause() };
  }

  *discardSeed(): Task {
    this.seed = [];
    yield;
  }

  *installSeed(): Task {
    const { node } = this.process;
    yield* this.closeLog();
    node.disk = undefined;
    yield* this.pause();
    node.disk = { commits: this.seed, checkpoint: this.seed.length };
  }

  *displaceStore(): Task {
    const { node } = this.process;
    yield* this.closeLog();
    if (node.disk) node.shelf.push(node.disk);
    node.disk = undefined;
    this.report('a copy is set aside');
  }

  /** As `Database.close` does it. */
  *close(): Task {
    this.isClosing = true;
    this.evict();
    const untilMs = this.clock.nowMs() + LIMITS.closingCommitMs;
    while (this.statements > 0 && this.clock.nowMs() < untilMs) yield* this.pause();
    yield* this.copy.close();
    yield* this.closeLog();
  }

  *propose(version, next): Task {
    const { process } = this;
    const wait = new Wait('io');
    const answer = () => process.toExecutor(() => wait.wake());
    process.toMain(() => process.session.placements.swap(DATABASE, version, next).then(answer, answer));
    yield wait;
  }

  minCopies(width: number): number {
    return minCopiesOf(this.process.around.goal, width);
  }

  holdsLease(incarnation: number, graceMs?: number): boolean {
    return this.process.session.holdsLease(incarnation, graceMs);
  }

  takeFloorTurn = () => this.process.around.world.delay();
  spawn = (task: Task) => this.clock.spawn(task);
  uniqueId = () => String(this.process.around.world.random.below(2 ** 32));
  send = (to, message) => this.process.toMain(() => this.process.around.send(this.process.node, to, message));
  watch = () => this.process.toMain(() => this.process.coordinator.watch(DATABASE));
  evict = () => void this.evictions++;
  report = (what: string, error?: unknown) => this.process.report(what, error);

  private *pause(): Task {
    const wait = new Wait('io');
    this.clock.after(1, () => wait.wake());
    yield wait;
    yield* diskTime(this.process.around.world, this.clock);
  }
}

export class Process {
  readonly main: Thread;
  executor: Thread;
  readonly session: EtcdSession;
  readonly coordinator: Coordinator;
  private host: Host | undefined;
  private readonly up: Pipe;
  private readonly down: Pipe;
  private readonly calls = new Set<() => void>();

  constructor(
    readonly node: Node,
    readonly around: Surroundings,
  ) {
    const { world, etcd } = around;
    const { id, cell, role } = node;
    [this.main, this.executor] = [new Thread(world, true), new Thread(world, false)];
    [this.up, this.down] = [new Pipe(world), new Pipe(world)];
    const self = { id, cell, role, state: 'serving', incarnation: 0 };
    this.session = new EtcdSession(world, etcd, this.main, self, () => node.isCutFromEtcd);
    const copies = {
      observe: () => void this.order(function* () {}),
      mend: () => this.order((copy) => copy.mend()).catch(() => {}),
      yieldTo: (_, successor) => this.order((copy) => copy.yieldTo(successor)),
      receive: (_, from, message) => this.toExecutor(() => this.host?.copy.receive(from, message)),
      discard: () => this.order((copy) => copy.retire()).then(() => this.perform(this.discard())),
    };
    const setup = { membership: this.session, placements: this.session.placements, copies, clock: this.main };
    const reaches = (to: string) =>
      new Promise<boolean>((resolve) => this.main.after(world.delay(), () => resolve(around.connects(node, to))));
    const catalog = { goalOf: () => around.goal, databaseIds: () => [DATABASE], reaches };
    const report = (_, what, error) => this.report(what, error instanceof assert.AssertionError ? error : undefined);
    this.coordinator = new Coordinator({ ...setup, ...catalog, report }, node.disk ? [DATABASE] : []);
    this.main.run(() => this.coordinator.start());
  }

  get openHost(): Host | undefined {
    return this.host;
  }

  open(): Host {
    this.host ??= new Host(this, this.executor);
    return this.host;
  }

  /** The models fail only when told to, so any other error that a state machine has caught is a broken rule of theirs. */
  report(what: string, error: unknown): void {
    this.around.world.note(`${this.node.id}: ${what}`);
    if (error === undefined || error instanceof StoreFault || (error as SqlError).fields?.reason) return;
    this.around.world.after(0, () => {
      throw error;
    });
  }

  toMain(action: () => void): void {
    this.up.carry(() => this.main.run(action));
  }

  toExecutor(action: () => void): void {
    const { executor } = this;
    this.down.carry(() => executor.run(action));
  }

  replaceExecutor(): void {
    this.executor.isDead = true;
    this.executor = new Thread(this.around.world, false);
    this.host = undefined;
    for (const fail of this.calls) this.main.run(fail);
    this.calls.clear();
  }

  /** What a move to another executor, or stopping, does to the database. */
  *close(): Task {
    const { host } = this;
    if (host && !host.isClosing) {
      yield* host.close();
      this.host = undefined;
    }
    while (host && this.host === host) yield* diskTime(this.around.world, this.executor);
  }

  perform(task: Task, prepare = () => {}): Promise<void> {
    const process = this;
    return new Promise((resolve, reject) => {
      const fail = () => reject(new Error('the executor has died'));
      function* answering(): Task {
        try {
          yield* task;
          process.toMain(resolve);
        } catch (error) {
          if (!(error instanceof SqlError)) throw error;
          process.toMain(() => reject(error));
        }
        process.calls.delete(fail);
      }
      this.calls.add(fail);
      this.toExecutor(() => {
        prepare();
        this.executor.spawn(answering());
      });
    });
  }

  private *discard(): Task {
    yield* this.close();
    this.node.disk = undefined;
  }

  private order(work: (copy: Copy) => Task): Promise<void> {
    const situation = this.coordinator.situationOf(DATABASE);
    if (!situation) return Promise.resolve();
    let copy: Copy;
    function* working(): Task {
      yield* work(copy);
    }
    const done = this.perform(working(), () => {
      copy = this.open().copy;
      copy.observe(situation);
    });
    done.catch(() => {});
    return done;
  }
}

export class Node {
  disk: Disk | undefined;
  /** Stores that were displaced, or that a fault has taken away. */
  readonly shelf: Disk[] = [];
  /** Set when old files are put back, until it is seen to have caught up. */
  isSetBack = false;
  isFull = false;
  process: Process | undefined;
  isCutFromEtcd = false;
  isCutFromPeers = false;

  constructor(
    readonly id: string,
    readonly cell: string,
    readonly role: NodeRole,
    private readonly around: Surroundings,
  ) {}

  start(): void {
    this.process ??= new Process(this, this.around);
  }

  kill(): void {
    if (this.process) this.process.main.isDead = this.process.executor.isDead = true;
    this.process = undefined;
  }
}
