// The node serves, whatever becomes of its log.
import { execFileSync } from 'node:child_process';
import { constants, openSync, statSync, truncateSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { temporaryDirectory } from '../storage/harness.ts';
import { TestNode } from '../support/node.ts';

const PATIENCE = { timeout: 60_000 };

async function startLoggingTo(path, prepare = ':') {
  const node = await TestNode.start({ launcher: () => ['sh', '-c', `${prepare}; exec "$@" 2>>"$0"`, path] });
  onTestFinished(() => node.stop());
  await node.createDatabase('shop');
  return node;
}

/** Each change is a line of about 300 bytes in the log. */
async function alterOften(node, times) {
  const admin = await node.connect();
  const options = ['max_queue_wait', 'max_statement_cpu', 'memory_quota', 'disk_quota', 'work_memory', 'cpu_burst']
    .map((name) => `${name} = 1000000000000000`)
    .join(' ');
  for (let i = 0; i < times; i++) await admin.query(`ALTER DATABASE shop WITH ${options}`);
  expect((await (await node.connect('shop')).query('SELECT 1 AS n')).rows).toEqual([{ n: 1 }]);
}

function openPipe() {
  const path = join(temporaryDirectory(), 'pipe');
  execFileSync('mkfifo', [path]);
  return { path, fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK) };
}

test('a log that nobody reads loses whole lines, and says how many once it is read', async () => {
  const { path, fd } = openPipe();
  const node = await startLoggingTo(path);
  await alterOften(node, 1500);
  let text = '';
  const reader = new Socket({ fd, writable: false }).setEncoding('utf8').on('data', (more) => {
    text += more;
  });
  onTestFinished(() => void reader.destroy());
  await vi.waitFor(() => expect(text).toMatch(/lines were dropped.*\n$/), PATIENCE);
  const lines = text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ msg }) => msg === 'database altered').length + lines.at(-1).lines).toBe(1500);
});

test('a node stops cleanly while nobody reads its log, and goes on when the reader has left', async () => {
  const { path, fd } = openPipe();
  const node = await startLoggingTo(path);
  await alterOften(node, 300);
  expect(await node.kill('SIGTERM')).toBe(0);
  await node.restart();
  new Socket({ fd, writable: false }).destroy();
  await alterOften(node, 10);
});

test('a log that cannot grow is taken up again when it can', async () => {
  const path = join(temporaryDirectory(), 'log');
  const limitBytes = 2 ** 24;
  const node = await startLoggingTo(path, `ulimit -f ${limitBytes / 512}`);
  truncateSync(path, limitBytes);
  await alterOften(node, 10);
  expect(statSync(path).size).toBe(limitBytes);
  truncateSync(path, 0);
  await vi.waitFor(
    async () => expect((await readFile(path, 'utf8')).match(/database altered/g)).toHaveLength(10),
    PATIENCE,
  );
});
