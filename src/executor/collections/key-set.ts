// The distinct keys among rows. While they are few and their first values differ early, those values' abbreviations
// tell them apart, and no key has to be encoded, hashed or copied.

import type { Span } from '../../base/bytes.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { approximateBytes } from '../../sql/types/array-size.ts';
import type { Order, Row } from '../../sql/types/type.ts';
import { KeyTable } from './key-table.ts';

const FEW_KEYS = 256;
const FEW_BYTES = 32 * 1024;

export class KeySet {
  private readonly few = new Map<number, Row>();
  private fewBytes = 0;
  private table: KeyTable | undefined = undefined;

  /** `first` is the order of a key's first value. */
  constructor(
    private readonly first: Order | undefined,
    private readonly encode: (key: Row) => Span,
    private readonly memory: MemoryBudget,
  ) {}

  /** True if the key was absent. It takes the key over. */
  add(key: Row): boolean {
    if (!this.table && this.addToFew(key)) return true;
    this.table ??= this.tableOfFew();
    return this.table.add(this.encode(key));
  }

  private addToFew(key: Row): boolean {
    const { first, few } = this;
    if (!first?.abbreviate || key[0] === null || few.size === FEW_KEYS) return false;
    const abbreviation = first.abbreviate(key[0]);
    const bytes = approximateBytes(key);
    if (this.fewBytes + bytes > FEW_BYTES || few.has(abbreviation) || !this.memory.tryReserve(2 * bytes)) return false;
    this.fewBytes += bytes;
    few.set(abbreviation, key);
    return true;
  }

  private tableOfFew(): KeyTable {
    this.memory.release(2 * this.fewBytes);
    const table = new KeyTable(this.memory);
    for (const key of this.few.values()) table.add(this.encode(key));
    this.few.clear();
    return table;
  }
}
