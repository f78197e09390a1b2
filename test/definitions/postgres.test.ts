// Definitions mean, print, dump and restore as they do on a real PostgreSQL, whatever is renamed or altered around them.
// To try more histories: STINT_SEEDS=50 npx vitest run test/definitions -t random
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startPostgres } from '../../bench/servers/postgres.ts';
import type { Server } from '../../bench/servers/server.ts';
import { TestNode } from '../support/node.ts';
import { describeWith } from '../support/programs.ts';
import { History } from './history.ts';
import { portraitOf, reload, Twins } from './twins.ts';

const SEEDS = Number(process.env.STINT_SEEDS ?? 4);

/** One statement a line; an indented line carries on the one above. */
const linesOf = (name: string) =>
  readFileSync(new URL(name, import.meta.url), 'utf8')
    .split(/\n(?! )/)
    .filter((line) => line !== '');

describeWith(['initdb', 'psql'], 'as on PostgreSQL', () => {
  let node: TestNode;
  let postgres: Server;

  beforeAll(async () => {
    [node, postgres] = await Promise.all([TestNode.start(), startPostgres({ fsync: 'off' })]);
  });
  afterAll(() => Promise.all([node?.stop(), postgres?.stop()]));

  test('every kind of expression and query is printed', async () => {
    const twins = await new Twins(node, postgres.url, 'printing').create();
    for (const [i, line] of linesOf('printing.sql').entries()) {
      if (line.startsWith('--')) continue;
      const sql = /^(SELECT|WITH|VALUES|\()/.test(line) ? `CREATE VIEW v${i} AS ${line}` : line;
      expect.soft((await twins.run(sql)).join(), sql).not.toMatch(/^ERROR/);
    }
    await twins.finish();
  });

  test('extensions bring functions that are found, depended on and dumped', async () => {
    const twins = await new Twins(node, postgres.url, 'extensions').create();
    for (const line of linesOf('extensions.sql')) await twins.run(line);
    await twins.finish();
  });

  test('what only tunes PostgreSQL is kept, and made-up names avoid those of other tables', async () => {
    const twins = await new Twins(node, postgres.url, 'tuning').create();
    for (const line of linesOf('tuning.sql')) await twins.run(line);
    await twins.finish();
  });

  test('constraints that are not valid or enforced, copies of tables, and the columns of partitions', async () => {
    const twins = await new Twins(node, postgres.url, 'states').create();
    for (const line of [...linesOf('constraint-states.sql'), ...linesOf('derived-tables.sql')]) await twins.run(line);
    await twins.finish();
  });

  test('definitions keep their meaning through changes', async () => {
    const twins = await new Twins(node, postgres.url, 'changes').create();
    for (const [i, line] of linesOf('changes.sql').entries()) {
      if (line.startsWith('-- ')) {
        await twins.run(`CREATE SCHEMA s${i}`);
        for (const session of ['a', 'b']) await twins.run(`SET search_path = s${i}; SET TimeZone = 'UTC'`, session);
      } else {
        const [, session = 'a', sql] = /^(?:(b): )?(.*)$/s.exec(line) ?? [];
        await twins.run(sql, session);
      }
    }
    await twins.finish();
  });

  test('a long chain of operators has a dump that loads', async () => {
    const client = await node.createDatabase('chains');
    await client.query(
      `CREATE VIEW v AS SELECT n${' - n'.repeat(1200)} AS a, 'x'${' || n'.repeat(1200)} AS b FROM abs(1) n`,
    );
    for (const url of await reload(node.url('chains'), [node.url(), postgres.url], 'chains_reloaded')) {
      expect((await portraitOf(url)).rows).toEqual({ v: [JSON.stringify(['-1199', `x${'1'.repeat(1200)}`])] });
    }
  });

  test('random definitions survive random changes from sessions with different settings', async () => {
    const twins = await new Twins(node, postgres.url, 'random').create();
    for (let seed = 1; seed <= SEEDS; seed++) {
      const history = new History(seed, twins);
      await history.play(70);
      expect(history.succeeded, `seed ${seed}`).toBeGreaterThan(35);
    }
    await twins.finish();
  });
});
