// A hash table of fixed-size records in slabs, keyed by two 32-bit words.
// 1. A record is named by its number, which is never 0 and does not change while it is in the table.
// 2. It grows by linear hashing, splitting one bucket for each new record, so no insertion rehashes the table.
// 3. Keys with the same low word and consecutive high words have consecutive buckets, which spares a run of them
//    the cache misses. Spreading the high word is up to the user.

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

export function placeOf(record: number): number {
  return (record & (SLAB_RECORDS - 1)) * RECORD_WORDS;
}

export class RecordTable {
  private readonly slabs: Int32Array[] = [];
  private buckets = 1;
  private firstFree = 0;
  private size = 0;
  private linked = 0;

  get(record: number, field: number): number {
    return this.slabs[record >> SLAB_BITS][placeOf(record) + field];
  }

  set(record: number, field: number, value: number): void {
    this.slabs[record >> SLAB_BITS][placeOf(record) + field] = value;
  }

  keyHigh(record: number): number {
    return this.get(record, KEY_HIGH);
  }

  keyLow(record: number): number {
    return this.get(record, KEY_LOW);
  }

  /** With `placeOf`, for reaching several fields of a record at the cost of one. */
  slabOf(record: number): Int32Array {
    return this.slabs[record >> SLAB_BITS];
  }

  /** The linked record with this key, or 0. */
  find(high: number, low: number): number {
    if (this.linked === 0) return 0;
    let record = this.get(this.bucketOf(high, low), BUCKET);
    while (record !== 0) {
      const slab = this.slabOf(record);
      const at = placeOf(record);
      if (slab[at + KEY_HIGH] === high && slab[at + KEY_LOW] === low) break;
      record = slab[at + NEXT];
    }
    return record;
  }

  /** Adds a record whose fields are 0. It is not found until it is linked. */
  add(high: number, low: number): number {
    const isReused = this.firstFree !== 0;
    const record = isReused ? this.firstFree : this.grow();
    const slab = this.slabOf(record);
    const at = placeOf(record);
    if (isReused) {
      this.firstFree = slab[at + NEXT];
      for (let field = FIRST_FIELD; field < RECORD_WORDS; field++) slab[at + field] = 0;
    }
    slab[at + KEY_HIGH] = high;
    slab[at + KEY_LOW] = low;
    this.size++;
    return record;
  }

  link(record: number): void {
    this.linked++;
    this.enterBucket(record);
  }

  unlink(record: number): void {
    let before = this.bucketOf(this.keyHigh(record), this.keyLow(record));
    let field = BUCKET;
    for (; this.get(before, field) !== record; field = NEXT) before = this.get(before, field);
    this.set(before, field, this.get(record, NEXT));
    this.linked--;
  }

  /** For a record that is not linked. */
  free(record: number): void {
    this.set(record, NEXT, this.firstFree);
    this.firstFree = record;
    if (--this.size > 0 || this.slabs.length === 1) return;
    this.slabs.length = 0;
    this.buckets = 1;
    this.firstFree = 0;
  }

  private bucketOf(high: number, low: number): number {
    const mixed = Math.imul(low, 0x2c1b3c6d);
    const mask = -1 >>> Math.clz32(this.buckets);
    const bucket = (high + (mixed ^ (mixed >>> 15))) & mask;
    return bucket < this.buckets ? bucket : bucket & (mask >> 1);
  }

  /** Puts the record first in its bucket, and gives the one that it had after it. */
  private enterBucket(record: number): number {
    const slab = this.slabOf(record);
    const at = placeOf(record);
    const next = slab[at + NEXT];
    const bucket = this.bucketOf(slab[at + KEY_HIGH], slab[at + KEY_LOW]);
    const bucketSlab = this.slabOf(bucket);
    const bucketAt = placeOf(bucket) + BUCKET;
    slab[at + NEXT] = bucketSlab[bucketAt];
    bucketSlab[bucketAt] = record;
    return next;
  }

  private grow(): number {
    const added = this.buckets++;
    if (added >> SLAB_BITS === this.slabs.length) this.slabs.push(new Int32Array(SLAB_RECORDS * RECORD_WORDS));
    if (this.linked === 0) return added;
    const split = added - (1 << (31 - Math.clz32(added)));
    let record = this.get(split, BUCKET);
    this.set(split, BUCKET, 0);
    while (record !== 0) record = this.enterBucket(record);
    return added;
  }
}
