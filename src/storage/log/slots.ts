// What keeps a store's log from being trimmed: named slots, each of which holds the commits after a position.
// 1. Only a checkpoint trims the log, and its manifest records the slots, so they outlast closing and crashes.
// 2. A slot that holds too much is given up. Its holder finds that out by asking.

import { LIMITS } from '../../base/limits.ts';
import type { Version } from '../tree/versions.ts';

const REPLICAS = 'replicas';

/** Where the commits after a position start. */
export interface LogStart {
  readonly position: number;
  readonly nextChunk: number;
  /** How much had been logged before it, counted from the checkpoint that the store was opened at. */
  readonly loggedBytes: number;
}

export class Slots {
  /** The start of what nothing has undertaken to delete. */
  oldest: LogStart;
  /** What replaying would cost, in bytes of log, from the checkpoint that the store was opened at. */
  loggedBytes = 0;
  /** The checkpoints that a replica may go on from, oldest first. */
  private readonly checkpoints: LogStart[];
  private readonly named: Map<string, LogStart>;

  constructor(durable: Version, stored: ReadonlyMap<string, LogStart>) {
    const start = this.startAfter(durable);
    const replicas = stored.get(REPLICAS);
    this.checkpoints = replicas && replicas.nextChunk < start.nextChunk ? [replicas, start] : [start];
    this.named = new Map([...stored].filter(([name]) => name !== REPLICAS));
    this.oldest = this.findOldest();
  }

  /** For the newest published version. */
  startAfter({ position, nextChunk }: Version): LogStart {
    return { position, nextChunk, loggedBytes: this.loggedBytes };
  }

  heldBy(name: string): LogStart | undefined {
    return this.named.get(name);
  }

  /** Holds the commits after the position. False, with nothing changed, if some of them have been trimmed. */
  hold(name: string, position: number, exact?: LogStart): boolean {
    const start = this.startFor(position, exact);
    if (start) this.named.set(name, start);
    return start !== undefined;
  }

  release(name: string): void {
    this.named.delete(name);
  }

  /** The latest known start from which the log has every commit after the position. */
  startFor(position: number, exact?: LogStart): LogStart | undefined {
    let best: LogStart | undefined;
    for (const start of [this.oldest, ...this.checkpoints, ...this.named.values(), exact ?? this.oldest]) {
      if (start.position <= position && start.nextChunk >= (best ?? this.oldest).nextChunk) best = start;
    }
    return best;
  }

  /** As a checkpoint begins: lets go of what no slot holds, and gives the slots for its manifest. */
  trim(version: Version, replicasAfter: number, mostBytes: number): Map<string, LogStart> {
    const { checkpoints, named, loggedBytes } = this;
    const previous = checkpoints[checkpoints.length - 1];
    checkpoints.push(this.startAfter(version));
    // The newest stretch is kept whatever its size, or one large commit would have every replica rebuilt.
    const isTooMuch = (start: LogStart, limitBytes: number): boolean =>
      start.nextChunk < previous.nextChunk && loggedBytes - start.loggedBytes > limitBytes;
    while (
      checkpoints.length > LIMITS.keptCheckpoints ||
      isTooMuch(checkpoints[0], mostBytes) ||
      (checkpoints.length > 1 && checkpoints[1].position <= replicasAfter)
    )
      checkpoints.shift();
    for (const [name, start] of named) {
      if (isTooMuch(start, Math.min(mostBytes, LIMITS.heldLogBytes))) named.delete(name);
    }
    this.oldest = this.findOldest();
    const slots: [string, LogStart][] = [[REPLICAS, checkpoints[0]], ...named];
    return new Map(slots.map(([name, start]) => [name, { ...start, loggedBytes: start.loggedBytes - loggedBytes }]));
  }

  private findOldest(): LogStart {
    let oldest = this.checkpoints[0];
    for (const start of this.named.values()) if (start.nextChunk < oldest.nextChunk) oldest = start;
    return oldest;
  }
}
