import { ByteWriter, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { invariant } from '../../base/errors.ts';
import type { Cursor, Reader, Tree } from '../../storage/contract.ts';

const scratch = new ByteWriter();

/** The rows that an index's entries stand for. Like a cursor, it carries on after a PageMiss. */
export class IndexedRows {
  value: Span = scratch;
  /** The key of the row that was being fetched at the last miss. */
  private missedKey: Span | undefined = undefined;

  constructor(
    private readonly entries: Cursor,
    private readonly reader: Reader,
    private readonly table: Tree,
  ) {}

  next(): ReturnType<Cursor['next']> {
    if (this.missedKey) return this.fetch(this.missedKey);
    const step = this.entries.next();
    if (step !== 'entry') return step;
    scratch.reset().span(this.entries.value);
    try {
      return this.fetch(scratch);
    } catch (error) {
      this.missedKey = spanOf(copyOf(scratch));
      throw error;
    }
  }

  private fetch(key: Span): 'entry' {
    const stored = this.reader.get(this.table, key);
    invariant(stored, 'every index entry has its row');
    this.value = stored;
    this.missedKey = undefined;
    return 'entry';
  }
}
