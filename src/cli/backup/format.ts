// A backup file: a signature, a version, and then blocks.
// A block is its kind (1 byte), the length of its body (4), the body deflated, and a checksum (4).
// 1. Each checksum is the CRC-32 of all the file before it, bar the checksums. So no block can be lost or moved unseen.
// 2. The last block is an `end`, and nothing follows it.
// 3. The reader gives out a block only once its checksum has matched, and holds one at a time.

import { crc32, deflateRawSync, inflateRawSync } from 'node:zlib';
import { LIMITS } from '../../base/limits.ts';
import type { Description } from '../../catalog/description.ts';
import { OLD_VERSION, oldDescriptionReader } from './migrate-backup-1.ts';

/** A database that the file lacks. Whatever blocks of it came before do not count. */
export interface Omission {
  readonly name: string;
  /** Null if it was dropped while it was being read. */
  readonly failure: string | null;
}

/** `records` belong to the `database` before them. */
export type Block =
  | { readonly kind: 'database'; readonly description: Description }
  | { readonly kind: 'records'; readonly records: Buffer }
  | { readonly kind: 'omission'; readonly omission: Omission };

const SIGNATURE = Buffer.from('STINTBAK');
/** Records hold rows as a store does, so a change to the row or key format needs a new version here too. */
const VERSION = 2;
const Kind = { database: 0x44, records: 0x52, omission: 0x4f, end: 0x45 } as const;
const HEAD_BYTES = 5;
/** Deflate adds far less than this to what it cannot shrink. */
const MOST_STORED_BYTES = LIMITS.backupBlockBytes * 1.01;

function uint32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

export async function* encodeBackup(blocks: AsyncIterable<Block> | Iterable<Block>): AsyncIterable<Buffer> {
  const start = Buffer.concat([SIGNATURE, uint32(VERSION)]);
  let checksum = crc32(start);
  const encode = (kind: number, plain: Buffer): Buffer => {
    const body = deflateRawSync(plain, { level: 1 });
    const head = Buffer.concat([Buffer.of(kind), uint32(body.length)]);
    checksum = crc32(body, crc32(head, checksum));
    return Buffer.concat([head, body, uint32(checksum)]);
  };
  yield start;
  for await (const block of blocks) {
    if (block.kind === 'records') yield encode(Kind.records, block.records);
    else
      yield encode(
        Kind[block.kind],
        Buffer.from(JSON.stringify('omission' in block ? block.omission : block.description)),
      );
  }
  yield encode(Kind.end, Buffer.alloc(0));
}

/** Takes exact numbers of bytes from a stream. */
export class Intake {
  position = 0;
  private rest: Buffer = Buffer.alloc(0);

  constructor(private readonly chunks: AsyncIterator<Buffer>) {}

  /** Fewer at the end of the stream. */
  async take(count: number): Promise<Buffer> {
    const parts = [this.rest];
    for (let held = this.rest.length; held < count; ) {
      const { done, value } = await this.chunks.next();
      if (done) break;
      parts.push(value);
      held += value.length;
    }
    const all = parts.length === 1 ? this.rest : Buffer.concat(parts);
    this.rest = all.subarray(count);
    this.position += all.length - this.rest.length;
    return all.subarray(0, count);
  }
}

export class BadBackup extends Error {}

function damaged(position: number, why: string): BadBackup {
  return new BadBackup(`the backup is damaged at byte ${position}: ${why}`);
}

async function readStart(intake: Intake): Promise<{ version: number; checksum: number }> {
  const start = await intake.take(SIGNATURE.length + 4);
  if (start.length < SIGNATURE.length + 4 || !start.subarray(0, SIGNATURE.length).equals(SIGNATURE)) {
    throw new BadBackup('the file is not from `stint backup`. Unpack a compressed one; run SQL with `stint sql -f`.');
  }
  const version = start.readUInt32BE(SIGNATURE.length);
  if (version !== VERSION && version !== OLD_VERSION)
    throw new BadBackup(`the backup is in format ${version}, and this Stint reads ${VERSION}`);
  return { version, checksum: crc32(start) };
}

export async function* decodeBackup(intake: Intake): AsyncIterable<Block> {
  let { version, checksum } = await readStart(intake);
  const migrate = version === OLD_VERSION ? oldDescriptionReader() : undefined;
  const take = async (count: number): Promise<Buffer> => {
    const bytes = await intake.take(count);
    if (bytes.length === count) return bytes;
    throw new BadBackup(`the backup is cut short or damaged: it stops within a block, after ${intake.position} bytes`);
  };
  const names = new Set<string>();
  for (;;) {
    const { position } = intake;
    const head = await take(HEAD_BYTES);
    if (head.readUInt32BE(1) > MOST_STORED_BYTES) throw damaged(position, 'the block is too long');
    const body = await take(head.readUInt32BE(1));
    checksum = crc32(body, crc32(head, checksum));
    if ((await take(4)).readUInt32BE() !== checksum) throw damaged(position, "the block's checksum is wrong");
    if (head[0] === Kind.end) break;
    const block = blockOf(head[0], body, migrate);
    if (!block) throw damaged(position, 'the block is malformed');
    if (block.kind === 'database' ? names.has(block.description.name) : block.kind === 'records' && names.size === 0) {
      throw damaged(position, 'the block is out of place');
    }
    if (block.kind === 'database') names.add(block.description.name);
    yield block;
  }
  if ((await intake.take(1)).length > 0) throw damaged(intake.position - 1, 'something follows its end');
}

/** A right checksum shows only that the bytes are as their writer meant them. */
function blockOf(kind: number, body: Buffer, migrate?: (old: Description) => Description): Block | undefined {
  try {
    const plain = inflateRawSync(body, { maxOutputLength: LIMITS.backupBlockBytes });
    if (kind === Kind.records) return { kind: 'records', records: plain };
    if (kind === Kind.omission) {
      const { name, failure } = JSON.parse(plain.toString());
      const isSound = typeof name === 'string' && (failure === null || typeof failure === 'string');
      return isSound ? { kind: 'omission', omission: { name, failure } } : undefined;
    }
    const written: Description = JSON.parse(plain.toString());
    const description = migrate?.(written) ?? written;
    return kind === Kind.database && isWellFormed(description) ? { kind: 'database', description } : undefined;
  } catch {
    return undefined;
  }
}

/** False, or throws, for any other shape. */
function isWellFormed({ name, owner, grantees, entrants = [], options, users }: Description): boolean {
  const texts = [
    name,
    owner,
    ...grantees.values(),
    ...entrants.values(),
    ...users.flatMap((user) => [user.id, user.name, user.verifier ?? '']),
  ];
  return (
    texts.every((text) => typeof text === 'string' && !text.includes('\0')) &&
    users.every((user) => typeof user.isAdministrator === 'boolean' && typeof user.canLogIn === 'boolean') &&
    Object.values(options).every((value) => typeof value === 'string' || typeof value === 'number')
  );
}
