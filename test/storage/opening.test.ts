// Opening a level folder on a disk that fails, and with logs that are torn or damaged.
import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { LocalCatalog } from '../../src/catalog/local-catalog.ts';
import { Disk } from '../../src/storage/disk/disk.ts';
import { pageKey, sealed } from '../../src/storage/disk/entries.ts';
import { WITNESS_FILE } from '../../src/storage/disk/witness.ts';
import { TestNode } from '../support/node.ts';
import { describeWith, runProgram } from '../support/programs.ts';
import { copySteadily, temporaryDirectory } from './harness.ts';

const { EIO, EMFILE } = constants.errno;
const beside = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const openDisk = (folder: string): Promise<Disk> => Disk.open(folder, () => undefined);
const put = (disk: Disk, id: number, fill: number, bytes = 100): Promise<void> =>
  disk.put(pageKey(id), sealed(pageKey(id), Buffer.alloc(bytes, fill)));
const logOf = (folder: string): string =>
  join(folder, readdirSync(folder).find((name) => name.endsWith('.log')) as string);

/** The environment of a process whose disk can fail. */
function faultyDisk(): { LD_PRELOAD: string; FAULT_TRACE: string; FAULT: string } {
  const folder = temporaryDirectory();
  execFileSync('cc', ['-shared', '-fPIC', '-o', join(folder, 'faulty.so'), beside('faulty-disk.c'), '-ldl']);
  return { LD_PRELOAD: join(folder, 'faulty.so'), FAULT_TRACE: join(folder, 'trace'), FAULT: '' };
}

/** A table file and two logs, as a crash leaves them while level is turning the first log into a table. */
async function crashedStore(): Promise<string> {
  const folder = temporaryDirectory();
  let disk = await openDisk(folder);
  for (const id of [1, 2, 3]) await put(disk, id, 1);
  await disk.close();
  disk = await openDisk(folder);
  for (const id of [2, 4]) await put(disk, id, 2, 20_000);
  const crashed = copySteadily(folder);
  await disk.close();
  disk = await openDisk(folder);
  await put(disk, 4, 3);
  await disk.write([{ type: 'del', key: pageKey(3) }]);
  await disk.close();
  cpSync(logOf(folder), logOf(folder).replace(folder, crashed));
  return crashed;
}

async function crashedCatalog(): Promise<string> {
  const folder = temporaryDirectory();
  let catalog = await LocalCatalog.open(folder, async () => 'password');
  for (const name of ['old', 'dropped']) await catalog.createDatabase(name, 'admin', {}, () => {});
  await catalog.close();
  catalog = await LocalCatalog.open(folder, async () => 'password');
  await catalog.createDatabase('new', 'admin', {}, () => {});
  await catalog.dropDatabase(catalog.database('dropped') as never, () => {});
  const crashed = copySteadily(folder);
  await catalog.close();
  return crashed;
}

describeWith(['cc'], 'a disk that fails', () => {
  const KINDS = {
    store: { make: crashedStore, before: '1:1,2:2,4:3', after: '1:99,2:2,4:3' },
    catalog: { make: crashedCatalog, before: 'old,new', after: 'old,new,later' },
  };

  // When every call from some step on fails, the files are left as a crash at that step would leave them.
  test.each([
    ['store', 'fails once', EIO, 1],
    ['store', 'is the last before a crash', EIO, 1e6],
    ['catalog', 'fails once', EMFILE, 1],
    ['catalog', 'is the last before a crash', EIO, 1e6],
  ] as const)('a %s loses nothing when each call of its opening %s', async (kind, _, errno, lasts) => {
    const { make, before, after } = KINDS[kind];
    const args = [
      beside('open-in-turn.mjs'),
      kind,
      await make(),
      realpathSync(temporaryDirectory()),
      `${errno}`,
      `${lasts}`,
    ];
    const { exitCode, stdout, stderr } = await runProgram(process.execPath, args, { env: faultyDisk() });
    expect(exitCode, stderr).toBe(0);
    const steps = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    for (const { call, underFault, ...rest } of steps) {
      if (underFault !== before) expect(underFault, call).toMatch(/^error (58030|cannot open(?!.*(damaged|new)))/);
      expect(rest, call).toEqual({ next: before, last: after, kept: [] });
    }
    const calls = steps.map(({ call }) => call).join('\n');
    for (const call of [/^fopen.*\.log$/m, /^fread.*\.log$/m, /^open.*WITNESS$/m, /^unlink.*\.kept$/m])
      expect(calls).toMatch(call);
  });

  test("a node answers 58030 while a database's log cannot be opened, and then has every row", async () => {
    const node = await TestNode.start();
    onTestFinished(() => node.stop());
    await (await node.createDatabase('shop')).query('CREATE TABLE t AS SELECT generate_series(1, 3) AS n');
    const [{ database_id }] = await node.query("SELECT database_id FROM sys.databases WHERE name = 'shop'");
    const log = logOf(join(node.dataDir, 'databases', `${database_id}`, 'store'));
    await node.restart('SIGKILL', { env: { ...faultyDisk(), FAULT: `${EMFILE} 1 1 ${log}` } });
    await expect(node.query('SELECT * FROM t', 'shop')).rejects.toMatchObject({ code: '58030' });
    expect(await node.query('SELECT * FROM t', 'shop')).toHaveLength(3);
  });

  test('a new database takes no commit until the folders above its store are synced', async () => {
    const env = faultyDisk();
    const node = await TestNode.start();
    onTestFinished(() => node.stop());
    await node.query('CREATE DATABASE shop');
    const [{ database_id }] = await node.query("SELECT database_id FROM sys.databases WHERE name = 'shop'");
    await node.restart('SIGKILL', { env: { ...env, FAULT: `${EIO} 1 1 databases/${database_id} fsync` } });
    await expect(node.query('CREATE TABLE t ()', 'shop')).rejects.toMatchObject({ code: '58030' });
    expect(readFileSync(env.FAULT_TRACE, 'utf8')).toMatch(new RegExp(`^fsync .*${database_id}\n$`));
    await node.query('CREATE TABLE t ()', 'shop');
  });
});

describe('a log that the witness has yet to hear of', () => {
  /** Three writes, of which the second spans blocks. `change` gets the log, and where the last write starts. */
  async function storeWith(change: (log: Buffer, lastAt: number) => Buffer): Promise<string> {
    const folder = temporaryDirectory();
    const disk = await openDisk(folder);
    await put(disk, 1, 1);
    await put(disk, 2, 2, 40_000);
    const lastAt = statSync(logOf(folder)).size;
    await put(disk, 3, 3, 2000);
    await disk.close();
    writeFileSync(logOf(folder), change(readFileSync(logOf(folder)), lastAt));
    return folder;
  }
  async function pagesIn(folder: string): Promise<number[]> {
    const disk = await openDisk(folder);
    return disk.pageIds(0, 10, 10).finally(() => disk.close());
  }
  const flip = (log: Buffer, at: number): Buffer => log.fill(log[at] ^ 0x40, at, at + 1);

  test.each<[string, (log: Buffer, lastAt: number) => Buffer]>([
    ['is cut short', (log) => log.subarray(0, -1)],
    ['has half a header', (log, lastAt) => log.subarray(0, lastAt + 3)],
    ['is all zeros', (log, lastAt) => log.fill(0, lastAt)],
    ['lacks a sector', (log, lastAt) => log.fill(0, (lastAt | 511) + 1, (lastAt | 511) + 513)],
  ])('opens without a last write that %s', async (_, change) => {
    expect(await pagesIn(await storeWith(change))).toEqual([1, 2]);
  });

  test.each<[string, (log: Buffer, lastAt: number) => Buffer, number[]]>([
    ['a flipped bit in its first write', (log) => flip(log, 50), []],
    ['a wrong length in its last block', (log) => flip(log, 32_768 + 5), [1]],
    ['a sector of zeros before its last write', (log) => log.fill(0, 1024, 1536), [1]],
    ['a flipped bit in its last write', (log) => flip(log, log.length - 9), [1, 2]],
  ])('is refused, and left alone, with %s, until the witness is deleted', async (_, change, left) => {
    const folder = await storeWith(change);
    const log = readFileSync(logOf(folder));
    await expect(pagesIn(folder)).rejects.toMatchObject({ code: 'XX001' });
    expect(readFileSync(logOf(folder)).equals(log)).toBe(true);
    rmSync(join(folder, WITNESS_FILE));
    expect(await pagesIn(folder)).toEqual(left);
  });
});
