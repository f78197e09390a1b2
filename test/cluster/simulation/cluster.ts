// Nodes, the network between them, clients, and the promises that are checked as they run.
import assert from 'node:assert';
import { SqlError } from '../../../src/base/errors.ts';
import type { Task } from '../../../src/base/task.ts';
import type { Message } from '../../../src/cluster/replication/contract.ts';
import { StoreFault } from '../../../src/storage/disk/faults.ts';
import { DATABASE, Etcd } from './etcd.ts';
import type { Commit } from './log.ts';
import { type Host, Node, type Process, type Surroundings } from './node.ts';
import { Pipe, type World } from './world.ts';

type PlacementGoal = Surroundings['goal'];

const THINK_MS = 1200;

export class SimulatedCluster implements Surroundings {
  readonly etcd: Etcd;
  readonly nodes: Node[] = [];
  lossPercent = 0;
  hasClients = true;
  acknowledgements = 0;
  refusalsForCopies = 0;
  /** Whether it has had three copies that could be promoted from the start, and has wished for no fewer since. */
  isWide = false;
  /** Once etcd has gone back, clients may be told of two histories. Nothing may be destroyed even then. */
  isRewound = false;
  hasHarmedFiles = false;
  private readonly acknowledgedValues: number[] = [];
  /** Messages between nodes, and writes to etcd. */
  traffic = 0;
  /** The longest list of commits that any client has been told of, by an acknowledgement or a read. */
  private known: Commit[] = [];
  private readonly refused = new Set<number>();
  private readonly pipes = new Map<string, Pipe>();
  private lastValue = 0;

  constructor(
    readonly world: World,
    public goal: PlacementGoal,
  ) {
    this.etcd = new Etcd(world);
    this.etcd.watchers.add(() => {
      this.traffic++;
      const { past } = this.etcd;
      if (past.length === 0) this.isWide = this.etcd.now.placement?.width === 3;
      this.checkStandbys();
    });
  }

  get primary(): Node | undefined {
    return this.node(this.etcd.now.placement?.primary);
  }

  node(id: string | undefined): Node | undefined {
    return this.nodes.find((node) => node.id === id);
  }

  addNode(role: Node['role']): void {
    const node = new Node(`n${this.nodes.length}`, `cell${this.nodes.length % 2}`, role, this);
    this.nodes.push(node);
    node.start();
  }

  alter(changes: Partial<PlacementGoal>): void {
    this.goal = { ...this.goal, ...changes };
    const { replicas, standbys } = this.goal;
    this.goal = { ...this.goal, standbys: Math.min(replicas, Math.max(1, standbys)) };
    this.isWide &&= replicas === 2 && standbys === 2;
    for (const { process } of this.nodes) process?.main.run(() => process.coordinator.review(DATABASE));
  }

  send(from: Node, to: string, message: Message): void {
    const { random } = this.world;
    const node = this.node(to) as Node;
    const { process } = node;
    this.traffic++;
    if (from.isCutFromPeers || (this.lossPercent > 0 && random.chance(this.lossPercent))) return;
    const name = `${from.id} ${to} ${message.kind === 'snapshot'}`;
    if (!this.pipes.has(name)) this.pipes.set(name, new Pipe(this.world));
    const deliver = () => process.coordinator.receive(DATABASE, from.id, message).catch(() => {});
    this.pipes.get(name).carry(() => node.isCutFromPeers || process?.main.run(deliver));
  }

  connects(from: Node, to: string): boolean {
    return [from, this.node(to)].every(({ process, isCutFromPeers }) => process && !isCutFromPeers);
  }

  acknowledged(node: Node, commit: Commit): void {
    const { primary, lineage } = this.etcd.now.placement;
    assert(
      primary === node.id && lineage.terms.at(-1).epoch === commit.epoch,
      `two primaries: ${node.id} acknowledged after ${primary} rose`,
    );
    const { replication, min_copies } = this.goal;
    const needed = replication === 'async' ? 1 : Math.max(min_copies, min_copies < 0 && this.isWide ? 2 : 1);
    const hasIt = (disk) => disk?.commits[commit.position - 1]?.value === commit.value;
    const holders = this.nodes.filter(({ role, disk, shelf }) => role === 'replica' && [disk, ...shelf].some(hasIt));
    assert(holders.length >= needed, `too few copies: commit ${commit.position} is on ${holders.length}`);
    this.acknowledgedValues.push(commit.value);
    this.acknowledgements++;
    this.learn(node.disk.commits.slice(0, commit.position));
  }

  /** It keeps its session for as long as it may, however stale the node has become. */
  startClient(session?: { host: Host; evictions: number; process: Process }): void {
    const { world } = this;
    world.after(world.random.below(THINK_MS), () => {
      if (!this.hasClients) return;
      const { host, evictions, process } = session ?? {};
      if (!host || host.clock.isDead || host.evictions !== evictions) return this.connect();
      process.toExecutor(() => host.evictions === evictions && host.spawn(this.statement(host)));
      this.startClient(session);
    });
  }

  /** Undefined once there are as many copies as were wished for, all in sync and alike. */
  unsettled(): string | undefined {
    const { placement, members } = this.etcd.now;
    const { copies = [], inSync = [] } = placement ?? {};
    const present = copies.filter((id) => members.has(id));
    const wanted = Math.min(this.goal.replicas + 1, members.size);
    if (present.length !== wanted || present.some((id) => !inSync.includes(id))) return 'the copies are not in sync';
    const chosen = members.get(this.goal.primary_node);
    if (chosen?.role === 'replica' && chosen.id !== placement.primary) return 'the primary has not moved';
    const rows = ({ disk }: Node) => disk?.commits.map(({ value }) => value).join() ?? '';
    if (present.some((id) => rows(this.node(id)) !== rows(this.primary))) return 'the copies differ';
    const stray = this.nodes.find(({ id, disk, process }) => process && disk && !copies.includes(id));
    // An etcd that has gone back does not know of every copy, and those files stay.
    if (this.isRewound) return undefined;
    return stray && `${stray.id} has kept a copy`;
  }

  checkEnd(): void {
    const commits = this.primary.disk.commits;
    if (!this.isRewound) this.checkHolds(commits, 'the last primary');
    const stores = this.nodes.flatMap(({ disk, shelf }) => [disk, ...shelf]);
    const stored = new Set(stores.flatMap((store) => store?.commits.map(({ value }) => value) ?? []));
    const destroyed = this.acknowledgedValues.find((value) => !stored.has(value));
    assert(destroyed === undefined, `a destroyed commit: no files have the acknowledged value ${destroyed}`);
    assert(!commits.some(({ value }) => this.refused.has(value)), 'a commit that was refused took effect');
  }

  private connect(): void {
    const door = this.world.random.pick(this.nodes).process;
    let session: Parameters<SimulatedCluster['startClient']>[0];
    const ask = (process: Process | undefined, then: (nodeId: string) => void) =>
      process?.main.run(() => process.coordinator.primaryOf({ id: DATABASE }).then(then, () => {}));
    ask(door, (nodeId) => {
      const { process } = this.node(nodeId);
      const openSession = () => {
        const host = process.open();
        if (host.isClosing) return;
        session = { host, evictions: host.evictions, process };
        host.spawn(this.statement(host));
      };
      this.world.after(this.world.delay(), () =>
        ask(process, (own) => own === nodeId && process.toExecutor(openSession)),
      );
    });
    this.world.after(50, () => this.startClient(session));
  }

  private *statement(host: Host): Task {
    const [value, { evictions }, knownBefore] = [++this.lastValue, host, this.known.length];
    if (host.isClosing) return;
    host.statements++;
    try {
      yield* host.copy.serve(value % 2 === 0);
      const log = host.log ?? (yield* host.openLog());
      if (host.evictions !== evictions) return;
      log.checkPages();
      const isSync = this.goal.replication === 'sync' && !this.isRewound;
      assert(!isSync || log.published >= knownBefore, `a stale read: ${host.nodeId} lacks an acknowledged commit`);
      this.learn(log.disk.commits.slice(0, log.published));
      yield* log.commit(value);
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      host.copy.noteFailure(error);
      const { reason } = error.fields;
      if (reason === 'min_copies') this.refusalsForCopies++;
      if (reason === 'commit_unknown') return;
      assert(error instanceof StoreFault || error.code === '40001' || error.code === '57P03', error.message);
      this.refused.add(value);
    } finally {
      host.statements--;
    }
  }

  private learn(commits: Commit[]): void {
    if (this.goal.replication !== 'sync' || this.isRewound) return;
    const [shorter, longer] = commits.length < this.known.length ? [commits, this.known] : [this.known, commits];
    const isPrefix = shorter.every(({ value }, index) => longer[index].value === value);
    assert(isPrefix, 'a lost commit: clients have been told of two histories');
    this.known = longer;
    this.checkStandbys();
  }

  private checkStandbys(): void {
    const { inSync = [], rdonly = [] } = this.etcd.now.placement ?? {};
    for (const id of this.isRewound ? [] : inSync) {
      const node = this.node(id);
      const commits = node.disk?.commits ?? [];
      node.isSetBack &&= !node.process?.openHost?.copy.epoch || commits.length < this.known.length;
      if (!rdonly.includes(id) && !node.isSetBack) this.checkHolds(commits, id);
    }
  }

  private checkHolds(commits: Commit[], holder: string): void {
    const missing = this.known.find(({ value }, index) => commits[index]?.value !== value);
    if (missing) assert.fail(`a lost commit: ${holder} could be promoted, and lacks commit ${missing.position}`);
  }
}
