import { crc32, deflateRawSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BadBackup, type Block, decodeBackup, encodeBackup, Intake } from '../../src/cli/backup/format.ts';

const SEEDED = { seed: 8, numRuns: 300 };

const database = (name: string): Block => ({
  kind: 'database',
  description: {
    name,
    owner: 'app',
    grantees: [],
    options: { cpu_rate: 5 },
    users: [
      {
        id: 'b3c0624a-122c-46ea-9d65-67b56df00001',
        name: 'app',
        isAdministrator: false,
        canLogIn: true,
        verifier: null,
      },
    ],
  },
});
const records = (text: string): Block => ({ kind: 'records', records: Buffer.from(text) });
const BLOCKS = [database('a'), records('first'), records('second'), database('b'), records('third')];

async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

function decode(bytes: Buffer, chunkBytes = 64): Promise<Block[]> {
  async function* chunks() {
    for (let at = 0; at < bytes.length; at += chunkBytes) yield bytes.subarray(at, at + chunkBytes);
  }
  return collect(decodeBackup(new Intake(chunks())));
}

const parts = await collect(encodeBackup(BLOCKS));
const file = Buffer.concat(parts);

/** With right checksums, so that the reader looks inside. */
function forged(blocks: [kind: string, body: Buffer][]): Buffer {
  let checksum = crc32(parts[0]);
  const encoded = [...blocks, ['E', Buffer.alloc(0)] as const].map(([kind, body]) => {
    const bytes = Buffer.concat([Buffer.from(`${kind}....`, 'latin1'), body, Buffer.alloc(4)]);
    bytes.writeUInt32BE(body.length, 1);
    checksum = crc32(bytes.subarray(0, -4), checksum);
    bytes.writeUInt32BE(checksum, bytes.length - 4);
    return bytes;
  });
  return Buffer.concat([parts[0], ...encoded]);
}

test.each([1, 7, 100_000])('blocks come back as written, read %i bytes at a time', async (chunkBytes) => {
  expect(await decode(file, chunkBytes)).toEqual(BLOCKS);
});

test('every cut, every changed byte and anything added is refused', async () => {
  for (let at = 0; at < file.length; at++) {
    await expect(decode(file.subarray(0, at))).rejects.toThrow(BadBackup);
    const changed = Buffer.from(file);
    changed[at] ^= 1 << (at % 8);
    await expect(decode(changed)).rejects.toThrow(BadBackup);
  }
  await expect(decode(Buffer.concat([file, file]))).rejects.toThrow('something follows its end');
});

test('whole blocks cannot be lost, repeated or moved', async () => {
  const order = fc.array(fc.integer({ min: 1, max: parts.length - 2 }), { maxLength: 7 });
  const property = fc.asyncProperty(order, async (picked) => {
    const bytes = Buffer.concat([parts[0], ...picked.map((at) => parts[at]), parts[parts.length - 1]]);
    fc.pre(!bytes.equals(file));
    await expect(decode(bytes)).rejects.toThrow(BadBackup);
  });
  await fc.assert(property, SEEDED);
});

test('nonsense under right checksums is refused, or has the shape that restoring relies on', async () => {
  const { description } = database('a') as Block & { kind: 'database' };
  const altered = fc
    .tuple(fc.constantFrom(...Object.keys(description)), fc.oneof(fc.jsonValue(), fc.array(fc.jsonValue())))
    .map(([key, value]) => ({ ...description, [key]: value }));
  const body = fc.oneof(
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    fc.oneof(fc.jsonValue(), altered, altered).map((value) => deflateRawSync(JSON.stringify(value))),
  );
  const blocks = fc.array(fc.tuple(fc.constantFrom('D', 'D', 'D', 'R', 'x'), body), { minLength: 1, maxLength: 2 });
  let accepted = 0;
  const property = fc.asyncProperty(blocks, async (written) => {
    const outcome = await decode(forged(written)).catch((error) => error);
    if (outcome instanceof BadBackup) return;
    accepted++;
    const [text, list] = [expect.any(String), expect.any(Array)];
    expect(outcome[0].description).toMatchObject({ name: text, owner: text, grantees: list, users: list });
  });
  await fc.assert(property, SEEDED);
  expect(accepted).toBeGreaterThan(0);
});

test('a block that would unpack to too much is refused, and so is a newer format', async () => {
  const described = deflateRawSync(JSON.stringify((BLOCKS[0] as Block & { kind: 'database' }).description));
  const bomb = deflateRawSync(Buffer.alloc(37 * 2 ** 20), { level: 1 });
  const bytes = forged([
    ['D', described],
    ['R', bomb],
  ]);
  await expect(decode(bytes, 100_000)).rejects.toThrow('malformed');
  await expect(decode(Buffer.from('STINTBAK\0\0\0\x03'))).rejects.toThrow('format 3');
});
