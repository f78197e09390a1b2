// Runs every golden script in test/scripts. One file alone: npx vitest run test/session/scripts -t isolation
// With STINT_SCRIPTS_POSTGRES set to a superuser's URL, they run on that PostgreSQL, to show that they expect its answers.
import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { withDatabase } from '../../bench/servers/database.ts';
import { givenServer, type Server } from '../../bench/servers/server.ts';
import { TestNode } from '../support/node.ts';
import { parseScript, runScenario } from '../support/script.ts';

const SCRIPTS = new URL('../scripts/', import.meta.url);
const POSTGRES_URL = process.env.STINT_SCRIPTS_POSTGRES;

// PostgreSQL looks for a deadlock once in each wait. Letting that pass makes the request that closes a cycle its victim.
const BLOCKER = POSTGRES_URL
  ? `SELECT (pg_blocking_pids(pid))[1] AS blocked_by FROM pg_locks WHERE pid = $1 AND waitstart < now() - interval '100ms'`
  : `SELECT blocked_by FROM sys.queries WHERE session_id = $1 AND waiting_for = 'lock'`;

let node: TestNode | undefined;
let server: Server;

beforeAll(async () => {
  node = POSTGRES_URL ? undefined : await TestNode.start();
  server = await givenServer(node?.url() ?? `${POSTGRES_URL}?options=-cdeadlock_timeout=10`);
});

afterAll(() => node?.stop());

for (const file of readdirSync(SCRIPTS).sort()) {
  describe(file, () => {
    for (const scenario of parseScript(readFileSync(new URL(file, SCRIPTS), 'utf8'))) {
      test.skipIf(POSTGRES_URL && scenario.name.startsWith('Stint only:'))(scenario.name, () =>
        withDatabase(server, (database) =>
          runScenario(scenario, {
            connect: () => database.connect(''),
            blockerOf: async (id) => (await database.admin.query(BLOCKER, [id])).rows[0]?.blocked_by ?? undefined,
          }),
        ),
      );
    }
  });
}
