// Stint's keys in etcd, copied into memory and kept current by one watch.
// 1. The tables always show etcd as it was at one revision, and listeners run only between revisions.
// 2. Every transaction writes some key, whether or not its conditions hold. So its revision comes down the watch, and
//    waiting for that is how a node knows that it has caught up.
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Answer, decode, type EtcdClient, EtcdError, encode, type KeyValue } from './client.ts';

const PREFIX = '/stint/';
const RANGE = { key: encode(PREFIX), range_end: encode('/stint0') };
const PAGE_KEYS = 1000;
const REWATCH_MS = 200;
/** A watch that is this late is replaced. */
const LATE_MS = 1000;
const REACH_MS = 5000;

export interface Stored<Value> {
  readonly value: Value;
  /** The revisions at which the key was made and last written. */
  readonly created: number;
  readonly version: number;
}

export interface RowChange<Row> {
  readonly id: string;
  readonly row: Row | undefined;
  readonly old: Row | undefined;
}

/** The keys `<name>/<id>`. */
export class Table<Value, Row> {
  readonly rows = new Map<string, Row>();
  readonly listeners: ((changes: readonly RowChange<Row>[]) => void)[] = [];

  constructor(
    readonly name: string,
    private readonly toRow: (stored: Stored<Value>) => Row,
  ) {}

  put(id: string, value: Value, lease?: string): Operation {
    return { request_put: { key: this.key(id), value: encode(JSON.stringify(value)), lease } };
  }

  delete(id: string): Operation {
    return { request_delete_range: { key: this.key(id) } };
  }

  /** 0 for a key that does not exist. */
  hasVersion(id: string, version: number): Condition {
    return { key: this.key(id), target: 'MOD', result: 'EQUAL', mod_revision: version };
  }

  wasCreated(id: string, revision: number): Condition {
    return { key: this.key(id), target: 'CREATE', result: 'EQUAL', create_revision: revision };
  }

  exists(id: string): Condition {
    return { key: this.key(id), target: 'CREATE', result: 'GREATER', create_revision: 0 };
  }

  key(id: string): string {
    return encode(`${PREFIX}${this.name}/${id}`);
  }

  /** A deleted key has no value. */
  absorb(id: string, { value, create_revision, mod_revision }: KeyValue): RowChange<Row> {
    const old = this.rows.get(id);
    const revisions = { created: Number(create_revision), version: Number(mod_revision) };
    const row = value === undefined ? undefined : this.toRow({ value: JSON.parse(decode(value)), ...revisions });
    if (row === undefined) this.rows.delete(id);
    else this.rows.set(id, row);
    return { id, row, old };
  }
}

export type Condition = { readonly key: string } & Record<string, string | number>;
export type Operation = { readonly request_put: object } | { readonly request_delete_range: object };

interface WatchAnswer extends Answer {
  readonly events?: readonly { readonly kv: KeyValue }[];
  readonly canceled?: boolean;
}

const TICK: Operation = { request_put: { key: encode(`${PREFIX}tick`) } };

export class Mirror {
  revision = 0;
  private readonly tables = new Map<string, Table<unknown, unknown>>();
  private readonly versions = new Map<string, string>();
  private readonly progress = new EventEmitter().setMaxListeners(0);
  private watch = new AbortController();
  private watchedSinceMs = 0;
  private mustReload = false;
  private isClosed = false;

  constructor(
    readonly client: EtcdClient,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Before `open`. The listeners of a table that is added earlier run earlier. */
  table<Value, Row>(name: string, toRow: (stored: Stored<Value>) => Row): Table<Value, Row> {
    const table = new Table(name, toRow);
    this.tables.set(name, table as Table<unknown, unknown>);
    return table;
  }

  async open(): Promise<void> {
    await this.load();
    void this.follow();
  }

  close(): void {
    this.isClosed = true;
    this.watch.abort();
    this.client.close();
  }

  /** Whether the conditions held, and the operations were done. The tables have then caught up. */
  async transact(compare: readonly Condition[], operations: readonly Operation[]): Promise<boolean> {
    const body = { compare, success: [...operations, TICK], failure: [TICK] };
    const { header, succeeded } = await this.client.call<Answer & { succeeded?: boolean }>('kv/txn', body);
    await this.reach(Number(header.revision));
    return succeeded === true;
  }

  async catchUp(): Promise<void> {
    const { header } = await this.client.callAny('kv/txn', { success: [TICK] });
    await this.reach(Number(header.revision));
  }

  /** Catches up with the last write to one key, and writes nothing. */
  async catchUpWith(key: string): Promise<void> {
    const { kvs } = await this.client.callAny<Answer & { kvs?: KeyValue[] }>('kv/range', { key });
    await this.reach(Number(kvs?.[0].mod_revision ?? 0));
  }

  /** For a revision at which one of Stint's keys was written. */
  async reach(revision: number): Promise<void> {
    const deadlineMs = performance.now() + REACH_MS;
    while (this.revision < revision) {
      if (this.isClosed || performance.now() > deadlineMs) throw new EtcdError("etcd's changes do not arrive");
      await once(this.progress, 'progress', { signal: AbortSignal.timeout(LATE_MS) }).catch(() => {
        if (performance.now() - this.watchedSinceMs > LATE_MS) this.watch.abort();
      });
    }
  }

  /** As after a restore from a backup. A watch would then wait, silently, for revisions that it has had. */
  async hasGoneBack(): Promise<boolean> {
    const { revision } = this;
    const { header } = await this.client.callAny('kv/range', { key: RANGE.key });
    return Number(header.revision) < revision;
  }

  /** Reads everything afresh. etcd may have been restored from a backup, and its revisions gone back. */
  async reload(): Promise<void> {
    this.mustReload = true;
    this.watch.abort();
    await once(this.progress, 'loaded', { signal: AbortSignal.timeout(REACH_MS) }).catch(() => {
      throw new EtcdError('etcd could not be read');
    });
  }

  private async follow(): Promise<void> {
    while (!this.isClosed) {
      this.watch = new AbortController();
      const { signal } = this.watch;
      try {
        if (this.mustReload) await this.load();
        await this.watchUntilCanceled(signal);
      } catch (error) {
        if (!(error instanceof EtcdError)) this.onError(error);
      }
      if (!signal.aborted) await sleep(REWATCH_MS, undefined, { ref: false });
    }
  }

  private async watchUntilCanceled(signal: AbortSignal): Promise<void> {
    this.watchedSinceMs = performance.now();
    const body = { create_request: { ...RANGE, start_revision: this.revision + 1 } };
    for await (const { events = [], canceled } of this.client.stream<WatchAnswer>('watch', body, signal)) {
      if (canceled) {
        // The changes that were missed have been compacted away.
        this.mustReload = true;
        return;
      }
      let batch: KeyValue[] = [];
      for (const [index, { kv }] of events.entries()) {
        batch.push(kv);
        if (events[index + 1]?.kv.mod_revision === kv.mod_revision) continue;
        this.apply(batch, Number(kv.mod_revision));
        batch = [];
      }
    }
  }

  private async load(): Promise<void> {
    const found = new Map<string, KeyValue>();
    let request: object = RANGE;
    let revision: string | undefined;
    for (;;) {
      const body = { ...request, limit: PAGE_KEYS, revision };
      const page = await this.client.callAny<Answer & { kvs?: KeyValue[]; more?: boolean }>('kv/range', body);
      const { kvs = [], more, header } = page;
      revision ??= header.revision;
      for (const kv of kvs) found.set(kv.key, kv);
      if (!more) break;
      request = { ...RANGE, key: encode(`${decode(kvs[kvs.length - 1].key)}\0`) };
    }
    const gone = [...this.versions.keys()].filter((key) => !found.has(key)).map((key) => ({ key, mod_revision: '' }));
    const changed = [...found.values()].filter(({ key, mod_revision }) => this.versions.get(key) !== mod_revision);
    this.apply([...gone, ...changed], Number(revision));
    this.mustReload = false;
    this.progress.emit('loaded');
  }

  private apply(written: readonly KeyValue[], revision: number): void {
    const changes = new Map([...this.tables.values()].map((table) => [table, [] as RowChange<unknown>[]]));
    for (const kv of written) {
      const [, name, id] = /^([^/]*)\/?(.*)$/s.exec(decode(kv.key).slice(PREFIX.length)) as string[];
      const table = this.tables.get(name);
      if (!table) continue;
      changes.get(table)?.push(table.absorb(id, kv));
      if (kv.value === undefined) this.versions.delete(kv.key);
      else this.versions.set(kv.key, kv.mod_revision);
    }
    this.revision = revision;
    for (const [{ listeners }, rows] of changes) {
      for (const listener of rows.length > 0 ? listeners : []) this.notify(() => listener(rows));
    }
    this.progress.emit('progress');
  }

  /** One listener's bug must not keep a change from the others. */
  private notify(listener: () => void): void {
    try {
      listener();
    } catch (error) {
      this.onError(error);
    }
  }
}
