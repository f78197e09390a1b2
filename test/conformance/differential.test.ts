// Stint against a real PostgreSQL. STINT_SEEDS=500 runs more seeds than the few that CI has time for.
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect } from 'vitest';
import { ask, describeAnswer, judge } from '../../bench/conformance/answers.ts';
import { Random } from '../../bench/history/random.ts';
import { withDatabase } from '../../bench/servers/database.ts';
import { startPostgres } from '../../bench/servers/postgres.ts';
import { givenServer, type Server } from '../../bench/servers/server.ts';
import { TestNode } from '../support/node.ts';
import { testWith } from '../support/programs.ts';
import { matchingQuery } from './patterns.ts';
import { type Statement, Writer } from './queries.ts';
import { makeTable } from './schemas.ts';

const SEEDS = Number(process.env.STINT_SEEDS ?? 12);
const STATEMENTS = 150;

let node: TestNode;
let postgres: Promise<Server> | undefined;

beforeAll(async () => {
  node = await TestNode.start();
});

afterAll(async () => {
  await node.stop();
  await (await postgres)?.stop();
});

/** Runs the statements on both servers, and gives those on which they differ and how many returned rows. */
async function compare(statements: readonly Statement[]): Promise<{ differences: string[]; withRows: number }> {
  postgres ??= startPostgres({ fsync: 'off', jit: 'off' });
  const reference = await postgres;
  return withDatabase(await givenServer(node.url()), (ours) =>
    withDatabase(reference, async (theirs) => {
      const clients = [await ours.connect(), await theirs.connect()];
      const differences: string[] = [];
      let withRows = 0;
      for (const { sql, ordered } of statements) {
        const [got, expected] = await Promise.all(clients.map((client) => ask(client, sql)));
        if (expected.kind === 'rows' && expected.rows.length > 0) withRows++;
        if (judge(got, expected, ordered) === 'agreed') continue;
        const [a, b] = [got, expected].map((answer) => describeAnswer(answer, ordered).slice(0, 400));
        differences.push(`${sql}\n  Stint:      ${a}\n  PostgreSQL: ${b}`);
      }
      return { differences, withRows };
    }),
  );
}

for (let seed = 1; seed <= SEEDS; seed++) {
  testWith(['initdb'], `random schemas, rows and statements of seed ${seed} agree`, async () => {
    const random = new Random(seed);
    const made = ['t0', 't1', 't2'].map((name) => makeTable(random, name));
    const writer = new Writer(
      random,
      made.map(({ table }) => table),
    );
    const setup = made.flatMap(({ statements }) => statements.map((sql) => ({ sql, ordered: false })));
    const { differences, withRows } = await compare([
      ...setup,
      ...random.list(STATEMENTS, STATEMENTS, () => writer.statement()),
    ]);
    expect(differences.join('\n\n')).toBe('');
    expect(withRows).toBeGreaterThan(STATEMENTS / 20);
  });
}

async function expectAgreement(file: string): Promise<void> {
  const lines = readFileSync(new URL(file, import.meta.url), 'utf8').split('\n');
  const written = lines.filter((line) => line !== '' && !line.startsWith('--'));
  const { differences } = await compare(written.map((sql) => ({ sql, ordered: /ORDER BY [^()]*$/.test(sql) })));
  expect(differences.join('\n\n')).toBe('');
}

testWith(['initdb'], "applications' statements and mistakes agree", () => expectAgreement('statements.sql'));
testWith(['initdb'], 'arrays, addresses, bits, times with zones and ranges agree', () => expectAgreement('types.sql'));

testWith(['initdb'], 'domains and composite types agree', () => expectAgreement('user-types.sql'));
testWith(['initdb'], 'writes through views, and materialized views, agree', () => expectAgreement('views.sql'));

testWith(['initdb'], 'MERGE, grouping sets, searches and long patterns agree', () => expectAgreement('queries.sql'));

testWith(['initdb'], 'random regular expressions match and capture the same text', async () => {
  const random = new Random(1);
  const count = 30 * SEEDS;
  const { differences, withRows } = await compare(
    random.list(count, count, () => ({ sql: matchingQuery(random), ordered: false })),
  );
  expect(differences.join('\n\n')).toBe('');
  expect(withRows).toBe(count);
});
