// A hash table of fixed-size records in slabs, keyed by two 32-bit words.
// 1. A record is named by its number, which is never 0 and does not change while it is in the table.
// 2. It grows by linear hashing, splitting one bucket for each new record, so no insertion rehashes the table.

const KEY_HIGH = 0;
const KEY_LOW = 1;
const NEXT = 2;
/** There are as many buckets as records, so each record's storage also has room for one bucket. */
const BUCKET = 3;
/** A user's fields run from here to the end of the record. */
export const FIRST_FIELD = 4;
const RECORD_WORDS = 9;
export const RECORD_BYTES = RECORD_WORDS * 4;

const SLAB_BITS = 9;
const SLAB_RECORDS = 1 << SLAB_BITS;

export class RecordTable {
  private readonly slabs: Int32Array[] = [];
  private buckets = 1;
  private firstFree = 0;
  private size = 0;

  get(record: number, field: number): number {
    return this.slabs[record >> SLAB_BITS][(record & (SLAB_RECORDS - 1)) * RECORD_WORDS + field];
  }

  set(record: number, field: number, value: number): void {
    this.slabs[record >> SLAB_BITS][(record & (SLAB_RECORDS - 1)) * RECORD_WORDS + field] = value;
  }

  keyHigh(record: number): number {
    return this.get(record, KEY_HIGH);
  }

  keyLow(record: number): number {
    return this.get(record, KEY_LOW);
  }

  /** The record with this key, or 0. */
  find(high: number, low: number): number {
    if (this.size === 0) return 0;
    let record = this.get(this.bucketOf(high, low), BUCKET);
    while (record !== 0 && (this.keyHigh(record) !== high || this.keyLow(record) !== low)) {
      record = this.get(record, NEXT);
    }
    return record;
  }

  /** Adds a record whose fields are 0. */
  insert(high: number, low: number): number {
    let record = this.firstFree;
    if (record === 0) record = this.grow();
    else this.firstFree = this.get(record, NEXT);
    this.set(record, KEY_HIGH, high);
    this.set(record, KEY_LOW, low);
    for (let field = FIRST_FIELD; field < RECORD_WORDS; field++) this.set(record, field, 0);
    this.link(record);
    this.size++;
    return record;
  }

  remove(record: number): void {
    let before = this.bucketOf(this.keyHigh(record), this.keyLow(record));
    let field = BUCKET;
    for (; this.get(before, field) !== record; field = NEXT) before = this.get(before, field);
    this.set(before, field, this.get(record, NEXT));
    this.set(record, NEXT, this.firstFree);
    this.firstFree = record;
    if (--this.size > 0 || this.slabs.length === 1) return;
    this.slabs.length = 0;
    this.buckets = 1;
    this.firstFree = 0;
  }

  private bucketOf(high: number, low: number): number {
    const mixed = Math.imul(high ^ Math.imul(low, 0x2c1b3c6d), 0x297a2d39);
    const mask = -1 >>> Math.clz32(this.buckets);
    const bucket = (mixed ^ (mixed >>> 15)) & mask;
    return bucket < this.buckets ? bucket : bucket & (mask >> 1);
  }

  private link(record: number): void {
    const bucket = this.bucketOf(this.keyHigh(record), this.keyLow(record));
    this.set(record, NEXT, this.get(bucket, BUCKET));
    this.set(bucket, BUCKET, record);
  }

  private grow(): number {
    const added = this.buckets++;
    if (added >> SLAB_BITS === this.slabs.length) this.slabs.push(new Int32Array(SLAB_RECORDS * RECORD_WORDS));
    const split = added - (1 << (31 - Math.clz32(added)));
    let record = this.get(split, BUCKET);
    this.set(split, BUCKET, 0);
    while (record !== 0) {
      const next = this.get(record, NEXT);
      this.link(record);
      record = next;
    }
    return added;
  }
}
