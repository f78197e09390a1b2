// Rows by key, for a hash join.
// 1. Rows lie in the arena of the keys, so that a key's first row is usually in the same cache line.
// 2. A key's tag is the address of its last row. A row's tag is that of the next, and the last row's that of the first.
// 3. A row's record is a byte that says whether it has been marked, then the stored row.

import { ByteWriter, type Span } from '../../base/bytes.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { spend } from '../../base/task.ts';
import type { Row } from '../../sql/types/type.ts';
import type { RowCodec } from '../rows/row-codec.ts';
import { type Address, type Arena, NOWHERE } from './arena.ts';
import { unitsOfBytes } from './batch.ts';
import { KeyTable } from './key-table.ts';

const scratch = new ByteWriter();

export class RowTable {
  private readonly keys: KeyTable;
  private readonly arena: Arena;

  constructor(
    private readonly codec: RowCodec,
    memory: MemoryBudget,
  ) {
    this.keys = new KeyTable(memory);
    this.arena = this.keys.arena;
  }

  get hasKeys(): boolean {
    return this.keys.size > 0;
  }

  /** A row without a key is stored, but never found. */
  add(key: Span | undefined, row: Row): Address {
    const { arena, keys } = this;
    scratch.reset().uint8(0);
    this.codec.encode(row, scratch);
    spend(unitsOfBytes(scratch.end));
    if (!key) return arena.add(scratch, NOWHERE);
    const keysBefore = keys.size;
    const entry = keys.intern(key);
    const address = arena.add(scratch, NOWHERE);
    const previous = keys.size > keysBefore ? address : arena.tag(entry);
    arena.setTag(address, arena.tag(previous));
    arena.setTag(previous, address);
    arena.setTag(entry, address);
    return address;
  }

  /** The last row with this key, or NOWHERE. `next` goes round from it through all of them, in the order added. */
  last(key: Span): Address {
    const entry = this.keys.find(key);
    return entry === NOWHERE ? NOWHERE : this.arena.tag(entry);
  }

  next(address: Address): Address {
    return this.arena.tag(address);
  }

  /** Valid until the next call. */
  stored(address: Address): Span {
    const record = this.arena.open(address);
    record.start++;
    return record;
  }

  mark(address: Address): void {
    const { bytes, start } = this.arena.open(address);
    bytes[start] = 1;
  }

  isMarked(address: Address): boolean {
    const { bytes, start } = this.arena.open(address);
    return bytes[start] === 1;
  }
}
