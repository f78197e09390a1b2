// The file for the pages of one session's temporary tables, which is opened only if the cache writes some out.
// 1. It counts against `temp_quota` as the tables' pages, or as the file if that is larger.
// 2. A page takes the lowest free slot, and free slots at the end are cut off, so the file shrinks with the tables.

import type { FileHandle } from 'node:fs/promises';
import type { SqlError } from '../../base/errors.ts';
import { awaited, sliceOver, type Task } from '../../base/task.ts';
import { PAGE_BYTES } from '../../storage/contract.ts';
import type { Change, Unverified } from '../../storage/disk/disk.ts';
import { CHECKSUM_BYTES, pageKey } from '../../storage/disk/entries.ts';
import type { PageSpill } from '../../storage/store/temporary.ts';
import { fileError, openNameless } from './file.ts';
import type { TempHolder, TempSpace } from './space.ts';

const SLOT_BYTES = PAGE_BYTES + CHECKSUM_BYTES;

export class PageFile implements PageSpill, TempHolder {
  private handle: Promise<FileHandle> | undefined = undefined;
  /** By the page's key. */
  private readonly slots = new Map<string, number>();
  /** The length of what each slot holds, or 0 if it is free. */
  private readonly lengths: number[] = [];
  /** No slot before this one is free. */
  private firstFree = 0;
  private heldPages = 0;
  private chargedBytes = 0;
  private closed: Promise<void> | undefined = undefined;
  private revokedWith: SqlError | undefined = undefined;

  /** `lost` is told if the node takes the file away. */
  constructor(
    private readonly space: TempSpace,
    private readonly lost: (error: SqlError) => void,
  ) {
    space.holders.add(this);
  }

  /** Throws unless the tables may grow to this many pages, which are then counted until the next `hold`. */
  reserve(pages: number): void {
    if (this.revokedWith) throw this.revokedWith;
    const addedBytes = pages * PAGE_BYTES - this.chargedBytes;
    if (addedBytes > 0) this.space.check(addedBytes);
    this.hold(Math.max(this.heldPages, pages));
  }

  hold(pages: number): void {
    this.heldPages = pages;
    const bytes = this.closed ? 0 : Math.max(pages, this.lengths.length) * PAGE_BYTES;
    if (bytes !== this.chargedBytes) this.space.charge(bytes - this.chargedBytes);
    this.chargedBytes = bytes;
  }

  /** The room was checked when the pages were reserved. */
  requireRoom(): void {
    if (this.revokedWith) throw this.revokedWith;
  }

  async write(changes: Change[]): Promise<void> {
    const pages = changes.flatMap((change) => (change.type === 'put' ? change : []));
    const placed = pages.map(({ key, value }) => ({ slot: this.place(key, value.length), value }));
    this.hold(this.heldPages);
    this.space.io.chargeWrite(pages.reduce((bytes, { value }) => bytes + value.length, 0));
    await this.use(async (file) => {
      for (const { slot, value } of placed) {
        const { bytesWritten } = await file.write(value, 0, value.length, slot * SLOT_BYTES);
        if (bytesWritten < value.length) throw { code: 'ENOSPC' };
      }
    });
  }

  readMany(keys: Buffer[]): Promise<Unverified[]> {
    return this.use(async (file) => {
      const values: Unverified[] = [];
      for (const key of keys) {
        const slot = this.slots.get(key.toString('latin1'));
        const value = slot === undefined ? undefined : Buffer.alloc(this.lengths[slot]);
        if (value) await file.read(value, 0, value.length, (slot as number) * SLOT_BYTES);
        values.push(value);
      }
      return values;
    });
  }

  *forget(pageIds: readonly number[]): Task {
    const { lengths, slots } = this;
    for (const id of pageIds) {
      const key = pageKey(id).toString('latin1');
      const slot = slots.get(key);
      if (slot === undefined) continue;
      slots.delete(key);
      lengths[slot] = 0;
      this.firstFree = Math.min(this.firstFree, slot);
    }
    if (lengths.at(-1) !== 0) return;
    while (lengths.at(-1) === 0) {
      lengths.pop();
      if (sliceOver()) yield;
    }
    yield* awaited(
      this.use((file) => file.truncate(lengths.length * SLOT_BYTES)),
      'io',
    );
    this.hold(this.heldPages);
  }

  close(): void {
    this.closed ??= this.closeHandle();
    this.space.holders.delete(this);
    this.hold(0);
  }

  async revoke(error: SqlError): Promise<void> {
    if (this.chargedBytes === 0) return;
    this.revokedWith = error;
    this.close();
    this.lost(error);
    await this.closed;
  }

  private place(key: Buffer, length: number): number {
    const name = key.toString('latin1');
    let slot = this.slots.get(name);
    if (slot === undefined) {
      const free = this.lengths.indexOf(0, this.firstFree);
      slot = free < 0 ? this.lengths.length : free;
      this.firstFree = slot + 1;
      this.slots.set(name, slot);
    }
    this.lengths[slot] = length;
    return slot;
  }

  private async use<Result>(operation: (file: FileHandle) => Promise<Result>): Promise<Result> {
    try {
      if (this.closed) throw { code: 'EBADF' };
      this.handle ??= openNameless(this.space.pool.directory, 'wx+').catch((error: unknown) => {
        this.handle = undefined;
        throw error;
      });
      return await operation(await this.handle);
    } catch (error) {
      throw this.revokedWith ?? fileError(error as NodeJS.ErrnoException);
    }
  }

  /** A failure to close loses nothing. */
  private async closeHandle(): Promise<void> {
    await this.handle?.then((file) => this.space.closing(() => file.close())).catch(() => undefined);
  }
}
