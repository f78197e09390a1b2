// Python's and Ruby's frameworks and drivers, as an ordinary owner. Each program prints what it sees, which must be the
// same on Stint and on a real PostgreSQL.
import { cp, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, expect, onTestFinished } from 'vitest';
import { startPostgres } from '../../bench/servers/postgres.ts';
import type { Server } from '../../bench/servers/server.ts';
import { TestNode } from '../support/node.ts';
import { runProgram, testWith } from '../support/programs.ts';

const PYTHON = `${process.env.STINT_TEST_PROGRAMS}/python/bin/python`;
/** Debian's, and the list of a package's files, since the gem's own folder is named by version. */
const RUBY = ['/usr/bin/ruby', '/var/lib/dpkg/info/ruby-activerecord.list'];

let node: TestNode | undefined;
let postgres: Server | undefined;
let started: Promise<string[]> | undefined;

afterAll(() => Promise.all([node?.stop(), postgres?.stop()]));

async function administer(url: string, sql: string) {
  const admin = new pg.Client(url);
  await admin.connect();
  await admin.query(sql).finally(() => admin.end());
}

async function start() {
  [node, postgres] = await Promise.all([TestNode.start(), startPostgres({ fsync: 'off' })]);
  const urls = [node.url(), postgres.url];
  await Promise.all(urls.map((url) => administer(url, "CREATE USER app PASSWORD 'pw'")));
  return urls;
}

/** Runs the scripts one after another. They write files, so they run in a copy of their folder. */
async function transcriptOf(url: string, interpreter: string, folder: string, scripts: string[]) {
  const cwd = await mkdtemp(join(tmpdir(), 'stint-test-'));
  onTestFinished(() => rm(cwd, { recursive: true }));
  await cp(new URL(folder, import.meta.url), cwd, { recursive: true });
  const env = { DATABASE_URL: url, PYTHONHASHSEED: '0' };
  let transcript = '';
  for (const script of scripts) {
    const { exitCode, stdout, stderr } = await runProgram(interpreter, [script], { cwd, env });
    expect(exitCode, stderr).toBe(0);
    expect(stdout, stderr).not.toContain('FAILED');
    transcript += stdout.replaceAll(cwd, '.');
  }
  return transcript;
}

async function compare(name: string, transcribe: (ownerUrl: string) => Promise<string>) {
  started ??= start();
  const transcripts = (await started).map(async (url) => {
    await administer(url, `CREATE DATABASE ${name} OWNER app`);
    return transcribe(`postgres://app:pw@${new URL(url).host}/${name}`);
  });
  const [ours, theirs] = await Promise.all(transcripts);
  expect(ours).toBe(theirs);
}

testWith(['initdb', 'psql'], 'what tools send as they connect and look around gets the same answers', () =>
  compare('first', async (url) => {
    const input = await readFile(new URL('first-statements.sql', import.meta.url), 'utf8');
    const { stdout, stderr } = await runProgram('psql', ['-XAa', '-v', 'VERBOSITY=sqlstate', url], { input });
    expect(stderr.match(/ERROR.*/g)).toEqual(['ERROR:  23503']);
    return stdout + stderr;
  }),
);

const PYTHON_TOOLS = {
  django: ['django_first.py', 'django_second.py'],
  alembic: ['alembic_life.py'],
  psycopg: ['psycopg_life.py'],
  asyncpg: ['asyncpg_life.py'],
  pgcli: ['pgcli_life.py'],
};

for (const [name, scripts] of Object.entries(PYTHON_TOOLS)) {
  testWith(['initdb', PYTHON], `${name} works as on PostgreSQL`, () =>
    compare(name, (url) => transcriptOf(url, PYTHON, 'python', scripts)),
  );
}

testWith(['initdb', ...RUBY], 'ActiveRecord works as on PostgreSQL', () =>
  compare('rails', (url) => transcriptOf(url, RUBY[0], 'ruby', ['active_record_life.rb'])),
);
