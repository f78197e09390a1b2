import { cp, mkdtemp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { choose, findDatabase, readSources } from '../../src/archive/choose.ts';
import { openArchive } from '../../src/archive/location.ts';
import { NodeFolder } from '../../src/archive/node-folder.ts';
import { download } from '../../src/archive/rebuild.ts';
import { PATIENTLY } from '../support/cluster.ts';
import { clientEnv, stint } from '../support/command.ts';
import { STINT, TestNode } from '../support/node.ts';
import { runProgram } from '../support/programs.ts';
import { archiveMetric, untilArchived } from './support.ts';

const env = { STINT_ARCHIVE_KEY: 'a key that is long enough' };
let scratch: string;
let archive: string;
let node: TestNode;
let beforeMistake: string;

const restore = (...args: string[]) => stint(node, ['restore', '--archive', archive, ...args], { env });
const contents = async (database: string) =>
  (await node.query('SELECT count(*)::int, sum(n)::int FROM t', database))[0];

/** Reads and verifies all that a restore of the database would. */
async function verify(where: string, name: string, variables: Record<string, string> = env): Promise<void> {
  const { choice } = choose(
    ...findDatabase(await readSources(await openArchive(where, undefined, variables)), name),
    undefined,
  );
  await download(choice ? [choice] : [], await mkdtemp(join(scratch, 'parts-')), () => {});
}

// The archive is switched on for a database that exists, so it starts with a base. The log goes on across a restart.
beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'stint-archive-'));
  archive = join(scratch, 'archive');
  node = await TestNode.start();
  await node.query('CREATE DATABASE shop');
  await node.query(
    "CREATE TABLE t AS SELECT n, 'secret' || md5(n::text) AS pad FROM generate_series(1, 20000) n",
    'shop',
  );
  await node.restart('SIGTERM', { flags: ['--archive', archive], env });
  await untilArchived(node);
  await node.query('INSERT INTO t SELECT n, repeat(md5(n::text), 4) FROM generate_series(20001, 30000) n', 'shop');
  await sleep(5);
  beforeMistake = new Date().toISOString();
  await sleep(5);
  await node.query('DELETE FROM t WHERE n > 10', 'shop');
  await node.query('CREATE DATABASE gone TEMPLATE shop');
  await node.restart('SIGKILL');
  await node.restart('SIGTERM');
});

afterAll(async () => {
  await node.stop();
  await rm(scratch, { recursive: true });
});

test('a database is restored to its last commit before a stop, or to an earlier moment', async () => {
  const [latest, earlier, tooEarly] = await Promise.all([
    restore('shop', '--as', 'latest'),
    restore('shop', '--as', 'earlier', '--as-of', beforeMistake),
    restore('shop', '--as', 'ancient', '--as-of', '2001-01-01 00:00+02'),
  ]);
  expect([latest, earlier]).toMatchObject([{ exitCode: 0 }, { exitCode: 0 }]);
  expect(await contents('latest')).toEqual({ count: 10, sum: 55 });
  expect(await contents('earlier')).toEqual({ count: 30_000, sum: 450_015_000 });
  expect(tooEarly.stderr).toMatch(/does not go back that far: its earliest moment is 2\d\d\d-/);
  const [, { lines }] = findDatabase(await readSources(await openArchive(archive, undefined, env)), 'shop');
  expect(lines.map(({ bases }) => bases.length)).toEqual([1]);
});

test('a missing, cut, altered or swapped object, or a wrong key, is an error', async () => {
  const copy = join(scratch, 'copy');
  node.freeze();
  await cp(archive, copy, { recursive: true }).finally(() => node.thaw());
  const [, { lines }] = findDatabase(await readSources(await openArchive(copy, undefined, env)), 'shop');
  const folder = new NodeFolder(await openArchive(copy, undefined, env), node.id);
  const pack = join(copy, folder.packName(lines[0].bases[0].packs[0][0]));
  const documents = ['head', 'manifest'].map((name) => join(copy, 'nodes', node.id, name));
  const flipped = (at: number) => (bytes: Buffer) =>
    bytes.map((byte, i) => (i === Math.floor(at * bytes.length) ? ~byte : byte));
  const other = await readFile(join(copy, folder.packName(lines[0].logPacks[0][0])));
  const harms = [
    () => undefined,
    (bytes: Buffer) => bytes.subarray(0, -1),
    () => Buffer.alloc(0),
    flipped(0),
    flipped(0.5),
    () => other,
  ];
  for (const path of [pack, ...documents]) {
    const bytes = await readFile(path);
    expect(bytes.includes('secret') || bytes.includes('shop')).toBe(false);
    for (const harm of harms) {
      const harmed = harm(bytes);
      await (harmed ? writeFile(path, harmed) : rm(path));
      await expect(verify(copy, 'shop')).rejects.toThrow(
        /the archive is damaged: nodes\/\S+ (is missing|has been cut)/,
      );
    }
    await writeFile(path, bytes);
  }
  await verify(copy, 'shop');
  await expect(verify(copy, 'shop', { STINT_ARCHIVE_KEY: 'another key, as long' })).rejects.toThrow('another key');
  await expect(verify(copy, 'shop', {})).rejects.toThrow('STINT_ARCHIVE_KEY is not set');
  await expect(folder.createPack(lines[0].logPacks[0][0], Buffer.from('a twin'))).rejects.toThrow('another process');

  await rm(pack);
  const { exitCode, stderr } = await stint(node, ['restore', '--archive', copy, 'shop', '--as', 'never'], { env });
  expect({ exitCode, stderr }).toEqual({
    exitCode: 1,
    stderr: expect.stringMatching(/is missing.*\nNothing was changed/),
  });
});

test('commits go on while the archive is away, and PURGE erases a database from it', async () => {
  await verify(archive, 'gone');
  node.freeze();
  await rename(archive, `${archive}.away`);
  await writeFile(archive, '');
  node.thaw();
  await node.query('INSERT INTO t VALUES (45)', 'shop');
  await node.query('DROP DATABASE gone');
  await node.query('PURGE DATABASE gone');
  await expect.poll(() => archiveMetric(node, 'failing'), PATIENTLY).toBe(1);
  await node.query('INSERT INTO t VALUES (900)', 'shop');
  await rm(archive);
  await rename(`${archive}.away`, archive);
  await node.restart('SIGTERM');
  await expect(verify(archive, 'gone')).rejects.toThrow('the archive has no database "gone"');
  expect(await restore('shop', '--as', 'after')).toMatchObject({ exitCode: 0 });
  expect(await contents('after')).toEqual({ count: 12, sum: 1000 });
  // The first pack of all had nothing in it.
  expect(await readdir(join(archive, 'nodes', node.id, 'packs'))).not.toContain('000000000001');
});

test('a backup goes through a pipe, and lists its time', async () => {
  const command = `"${process.execPath}" "${STINT}"`;
  const line = `${command} backup shop -q -o - | tee "${scratch}/saved" | ${command} restore - --as piped`;
  expect(await runProgram('sh', ['-c', line], { env: clientEnv(node) })).toMatchObject({ exitCode: 0 });
  expect(await contents('piped')).toEqual(await contents('shop'));
  const { stdout } = await stint(node, ['restore', `${scratch}/saved`, '--list']);
  expect(Date.parse(/as of (.*)/.exec(stdout)?.[1] ?? '')).toBeGreaterThan(Date.parse(beforeMistake));
});
