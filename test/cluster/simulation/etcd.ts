// A model of etcd with one database's record, and of a node's session with it.
import type { Member, Placement, StoredPlacement } from '../../../src/cluster/contract.ts';
import { Pipe, type Thread, type World } from './world.ts';

export const DATABASE = 'shop';
const LEASE_MS = 3000;
const RENEW_MS = 800;
const TIMEOUT_MS = 2000;

interface Revision {
  readonly number: number;
  readonly members: ReadonlyMap<string, Member>;
  readonly placement: StoredPlacement | undefined;
}

export class Etcd {
  now: Revision = { number: 1, members: new Map(), placement: undefined };
  isDown = false;
  /** Of swaps; leases are renewed without a write to disk. */
  latePercent = 2;
  readonly watchers = new Set<(revision: Revision) => void>();
  readonly known = new Map<string, Member>();
  /** Every placement that there has been. */
  readonly past: StoredPlacement[] = [];
  private readonly expiries = new Map<string, number>();

  constructor(private readonly world: World) {}

  swap(version: number, next: Placement): boolean {
    const isDone = (this.now.placement?.version ?? 0) === version;
    if (isDone) this.world.note(`placement ${JSON.stringify(next)}`);
    this.write(isDone ? { placement: { ...next, version: this.now.number + 1 } } : {});
    if (isDone) this.past.push(this.now.placement);
    return isDone;
  }

  /** Gives the incarnation of the lease, which is new if the node had none. */
  renew(self: Member): number | undefined {
    const member = this.now.members.get(self.id);
    if (member && member.incarnation !== self.incarnation) return undefined;
    const incarnation = member?.incarnation ?? this.now.number + 1;
    if (member?.state !== self.state) this.setMember(self.id, { ...self, incarnation });
    this.extend(self.id);
    return incarnation;
  }

  setMember(id: string, member: Member | undefined): void {
    const members = new Map(this.now.members);
    if (member) this.known.set(id, member);
    if (member) members.set(id, member);
    else members.delete(id);
    this.world.note(`member ${id} ${member ? `${member.state} as ${member.incarnation}` : 'has gone'}`);
    this.write({ members });
  }

  /** Every lease gets its full time again. */
  restart(): void {
    this.isDown = false;
    for (const id of this.now.members.keys()) this.extend(id);
  }

  private extend(id: string): void {
    const atMs = this.world.nowMs + LEASE_MS;
    this.expiries.set(id, atMs);
    this.world.after(LEASE_MS, () => {
      if (!this.isDown && this.expiries.get(id) === atMs && this.now.members.has(id)) this.setMember(id, undefined);
    });
  }

  private write(change: Partial<Revision>): void {
    this.now = { ...this.now, ...change, number: this.now.number + 1 };
    for (const watcher of this.watchers) watcher(this.now);
  }
}

/** A process's `Membership` and `Placements`. */
export class EtcdSession {
  private seen: Revision;
  private deadlineMs = 0;
  private readonly memberListeners = [];
  private readonly placementListeners = [];

  constructor(
    private readonly world: World,
    private readonly etcd: Etcd,
    private readonly thread: Thread,
    public self: Member,
    private readonly isCut: () => boolean,
  ) {
    this.seen = etcd.now;
    const watch = new Pipe(world);
    etcd.watchers.add((revision) => thread.isDead || watch.carry(() => this.arrive(() => this.see(revision))));
    this.keepLease();
  }

  member = (id: string) => this.seen.members.get(id);
  members = () => [...this.seen.members.values()];
  known = () => [...this.etcd.known.values()];
  onDrop = () => {};
  onChange = (listener) => void this.memberListeners.push(listener);
  holdsLease = (incarnation = this.self.incarnation, graceMs = 0) =>
    incarnation === this.self.incarnation && this.world.nowMs < this.deadlineMs + graceMs;

  readonly placements = {
    get: () => this.seen.placement,
    all: () => new Map(this.seen.placement ? [[DATABASE, this.seen.placement]] : []),
    onChange: (listener) => void this.placementListeners.push(listener),
    swap: (_, version, next) => this.call(() => this.etcd.swap(version, next), this.etcd.latePercent),
    catchUp: () => this.call(() => {}),
  };

  /** A request may take effect after its caller has given up, or died. */
  call<Result>(request: () => Result, latePercent = 2): Promise<Result> {
    const { world, etcd } = this;
    return new Promise((resolve, reject) => {
      const isLate = world.random.chance(latePercent);
      this.thread.after(TIMEOUT_MS, () => reject(new Error('etcd does not answer')));
      if (this.isCut()) return;
      world.after(isLate ? world.random.below(2 * TIMEOUT_MS) : world.delay(), () => {
        if (etcd.isDown) return;
        const [result, revision] = [request(), etcd.now];
        const answer = () => {
          this.see(revision);
          resolve(result);
        };
        world.after(world.delay(), () => this.arrive(answer));
      });
    });
  }

  private arrive(action: () => void): void {
    if (!this.isCut()) this.thread.run(action);
  }

  private keepLease(): void {
    const { self, world } = this;
    const askedAtMs = world.nowMs;
    const take = (incarnation: number | undefined): void => {
      if (incarnation === undefined || incarnation < this.self.incarnation) return;
      const isNew = incarnation > this.self.incarnation;
      this.deadlineMs = Math.max(isNew ? 0 : this.deadlineMs, askedAtMs + 0.95 * LEASE_MS);
      this.self = { ...this.self, incarnation };
      if (isNew) for (const listener of this.memberListeners) listener(self.id, this.self);
    };
    this.call(() => this.etcd.renew(self)).then(take, () => {});
    this.thread.after(RENEW_MS, () => this.keepLease());
  }

  /** Changes that were missed are merged. */
  private see(next: Revision): void {
    const before = this.seen;
    if (next.number <= before.number) return;
    this.seen = next;
    for (const id of new Set([...before.members.keys(), ...next.members.keys()])) {
      if (before.members.get(id) === next.members.get(id)) continue;
      for (const listener of this.memberListeners) listener(id, next.members.get(id));
    }
    if (before.placement === next.placement) return;
    for (const listener of this.placementListeners) listener(DATABASE, next.placement);
  }
}
