// Gathers the parts of all a node's databases into packs.
// 1. A part that has been accepted is written, in order, however many tries that takes.
// 2. What waits here is bounded. The rest of a backlog stays in the stores' logs.

import { Condition } from '../base/condition.ts';
import { LIMITS } from '../base/limits.ts';
import type { IndexEntry, PartLabel } from './lines.ts';
import type { NodeFolder } from './node-folder.ts';

export interface Part {
  readonly label: PartLabel;
  readonly bytes: Uint8Array;
}

type Item = Part | (() => void);

export class Packer {
  readonly changed = new Condition();
  waitingBytes = 0;
  private readonly items: Item[] = [];
  private encoded: { readonly bytes: Buffer; readonly count: number } | undefined = undefined;

  constructor(
    private readonly folder: NodeFolder,
    public lastPack: number,
  ) {}

  get isEmpty(): boolean {
    return this.items.length === 0;
  }

  get isFull(): boolean {
    return this.waitingBytes >= LIMITS.archivePackBytes;
  }

  /** Bases leave room for the log, which is more urgent. */
  hasRoomFor({ base }: PartLabel): boolean {
    return this.waitingBytes < (base ? 2 : 4) * LIMITS.archivePackBytes;
  }

  add(part: Part): void {
    this.items.push(part);
    this.waitingBytes += part.bytes.length;
    if (this.isFull) this.changed.notify();
  }

  /** Calls it once all that has been added is in the archive. */
  afterWriting(effect: () => void): void {
    if (this.isEmpty) effect();
    else this.items.push(effect);
  }

  /** Writes the next pack, even if it is empty, and then shows each of its entries. */
  async write(completeAtMs: number, written: (entry: IndexEntry, pack: number) => void): Promise<void> {
    const pack = this.lastPack + 1;
    this.encoded ??= await this.encode(pack, completeAtMs);
    await this.folder.createPack(pack, this.encoded.bytes);
    let { count } = this.encoded;
    [this.encoded, this.lastPack] = [undefined, pack];
    while (typeof this.items[count] === 'function') count++;
    for (const item of this.items.splice(0, count)) {
      if (typeof item === 'function') item();
      else {
        this.waitingBytes -= item.bytes.length;
        written(entryOf(item), pack);
      }
    }
    this.changed.notify();
  }

  private async encode(pack: number, completeAtMs: number): Promise<{ bytes: Buffer; count: number }> {
    const parts: Part[] = [];
    let count = 0;
    for (let total = 0; count < this.items.length && total < LIMITS.archivePackBytes; count++) {
      const item = this.items[count];
      if (typeof item === 'function') continue;
      parts.push(item);
      total += item.bytes.length;
    }
    const index = { lastPack: pack, writtenAtMs: Date.now(), completeAtMs, entries: parts.map(entryOf) };
    const bodies = parts.map(({ bytes }) => bytes);
    return { bytes: await this.folder.encodePack(index, bodies), count };
  }
}

function entryOf({ label, bytes }: Part): IndexEntry {
  return { ...label, length: bytes.length };
}
