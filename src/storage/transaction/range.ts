import { ByteWriter, copyOf, type Span, spanOf } from '../../base/bytes.ts';

/** The keys with `low <= key < high`; an absent bound is open. */
export interface Bounds {
  readonly low: Span | undefined;
  readonly high: Span | undefined;
}

/** The least key above this one. */
export function successor(key: Span): Span {
  const next = new ByteWriter(key.end - key.start + 1);
  next.span(key);
  next.uint8(0);
  return next;
}

/** A range of keys, and how far through it a scan has come. */
export class ScanRange implements Bounds {
  readonly low: Span | undefined;
  readonly high: Span | undefined;
  /** The last key passed, once the scan has begun. */
  readonly lastKey = new ByteWriter(32);
  state: 'unread' | 'begun' | 'finished' = 'unread';

  constructor(
    low: Span | undefined,
    high: Span | undefined,
    readonly reverse: boolean,
  ) {
    this.low = low && spanOf(copyOf(low));
    this.high = high && spanOf(copyOf(high));
  }

  pass(key: Span): void {
    this.lastKey.reset().span(key);
    this.state = 'begun';
  }

  remaining(): Bounds {
    if (this.state === 'unread') return this;
    return this.reverse
      ? { low: this.low, high: spanOf(copyOf(this.lastKey)) }
      : { low: successor(this.lastKey), high: this.high };
  }

  covered(): Bounds | undefined {
    if (this.state !== 'begun') return this.state === 'finished' ? this : undefined;
    return this.reverse ? { low: this.lastKey, high: this.high } : { low: this.low, high: successor(this.lastKey) };
  }
}
