// The room that one executor's temporary files take on the node's disk.
// 1. A database holds at most `SHARE_OF_FREE` times what is free above the reserve. So as the disk fills, the largest
//    holder is refused first, and none takes the reserve.
// 2. Stored data comes first: when a store lacks room, the node's largest holders lose their files until it has some.

import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { BroadcastChannel } from 'node:worker_threads';
import { SqlError, SqlState } from '../../base/errors.ts';
import { formatBytes } from '../../governor/quantity.ts';
import { SPARE_BYTES } from '../../storage/disk/disk.ts';
import { FreeSpace } from '../../storage/disk/free-space.ts';
import type { TempSpace } from './space.ts';

const SHARE_OF_FREE = 4;
/** An executor that has not answered by then is stuck or dead. */
const PATIENCE_MS = 5000;

/** One executor asks another for room, and hears when that one has done what it can. */
type Message = { readonly executor: number } & ({ kind: 'make room'; bytes: number } | { kind: 'done' });

/** Shared by a node's executors: for each, the bytes of its largest holder. */
export function createTempBoard(executors: number): Float64Array {
  return new Float64Array(new SharedArrayBuffer(executors * Float64Array.BYTES_PER_ELEMENT));
}

export class TempPool {
  readonly directory: string;
  private readonly free: FreeSpace;
  private readonly holders = new Set<TempSpace>();
  /** Reserved, and not yet seen by the file system. */
  unwrittenBytes = 0;
  private readonly channel: BroadcastChannel;
  /** Emits the number of each executor that says it is done. */
  private readonly answers = new EventEmitter().setMaxListeners(0);
  private revoking: Promise<void> | undefined = undefined;

  constructor(
    dataDirectory: string,
    private readonly board: Float64Array,
    private readonly executor: number,
  ) {
    this.directory = join(dataDirectory, 'spill');
    this.free = new FreeSpace(dataDirectory);
    board[executor] = 0;
    this.channel = new BroadcastChannel(this.directory).unref();
    this.channel.onmessage = (event) => void this.receive((event as { data: Message }).data);
  }

  /** Throws unless a database may write `addedBytes`, and so come to hold `heldBytes`. */
  checkRoom(heldBytes: number, addedBytes: number): void {
    if (this.free.has(SPARE_BYTES.growth + this.unwrittenBytes + addedBytes + heldBytes / SHARE_OF_FREE)) return;
    throw diskIsLow(`has no room for this database to hold ${formatBytes(heldBytes)} of temporary files`);
  }

  /** After what a database holds has changed. */
  note(space: TempSpace): void {
    if (space.usedBytes > 0) this.holders.add(space);
    else this.holders.delete(space);
    this.board[this.executor] = this.largest()?.usedBytes ?? 0;
  }

  /** Returns once the disk has this many bytes free, or no temporary file is left to take away. */
  async makeRoom(bytes: number): Promise<void> {
    const { board } = this;
    while (!this.free.has(bytes) && Math.max(...board) > 0) {
      const executor = board.indexOf(Math.max(...board));
      if (executor === this.executor) await this.revokeLargest(bytes);
      else if (executor >= 0 && !(await this.ask(executor, bytes))) return;
    }
  }

  private largest(): TempSpace | undefined {
    let largest: TempSpace | undefined;
    for (const holder of this.holders) if (holder.usedBytes > (largest?.usedBytes ?? 0)) largest = holder;
    return largest;
  }

  /** Whoever asks while files are closing waits for those, or several would go where one is enough. */
  private async revokeLargest(bytes: number): Promise<void> {
    if (!this.revoking && !this.free.has(bytes)) {
      const error = diskIsLow("needed the room of this database's temporary files, which were the largest");
      this.revoking = this.largest()
        ?.revoke(error)
        .finally(() => {
          this.revoking = undefined;
        });
    }
    await this.revoking;
  }

  private ask(executor: number, bytes: number): Promise<boolean> {
    this.channel.postMessage({ kind: 'make room', executor, bytes } satisfies Message);
    return once(this.answers, String(executor), { signal: AbortSignal.timeout(PATIENCE_MS) }).then(
      () => true,
      () => false,
    );
  }

  private async receive(message: Message): Promise<void> {
    const { executor } = message;
    if (message.kind === 'done') this.answers.emit(String(executor));
    else if (executor === this.executor) {
      // The asker looks at the disk again, and so meets any failure itself.
      await this.revokeLargest(message.bytes).catch(() => undefined);
      this.channel.postMessage({ kind: 'done', executor } satisfies Message);
    }
  }
}

function diskIsLow(what: string): SqlError {
  const hint = 'Sort fewer rows, close cursors sooner, or ask an administrator to free some disk.';
  return new SqlError(SqlState.diskFull, `the node's disk is nearly full, and ${what}`, { reason: 'temp_quota', hint });
}
