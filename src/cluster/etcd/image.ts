// An image is all of Stint's keys as etcd had them at one revision.
import { decode, type EtcdClient, EtcdError, encode, type KeyValue, type RangeAnswer, Refusal } from './client.ts';

const PREFIX = '/stint/';
export const RANGE = { key: encode(PREFIX), range_end: encode('/stint0') };
const PAGE_KEYS = 1000;
const SMALL_PAGE_BYTES = 1 << 20;

export interface Item {
  /** `<table>/<id>`, without Stint's prefix. */
  readonly name: string;
  /** Absent if the key has been deleted. */
  readonly value?: string;
  /** The revisions at which the key was made and last written. */
  readonly created: number;
  readonly version: number;
}

export interface Image {
  revision: number;
  readonly items: Map<string, Item>;
}

export function emptyImage(): Image {
  return { revision: 0, items: new Map() };
}

export function keyNamed(name: string): string {
  return encode(PREFIX + name);
}

export function itemOf({ key, value, create_revision = '0', mod_revision }: KeyValue): Item {
  const name = decode(key).slice(PREFIX.length);
  return { name, value: value && decode(value), created: Number(create_revision), version: Number(mod_revision) };
}

export function deletionOf({ name }: Item): Item {
  return { name, created: 0, version: 0 };
}

export function itemsIn({ items }: Image, ...tables: string[]): Item[] {
  return [...items.values()].filter(({ name }) => tables.some((table) => name.startsWith(`${table}/`)));
}

export function update(image: Image, written: Iterable<Item>, revision: number): void {
  for (const item of written) {
    if (item.value === undefined) image.items.delete(item.name);
    else image.items.set(item.name, item);
  }
  image.revision = revision;
}

export function isSame(one: Item | undefined, other: Item | undefined): boolean {
  return one?.version === other?.version && one?.value === other?.value;
}

/** What turns one image into the other. */
export function differences(from: Image, to: Image): Item[] {
  const gone = [...from.items.values()].filter(({ name }) => !to.items.has(name));
  const written = [...to.items.values()].filter((item) => !isSame(item, from.items.get(item.name)));
  return [...gone.map(deletionOf), ...written];
}

/** Whether one etcd can have held both, in this order. A restored etcd uses its revisions again, so they do not tell. */
export function follows(later: Image, earlier: Image): boolean {
  const { revision, items } = earlier;
  const fits = (item: Item): boolean => {
    const old = items.get(item.name);
    return item.version <= revision ? isSame(item, old) : item.created > revision || item.created === old?.created;
  };
  return later.revision >= revision && [...later.items.values()].every(fits);
}

/** The first key after all that start as both of these do. */
function endOfCommonPrefix(first: Buffer, last: Buffer): Buffer {
  const length = last.findIndex((byte, at) => byte !== first[at]);
  const end = Buffer.from(length < 0 ? last : last.subarray(0, length));
  end[end.length - 1]++;
  return end;
}

export async function readImage(client: EtcdClient): Promise<Image> {
  const image = emptyImage();
  let limit = PAGE_KEYS;

  /** etcd 3.4's gateway refuses a reply of more than 4 MB. */
  async function readPage(from: Buffer, end: Buffer): Promise<RangeAnswer> {
    const range = { key: from.toString('base64'), range_end: end.toString('base64'), revision: image.revision };
    for (; ; limit = Math.ceil(limit / 2)) {
      try {
        const page = await client.callAny<RangeAnswer>('kv/range', { ...range, limit });
        const bytes = page.kvs?.reduce((sum, { value = '' }) => sum + value.length, 0) ?? 0;
        if (bytes < SMALL_PAGE_BYTES) limit = Math.min(2 * limit, PAGE_KEYS);
        return page;
      } catch (error) {
        if (!(error instanceof EtcdError) || error.status !== Refusal.exhausted || limit === 1) throw error;
      }
    }
  }

  /** etcd walks every key of a range whatever the limit, so the range is narrowed to keys like those just read. */
  async function readRange(start: Buffer, end: Buffer): Promise<void> {
    for (let from = start; ; ) {
      const { kvs = [], more, header } = await readPage(from, end);
      update(image, kvs.map(itemOf), image.revision || Number(header.revision));
      if (!more) return;
      const [first, last] = [kvs[0], kvs[kvs.length - 1]].map(({ key }) => Buffer.from(key, 'base64'));
      from = Buffer.concat([last, Buffer.of(0)]);
      const near = endOfCommonPrefix(first, last);
      if (near.compare(end) >= 0) continue;
      await readRange(from, near);
      from = near;
    }
  }

  await readRange(Buffer.from(RANGE.key, 'base64'), Buffer.from(RANGE.range_end, 'base64'));
  return image;
}
