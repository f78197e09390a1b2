// Stint's keys in etcd, copied into memory and kept current by one watch.
// 1. The tables always show etcd as it was at one revision, and listeners run only between revisions.
// 2. Every transaction also writes one fixed key, the tick, so the watch sees its revision. A node has caught up
//    once that revision has arrived.
// 3. A change is saved in the data folder before the tables show it, unless the disk fails or stalls.
// 4. The tables never go back in time. While etcd is in trouble they keep what they had, except
//    for the list of members.

import { setTimeout as sleep } from 'node:timers/promises';
import { Condition } from '../../base/condition.ts';
import { type Answer, type EtcdClient, EtcdError, type KeyValue, type RangeAnswer, Refusal } from './client.ts';
import * as images from './image.ts';
import { type Image, type Item, itemOf, keyNamed, RANGE } from './image.ts';
import { isAlarming, type Recovery, type Trouble } from './recovery.ts';
import { type RowChange, type Stored, Table } from './table.ts';
import { type Comparison, type Operation, TICK, transaction } from './transaction.ts';

const REWATCH_MS = 100;
const REEXAMINE_MS = 400;
/** A watch that is this late is replaced. */
const LATE_MS = 1000;
const REACH_MS = 5000;
/** A node whose mirror stood still for much longer would lose its lease. */
const SAVE_MS = 500;
/** How often etcd is compacted while it gains `keptRevisions`. A turn that falls on another kind of write is missed. */
const COMPACTION_TURNS = 10;

interface WatchAnswer extends Answer {
  readonly events?: readonly { readonly kv: KeyValue }[];
  /** More of the same message follows. */
  readonly fragment?: boolean;
  readonly canceled?: boolean;
}

/** What takes the tables to a revision. */
interface Step {
  readonly written: readonly Item[];
  readonly revision: number;
}

export class Mirror {
  /** What the tables show. */
  revision = 0;
  trouble: Trouble | undefined;
  /** Hears when trouble starts, changes and ends. */
  onTrouble: (trouble: Trouble | undefined) => void = () => {};
  /** Transactions that etcd refused or left unanswered. */
  failedWrites = 0;
  /** Primaries record their progress so often that an hour of a busy cluster's history can fill etcd's 2 GB. */
  keptRevisions = 50_000;
  /** All keys as etcd last reported them. The tables lag behind it by the changes in `steps`. */
  private image = images.emptyImage();
  private readonly steps: Step[] = [];
  private showing: Promise<void> | undefined;
  private isSaving = false;
  private readonly tables = new Map<string, Table<unknown, unknown>>();
  /** Notified when the tables have changed, and when etcd has been read afresh. */
  readonly progress = new Condition();
  private loads = 0;
  private watch = new AbortController();
  private watchedSinceMs = 0;
  private mustReload = true;
  private isClosed = false;

  constructor(
    readonly client: EtcdClient,
    private readonly onError: (error: unknown) => void,
    private readonly recovery?: Recovery,
  ) {
    client.onTurn = () => this.watch.abort();
  }

  /** Adds a table, which must happen before `open`. The listeners of a table that is added earlier run earlier. */
  table<Value, Row>(name: string, toRow: (stored: Stored<Value>) => Row): Table<Value, Row> {
    const table = new Table(name, toRow);
    this.tables.set(name, table as Table<unknown, unknown>);
    return table;
  }

  /** Settles once the tables show etcd or, if that is in trouble, the image that this node saved. */
  async open(saved = images.emptyImage()): Promise<void> {
    this.image = saved;
    for (await this.load(); this.revision === 0; await this.load()) await sleep(REEXAMINE_MS);
    void this.follow();
  }

  /** Call it once the data folder is known to belong to this cluster. */
  async startSaving(): Promise<void> {
    this.isSaving = true;
    if (!this.trouble) await this.recovery?.file.save(this.image);
  }

  close(): void {
    this.isClosed = true;
    this.watch.abort();
    this.client.close();
  }

  /** Whether the conditions held, and the operations were done. The tables have then caught up. */
  async transact(compare: readonly Comparison[], operations: readonly Operation[]): Promise<boolean> {
    this.checkSound();
    const body = transaction(compare, operations);
    const writing = this.client.callOnce<Answer & { succeeded?: boolean }>('kv/txn', body);
    writing.catch(() => this.failedWrites++);
    const { header, succeeded } = await writing;
    this.compactIfDue(Number(header.revision));
    await this.reach(Number(header.revision));
    return succeeded === true;
  }

  /** It writes, since the end of a lease leaves no key whose revision could be waited for. */
  async catchUp(): Promise<void> {
    this.checkSound();
    const { header } = await this.client.callAny('kv/txn', transaction([], []));
    await this.reach(Number(header.revision));
  }

  /** Catches up with the last write to one key. */
  async catchUpWith(key: string): Promise<void> {
    this.checkSound();
    const { kvs } = await this.client.callAny<RangeAnswer>('kv/range', { key, keys_only: true });
    await this.reach(Number(kvs?.[0].mod_revision ?? 0));
  }

  /** For a revision at which one of Stint's keys was written. */
  async reach(revision: number): Promise<void> {
    const deadlineMs = performance.now() + REACH_MS;
    while (this.revision < revision) {
      if (this.trouble) throw new EtcdError(this.trouble.why);
      if (this.isClosed || performance.now() > deadlineMs) throw new EtcdError("etcd's changes do not arrive");
      const shown = this.revision;
      const hasMoved = await this.progress.until(() => this.revision !== shown || this.trouble !== undefined, LATE_MS);
      if (!hasMoved && performance.now() - this.watchedSinceMs > LATE_MS) this.watch.abort();
    }
  }

  /** Reads everything afresh, and checks that etcd has not gone back. */
  async reload(): Promise<void> {
    this.mustReload = true;
    this.watch.abort();
    const { loads } = this;
    if (!(await this.progress.until(() => this.loads > loads, REACH_MS))) throw new EtcdError('etcd could not be read');
    this.checkSound();
  }

  /** Each revision has one writer, so the nodes need not agree on whose turn it is. */
  private compactIfDue(revision: number): void {
    const { keptRevisions } = this;
    if (revision <= keptRevisions || revision % (keptRevisions / COMPACTION_TURNS) !== 0) return;
    // etcd refuses if it has compacted further by itself.
    this.client.call('kv/compaction', { revision: revision - keptRevisions }).catch(() => {});
  }

  private checkSound(): void {
    if (this.trouble) throw new EtcdError(this.trouble.why, undefined, false);
  }

  private async follow(): Promise<void> {
    while (!this.isClosed) {
      try {
        if (this.mustReload) await this.load();
        if (!this.mustReload) await this.watchUntilInDoubt();
        this.mustReload = true;
      } catch (error) {
        if (!(error instanceof EtcdError)) this.onError(error);
        else if (error.status === Refusal.outOfRange) this.mustReload = true;
      }
      // While a node starts, nothing but this timer may be keeping its process alive.
      if (!this.isClosed) await sleep(this.trouble ? REEXAMINE_MS : REWATCH_MS);
    }
  }

  private async watchUntilInDoubt(): Promise<void> {
    [this.watch, this.watchedSinceMs] = [new AbortController(), performance.now()];
    const { signal } = this.watch;
    if (!(await this.hasSamePast(signal))) return;
    // Without fragments, a watch that has much to catch up on passes the gateway's limit on a message.
    const body = { create_request: { ...RANGE, start_revision: this.image.revision + 1, fragment: true } };
    let written: Item[] = [];
    for await (const { events = [], fragment, canceled } of this.client.stream<WatchAnswer>('watch', body, {
      signal,
    })) {
      // The changes that were missed have been compacted away.
      if (canceled) return;
      written = written.concat(events.map(({ kv }) => itemOf(kv)));
      if (fragment) continue;
      if (this.recovery && written.some(isAlarming)) return;
      let from = 0;
      for (const [index, { version }] of written.entries()) {
        if (written[index + 1]?.version === version) continue;
        this.advance({ written: written.slice(from, index + 1), revision: version });
        from = index + 1;
      }
      written = [];
    }
    throw new EtcdError('etcd ended the watch');
  }

  /**
   * A watch on a restored etcd would wait in silence for revisions that it has had, and then join two histories.
   * The member is asked for its own word, because etcd 3.4 can stall all its linearizable reads for seconds if one
   * arrives during an election.
   */
  private async hasSamePast(signal: AbortSignal): Promise<boolean> {
    const { revision, items } = this.image;
    const request = { key: keyNamed(TICK), revision, serializable: true };
    const { kvs } = await this.client.call<RangeAnswer>('kv/range', request, { signal });
    if (!images.isSame(kvs?.[0].value ? itemOf(kvs[0]) : undefined, items.get(TICK))) return false;
    return !(await this.recovery?.mayHaveBeenRestored({ signal }));
  }

  private async load(): Promise<void> {
    const found = await images.readImage(this.client);
    const trouble = await this.recovery?.examine(found, this.image);
    await this.showing;
    const shown = this.revision === 0 ? images.emptyImage() : this.trouble ? withoutMembers(this.image) : this.image;
    const { why } = this.trouble ?? {};
    if (trouble) {
      this.trouble = trouble;
      this.show({ written: images.differences(shown, withoutMembers(this.image)), revision: this.image.revision });
    } else {
      const written = images.differences(shown, found);
      images.update(this.image, images.differences(this.image, found), found.revision);
      this.recovery?.file.note('all');
      await this.save();
      [this.trouble, this.mustReload] = [undefined, false];
      this.show({ written, revision: found.revision });
    }
    if (trouble?.why !== why) this.onTrouble(trouble);
    this.loads++;
    this.progress.notify();
  }

  private advance(step: Step): void {
    images.update(this.image, step.written, step.revision);
    this.recovery?.file.note(step.written);
    this.steps.push(step);
    this.showing ??= this.saveAndShow();
  }

  /** The changes that arrive during one sync share the next. */
  private async saveAndShow(): Promise<void> {
    while (this.steps.length > 0) {
      const steps = this.steps.splice(0);
      await this.save();
      for (const step of steps) this.guard(() => this.show(step));
    }
    this.showing = undefined;
  }

  private async save(): Promise<void> {
    if (!this.isSaving) return;
    await Promise.race([this.recovery?.file.save(this.image), sleep(SAVE_MS, undefined, { ref: false })]);
  }

  private show({ written, revision }: Step): void {
    const changes = new Map([...this.tables.values()].map((table) => [table, [] as RowChange<unknown>[]]));
    for (const item of written) {
      const [, name, id] = /^([^/]*)\/?(.*)$/s.exec(item.name) as string[];
      const table = this.tables.get(name);
      if (table) changes.get(table)?.push(table.absorb(id, item));
    }
    this.revision = revision;
    for (const [{ listeners }, rows] of changes) {
      for (const listener of rows.length > 0 ? listeners : []) this.guard(() => listener(rows));
    }
    this.progress.notify();
  }

  /** One listener's bug must not keep a change from the others. */
  private guard(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.onError(error);
    }
  }
}

function withoutMembers({ revision, items }: Image): Image {
  return { revision, items: new Map([...items].filter(([name]) => !name.startsWith('members/'))) };
}
