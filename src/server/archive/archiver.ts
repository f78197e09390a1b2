// Keeps a node's folder in the archive current: a pack every few seconds, the manifest, and deleting what is old.
// 1. No commit waits for it. While the archive is away it tries again, and the stores hold their logs, within limits.
// 2. A pack is deleted only after a manifest that has no use for it has been written.

import { setTimeout as sleep } from 'node:timers/promises';
import { hasPack, mergeRuns, needsBase, type PackRuns, packsOf } from '../../archive/lines.ts';
import type { Archive } from '../../archive/location.ts';
import { type Head, NodeFolder } from '../../archive/node-folder.ts';
import { Packer, type Part } from '../../archive/packer.ts';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { log } from '../reporting/log.ts';
import type { ArchiveMetrics } from '../reporting/metrics.ts';
import type { ServiceParts } from '../services/parts.ts';
import { Collector } from './collector.ts';
import { Inventory } from './inventory.ts';
import { checkManifest, noteManifest } from './witness.ts';

interface Loaded {
  readonly inventory: Inventory;
  readonly packer: Packer;
  readonly collector: Collector;
}

/** An idle node writes this often, which shows that the archive works and how far it is complete. */
const IDLE_WRITE_MS = 60_000;
const SWEEP_MS = 600_000;
/** An executor that waits for room looks this often at whether it should give up. */
const ROOM_WAIT_MS = 250;
const COMPLAINT_MS = 60_000;

export class Archiver {
  private readonly folder: NodeFolder;
  private loaded: Loaded | undefined = undefined;
  private head: Head = { lastPack: 0, manifestPack: 0 };
  private completeAtMs = Date.now();
  private failure: string | undefined = undefined;
  private readonly totals = { failures: 0, packs: 0, bytes: 0 };
  private readonly dueAtMs = { write: 0, sweep: 0, complaint: 0 };
  private state: 'running' | 'finishing' | 'stopped' = 'running';
  private writing: Promise<void> = Promise.resolve();
  private deleting: Promise<void> | undefined = undefined;

  constructor(
    private readonly parts: ServiceParts,
    archive: Archive,
  ) {
    this.folder = new NodeFolder(archive, parts.node.id);
  }

  start(): void {
    this.writing = this.keepWriting();
  }

  /** For a node whose sessions have ended. It gives up after a while, and the next start sends the rest. */
  async finish(): Promise<void> {
    const isDone = await Promise.race([this.sendRest(), sleep(LIMITS.archiveFinishMs, false, { ref: false })]);
    this.state = 'stopped';
    if (!isDone) log.warn('the archive lacks the last commits, until this node starts again');
  }

  async accept(part: Part): Promise<boolean> {
    const { packer, inventory } = this.loaded as Loaded;
    const { label } = part;
    if (!(await packer.changed.until(() => packer.hasRoomFor(label), ROOM_WAIT_MS))) {
      if (this.failure === undefined) return false;
      throw new SqlError(SqlState.ioError, this.failure);
    }
    const holding = inventory.byLine.get(label.line);
    if (!holding) throw new SqlError(SqlState.invalidCatalogName, 'the database has been purged');
    if (label.tail) holding.sent = label.tail;
    packer.add(part);
    return true;
  }

  metrics(): ArchiveMetrics {
    const behind = this.loaded?.collector.behind.size ?? 0;
    return { ...this.totals, lagMs: Date.now() - this.completeAtMs, behind, isFailing: this.failure !== undefined };
  }

  private async load(): Promise<Loaded> {
    const { parts, folder } = this;
    const manifest = await folder.load();
    await checkManifest(parts.node.dataDirectory, manifest?.manifestPack ?? 0);
    // A first start may have ended between its first pack and its first manifest.
    const lastPack = manifest?.lastPack ?? (await folder.listPacks()).reduce((a, b) => Math.max(a, b), 0);
    if (!manifest) await folder.write('head', JSON.stringify(this.head));
    await folder.removePartial();
    const [inventory, packer] = [new Inventory(parts, manifest), new Packer(folder, lastPack)];
    const isPaused = (): boolean => this.failure !== undefined || this.state === 'stopped';
    this.completeAtMs = manifest?.completeAtMs ?? this.completeAtMs;
    const collector = new Collector(parts, inventory, packer, this.completeAtMs, isPaused);
    parts.catalog.onChange(({ added }) => {
      inventory.isChanged = true;
      for (const entry of added) {
        if (entry.kind === 'database') collector.touch(entry.database.id, true);
        if (entry.kind === 'tombstone') this.dueAtMs.sweep = 0;
      }
    });
    const epochs = new Map<string, number>();
    parts.cluster?.placements.onChange((id, placement) => {
      if (!placement) return void epochs.delete(id);
      if (epochs.get(id) === placement.epoch) return;
      epochs.set(id, placement.epoch);
      inventory.isChanged = true;
      collector.touch(id);
    });
    return { inventory, packer, collector };
  }

  private async keepWriting(): Promise<void> {
    while (this.state === 'running') {
      const isWritten = await this.attempt(async () => {
        if (!this.loaded) {
          this.loaded = await this.load();
          void this.keepCollecting(this.loaded);
        }
        await this.write(this.loaded);
      });
      const { packer } = this.loaded ?? {};
      const isDue = (): boolean => this.state !== 'running' || (isWritten && packer?.isFull === true);
      await (packer?.changed.until(isDue, LIMITS.archiveEveryMs) ?? sleep(LIMITS.archiveEveryMs));
    }
  }

  private async keepCollecting({ collector }: Loaded): Promise<void> {
    for (; this.state === 'running'; await sleep(LIMITS.archiveEveryMs, 0, { ref: false })) await collector.collect();
  }

  private async sendRest(): Promise<boolean> {
    this.state = 'finishing';
    this.loaded?.packer.changed.notify();
    await this.writing;
    const { loaded } = this;
    if (!loaded) return false;
    for (; this.state === 'finishing'; await sleep(20)) {
      await Promise.race([Promise.all(await loaded.collector.collect()), sleep(ROOM_WAIT_MS)]);
      const isLast = loaded.collector.behind.size === 0;
      loaded.inventory.isChanged ||= isLast;
      if (!(await this.attempt(() => this.write(loaded)))) return false;
      if (isLast) return true;
    }
    return false;
  }

  private async attempt(work: () => Promise<void>): Promise<boolean> {
    try {
      await work();
      if (this.failure !== undefined) log.info('the archive works again');
      [this.failure, this.dueAtMs.complaint] = [undefined, 0];
    } catch (error) {
      this.failure = (error as Error).message;
      this.totals.failures++;
      if (performance.now() < this.dueAtMs.complaint) return false;
      this.dueAtMs.complaint = performance.now() + COMPLAINT_MS;
      log.error({ reason: this.failure }, 'the archive cannot be written, and will be tried again');
    }
    return this.failure === undefined;
  }

  private async write(loaded: Loaded): Promise<void> {
    const { inventory, packer, collector } = loaded;
    const { dueAtMs, folder, totals } = this;
    const isSweep = performance.now() >= dueAtMs.sweep;
    const isIdle = packer.isEmpty && !inventory.isChanged && !isSweep && this.failure === undefined;
    if (!isIdle || performance.now() >= dueAtMs.write) {
      await packer.write(inventory.isChanged ? this.completeAtMs : collector.completeAtMs, (entry, pack) => {
        inventory.noteWritten(entry, pack);
        totals.bytes += entry.length;
      });
      totals.packs++;
      const { completeAtMs } = collector;
      if (isSweep) await this.sweep(loaded, completeAtMs);
      else if (inventory.isChanged) await this.writeManifest(loaded, completeAtMs);
      this.head = { ...this.head, lastPack: packer.lastPack };
      await folder.write('head', JSON.stringify(this.head));
      dueAtMs.write = performance.now() + IDLE_WRITE_MS;
      this.completeAtMs = completeAtMs;
    } else this.completeAtMs = collector.completeAtMs;
  }

  private async writeManifest({ inventory, packer }: Loaded, completeAtMs: number): Promise<void> {
    const { lastPack } = packer;
    inventory.isChanged = false;
    try {
      await noteManifest(this.parts.node.dataDirectory, lastPack);
      await this.folder.write('manifest', await inventory.encode({ lastPack, writtenAtMs: Date.now(), completeAtMs }));
    } catch (error) {
      inventory.isChanged = true;
      throw error;
    }
    this.head = { lastPack, manifestPack: lastPack };
  }

  private async sweep(loaded: Loaded, completeAtMs: number): Promise<void> {
    const { inventory, packer } = loaded;
    this.dueAtMs.sweep = performance.now() + SWEEP_MS;
    await inventory.expire();
    await this.writeManifest(loaded, completeAtMs);
    const runs = [...inventory.holdings.values()].flatMap(({ lines, base }) => [
      ...lines.flatMap(packsOf),
      ...(base?.packs ?? []),
    ]);
    // Listing and deleting may take long, and new packs must not wait for them.
    const { lastPack } = packer;
    this.deleting ??= this.deleteAllBut(loaded, mergeRuns(runs), lastPack)
      .catch(({ message }: Error) => log.warn({ reason: message }, 'old objects of the archive could not be deleted'))
      .finally(() => {
        this.deleting = undefined;
      });
  }

  /** It also finds the databases that need a base, because theirs is old or one of their packs has vanished. */
  private async deleteAllBut({ inventory, collector }: Loaded, needed: PackRuns, lastPack: number): Promise<void> {
    const packs = await this.folder.listPacks();
    const present = mergeRuns(packs.map((pack) => [pack, pack]));
    const isLost = ([from, to]: PackRuns[number]): boolean =>
      from <= lastPack && !present.some(([first, last]) => first <= from && Math.min(to, lastPack) <= last);
    const hasLoss = needed.some(isLost);
    for (const record of this.parts.catalog.databases()) {
      const line = inventory.holdings.get(record.id)?.lines.at(-1);
      if (!line) continue;
      if (hasLoss && !line.isBroken && packsOf(line).some(isLost)) {
        log.error({ database: record.name }, 'the archive has lost an object, so a database is archived afresh');
        line.isBroken = true;
      }
      if (line.isBroken || needsBase(line, inventory.retentionOf(record), Date.now())) collector.touch(record.id);
    }
    for (const pack of packs) {
      if (this.state !== 'running') return;
      if (pack < lastPack && !hasPack(needed, pack)) await this.folder.removePack(pack);
    }
  }
}
