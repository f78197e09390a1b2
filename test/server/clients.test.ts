import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, vi } from 'vitest';
import { ADMIN_PASSWORD, TestNode } from '../support/node.ts';
import { JDBC_JAR, runProgram, testWith } from '../support/programs.ts';

let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start();
  await node.createDatabase('shop');
});
afterAll(() => node.stop());

testWith(['psql'], 'psql runs a script with COPY both ways', async () => {
  const input =
    "CREATE TABLE t (id int, name text);\nCOPY t FROM STDIN;\n1\tone\n\\.\n\\copy t TO STDOUT csv\nSELECT 'é';";
  const outcome = await runProgram('psql', ['-XAt'], { env: node.libpqEnv('shop'), input });
  expect(outcome).toEqual({ exitCode: 0, stdout: 'CREATE TABLE\nCOPY 1\n1,one\né\n', stderr: '' });
});

testWith(['psql'], 'Ctrl-C in psql cancels its statement', async () => {
  const psql = runProgram('psql', ['-X', '-c', 'SELECT pg_sleep(1000)'], { env: node.libpqEnv('shop') });
  const running = "SELECT 1 FROM sys.queries WHERE application_name = 'psql'";
  await vi.waitFor(async () => expect(await node.query(running)).toHaveLength(1), { timeout: 60_000 });
  psql.signal('SIGINT');
  expect((await psql).stderr).toContain('canceling statement due to user request');
});

testWith(['java', JDBC_JAR], 'pgjdbc cancels by Statement.cancel and by setQueryTimeout', async () => {
  const source = fileURLToPath(new URL('Cancel.java', import.meta.url));
  const url = `jdbc:postgresql://127.0.0.1:${node.pgPort}/shop`;
  const outcome = await runProgram('java', ['-cp', JDBC_JAR, source, url, ADMIN_PASSWORD]);
  expect(outcome).toMatchObject({ exitCode: 0, stdout: 'cancel 57014\ntimeout 57014\nsum 72\n' });
});
