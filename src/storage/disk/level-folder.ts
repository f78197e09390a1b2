// An open level database with its witness, as every store and the node's catalog use it.
// 1. One write is in flight at a time.
// 2. After a failed write level loses later ones silently, so nothing more is written until it has been reopened.

import type { DatabaseOptions, Level } from 'level';
import pLimit from 'p-limit';
import { openLevel } from './open.ts';
import { Witness } from './witness.ts';

export class LevelFolder<Key, Value> {
  mustReopen = false;
  /** May throw, to put a reopening off. Reads then go on, which they could not if the opening failed. */
  beforeReopening: (() => void) | undefined = undefined;
  private readonly writes = pLimit(1);

  private constructor(
    /** Replaced by each reopening. */
    public level: Level<Key, Value>,
    readonly witness: Witness,
    private readonly options: DatabaseOptions<Key, Value>,
  ) {}

  static async open<Key, Value>(
    directory: string,
    options: DatabaseOptions<Key, Value>,
    chargeRead?: (bytes: number) => void,
  ): Promise<LevelFolder<Key, Value>> {
    const witness = await Witness.read(directory);
    return new LevelFolder(await openLevel(directory, witness, options, chargeRead), witness, options);
  }

  get isWriting(): boolean {
    return this.writes.activeCount > 0;
  }

  write(write: () => Promise<void>): Promise<void> {
    // p-limit would start it in a microtask, so a commit would wait for the other slices of this turn.
    const started = this.isWriting ? undefined : this.attempt(write);
    return this.writes(() => started ?? this.attempt(write));
  }

  /** Waits for the writes that have been asked for so far, however they end. */
  settled(): Promise<void> {
    return this.writes(() => {});
  }

  /** Runs `read` while level is open and no write is in flight. */
  async betweenWrites<Result>(read: () => Promise<Result>): Promise<Result> {
    await this.repair();
    return this.writes(read);
  }

  /** Reopens it now, if it must be. */
  repair(): Promise<void> {
    return this.write(async () => {});
  }

  async close(): Promise<void> {
    await this.settled();
    this.mustReopen = false;
    await Promise.all([this.level.close(), this.witness.save()]);
  }

  private async attempt(write: () => Promise<void>): Promise<void> {
    try {
      if (this.mustReopen) {
        this.beforeReopening?.();
        await this.level.close();
        this.level = await openLevel(this.level.location, this.witness, this.options);
        this.mustReopen = false;
      }
      await write();
    } catch (error) {
      this.mustReopen = true;
      throw error;
    }
  }
}
