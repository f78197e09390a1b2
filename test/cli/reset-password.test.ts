import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { PATIENTLY, TestCluster } from '../support/cluster.ts';
import { ADMIN_PASSWORD, STINT, TestNode } from '../support/node.ts';
import { runProgram, testWith } from '../support/programs.ts';

const reset = (folder: string, args: string[] = [], env = {}) =>
  runProgram(process.execPath, [STINT, 'reset-password', '--data-dir', folder, ...args], {
    env: { STINT_ADMIN_PASSWORD: '', ...env },
  });
const refusal = (words: string) => ({ exitCode: 1, stdout: '', stderr: expect.stringContaining(words) });
const logIn = (node, database, user, password) =>
  node.connect(database, { user, password }).then(
    () => 'ok',
    ({ code }) => code,
  );

test("a stopped node's users get new passwords, and keep their rights", async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.stop());
  await node.query("CREATE USER app PASSWORD 'lost'");
  await node.query('CREATE DATABASE shop OWNER app');
  expect(await reset(node.dataDir)).toEqual(refusal('must be stopped first'));
  await node.kill();
  expect(await reset(join(node.dataDir, 'typo'))).toEqual(refusal("is not a node's data folder"));
  expect(existsSync(join(node.dataDir, 'typo'))).toBe(false);
  expect(await reset(node.dataDir, ['root'])).toEqual(refusal('The administrators are "admin"'));

  const { stdout: admins } = await reset(node.dataDir);
  expect(readFileSync(join(node.dataDir, 'admin-password'), 'utf8')).toBe(admins);
  const { stdout: apps } = await reset(node.dataDir, ['app'], { STINT_ADMIN_PASSWORD: 'not for tenants' });
  await node.restart();
  expect(await logIn(node, 'system', 'admin', admins.trim())).toBe('ok');
  expect(await logIn(node, 'system', 'admin', ADMIN_PASSWORD)).toBe('28P01');
  expect(await logIn(node, 'shop', 'app', apps.trim())).toBe('ok');
  expect(await logIn(node, 'system', 'app', apps.trim())).toBe('42501');
});

testWith(['etcd'], "a cluster's is reset in etcd, while its nodes run", async () => {
  const cluster = await TestCluster.start(1);
  onTestFinished(() => cluster.stop());
  const [node] = cluster.nodes;
  const session = await node.connect();
  expect(await reset(node.dataDir)).toEqual(refusal('give --etcd'));
  const outcome = await reset(node.dataDir, ['--etcd', cluster.etcd.url], { STINT_NEW_PASSWORD: 'chosen' });
  expect(outcome).toMatchObject({ exitCode: 0, stdout: '' });
  await expect
    .poll(
      () =>
        session.query('SELECT 1').then(
          () => 'open',
          () => 'ended',
        ),
      PATIENTLY,
    )
    .toBe('ended');
  expect(await logIn(node, 'system', 'admin', 'chosen')).toBe('ok');
  await node.kill('SIGTERM');
  expect(await reset(node.dataDir)).toEqual(refusal('users are in etcd'));
});
