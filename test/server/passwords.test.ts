import { fileURLToPath } from 'node:url';
import postgres from 'postgres3';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { createVerifier } from '../../src/catalog/verifier.ts';
import { basicLogin, TestNode } from '../support/node.ts';
import { JDBC_JAR, runProgram, testWith } from '../support/programs.ts';

let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start();
  await node.query('CREATE DATABASE shop');
});
afterAll(() => node.stop());

async function addUser(user, password) {
  await node.query(`CREATE USER ${user} PASSWORD '${password}'`);
  await node.query(`GRANT ALL ON DATABASE shop TO ${user}`);
}

/** Each gives 'ok' or a SQLSTATE. */
const doors = {
  wire: (user, password) =>
    node.connect('shop', { user, password }).then(
      (client) => client.end().then(() => 'ok'),
      ({ code }) => code,
    ),
  http: async (user, password) => {
    const headers = { authorization: basicLogin(user, password) };
    const response = await node.http('/v1/sql', { body: { database: 'shop', sql: 'SELECT 1' }, headers });
    const { error } = await response.json();
    return error ? (error.sqlstate ?? error.code) : 'ok';
  },
};

describe('a password that is not ASCII', () => {
  const allowed = {
    heart: 'I\u2764\ufe0ftea',
    hyphen: 'soft\u00adhyphen',
    spaces: 'a\u00a0b\u1680c',
    zero_width: 'a\u200bb',
    ligature: '\ufb01ne\u2168',
    decomposed: 'cafe\u0301',
    hebrew: '\u05e9\u05dc\u05d5\u05dd',
  };
  /** SASLprep refuses these. */
  const forbidden = {
    emoji: '\u{1f600}\ufe0f\ufb01',
    mixed: 'a\u05e9\u00ad\ufb01',
    control: 'a\u0085\u00a0b',
  };
  const all = Object.entries({ ...allowed, ...forbidden });
  beforeAll(async () => {
    for (const [user, password] of all) await addUser(user, password);
  });

  test.each(all)('works through pg, postgres.js and HTTP: %s', async (user, password) => {
    expect([await doors.wire(user, password), await doors.http(user, password)]).toEqual(['ok', 'ok']);
    expect([await doors.wire(user, `${password}x`), await doors.http(user, `${password}x`)]).toEqual([
      '28P01',
      '28P01',
    ]);
    const sql = postgres({
      host: '127.0.0.1',
      port: node.pgPort,
      database: 'shop',
      user,
      password,
      fetch_types: false,
    });
    expect([...(await sql`SELECT 1 AS one`.finally(() => sql.end()))]).toEqual([{ one: 1 }]);
  });

  testWith(['psql'], 'works through psql', async () => {
    for (const [PGUSER, PGPASSWORD] of all) {
      const env = { ...node.libpqEnv('shop'), PGUSER, PGPASSWORD };
      expect(await runProgram('psql', ['-XAtc', 'SELECT current_user'], { env })).toMatchObject({
        stdout: `${PGUSER}\n`,
      });
    }
  });

  testWith(['java', JDBC_JAR], 'works through pgjdbc, which itself refuses what SASLprep does', async () => {
    const source = fileURLToPath(new URL('Login.java', import.meta.url));
    const logins = Object.entries(allowed).flatMap(([user, password]) => [
      user,
      Buffer.from(password).toString('base64'),
    ]);
    const url = `jdbc:postgresql://127.0.0.1:${node.pgPort}/shop`;
    const { stdout } = await runProgram('java', ['-cp', JDBC_JAR, source, url, ...logins]);
    expect(stdout.trim().split('\n')).toEqual(Object.keys(allowed));
  });
});

describe.each(['wire', 'http'])('after a change of password, over %s', (door) => {
  const logIn = doors[door];

  test('clients that retry the old one do not shut out the new, and guessing is still refused', async () => {
    const user = `rotated_${door}`;
    await addUser(user, 'old');
    await node.query(`ALTER USER ${user} PASSWORD 'new'`);
    for (let round = 0; round < LIMITS.failedLoginsPerUser; round++) {
      const stale = await Promise.all([1, 2, 3].map(() => logIn(user, 'old')));
      expect([...stale, await logIn(user, 'new')]).toEqual(['28P01', '28P01', '28P01', 'ok']);
    }
    const guesses = Array.from({ length: 3 * LIMITS.failedLoginsPerUser }, (_, i) => logIn(user, `guess ${i}`));
    expect(await Promise.all(guesses)).toContain('53300');
  });

  test('nor do they when it was set with another salt, as \\password does', async () => {
    const user = `resalted_${door}`;
    await addUser(user, 'old');
    expect(await logIn(user, 'old')).toBe('ok');
    await node.query(`ALTER USER ${user} PASSWORD '${await createVerifier('new')}'`);
    for (let round = 0; round <= LIMITS.failedLoginsPerUser; round++) expect(await logIn(user, 'old')).toBe('28P01');
    expect(await Promise.all([logIn(user, 'old'), logIn(user, 'new')])).toEqual(['28P01', 'ok']);
  });
});
