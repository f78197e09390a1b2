import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MessageChannel } from 'node:worker_threads';
import { Piscina } from 'piscina';
import { expect, onTestFinished, test } from 'vitest';
import { runToExit } from '../../src/server/threads/thread.ts';

// A thread cannot exit before its native work has ended, as a write of level's would have to.
const DYING = `module.exports = () => new Promise(() => {
  require('node:crypto').pbkdf2('', '', 2e6, 32, 'sha256', () => {});
  setTimeout(() => { throw new Error('a bug'); }, 20);
});`;

test('a thread that dies in the middle of native work has exited by the time it is reported dead', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'stint-test-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const filename = join(folder, 'dying.cjs');
  await writeFile(filename, DYING);
  const pool = new Piscina({ filename, minThreads: 1, maxThreads: 1, atomics: 'disabled' });
  let hasExited = false;
  pool.threads[0].on('exit', () => {
    hasExited = true;
  });
  expect(await runToExit(pool, { port: new MessageChannel().port1 })).toMatchObject({ message: 'a bug' });
  expect(hasExited).toBe(true);
});
