import { ByteWriter, copyOf, type Span, spanOf } from '../../base/bytes.ts';
import { invariant } from '../../base/errors.ts';
import type { Cursor, Tree, View } from '../../storage/contract.ts';
import { PageMiss } from '../../storage/pages/miss.ts';
import { PAGES_PER_READ } from '../../storage/pages/pager.ts';

const scratch = new ByteWriter();

/** The rows that an index's entries stand for. Like a cursor, it carries on after a PageMiss. */
export class IndexedRows {
  value: Span = scratch;
  /** The key of the row that was being fetched at the last miss. */
  private missedKey: Span | undefined = undefined;
  /** It doubles with each miss, so a scan that stops early has wasted no more than it has read. */
  private aheadRows = 0;

  constructor(
    private readonly entries: Cursor,
    private readonly view: View,
    private readonly table: Tree,
  ) {}

  next(): ReturnType<Cursor['next']> {
    if (!this.missedKey) {
      const step = this.entries.next();
      if (step !== 'entry') return step;
      scratch.reset().span(this.entries.value);
    }
    try {
      const stored = this.view.get(this.table, this.missedKey ?? scratch);
      invariant(stored, 'every index entry has its row');
      this.value = stored;
    } catch (error) {
      if (error instanceof PageMiss) this.noteMiss(error);
      throw error;
    }
    this.missedKey = undefined;
    return 'entry';
  }

  private noteMiss(miss: PageMiss): void {
    this.missedKey ??= spanOf(copyOf(scratch));
    const ahead = this.view.readAhead?.(this.table, this.entries.upcoming?.(this.aheadRows) ?? []);
    if (ahead) miss.expect(ahead);
    this.aheadRows = Math.min(PAGES_PER_READ, 2 * this.aheadRows + 1);
  }
}
