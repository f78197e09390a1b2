// Runs every golden script in test/scripts. One file alone: npx vitest run test/executor/scripts -t isolation
import { readdirSync, readFileSync } from 'node:fs';
import type pg from 'pg';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { TestNode } from '../support/node.ts';
import { parseScript, runScenario } from '../support/script.ts';

const SCRIPTS = new URL('../scripts/', import.meta.url);

let node: TestNode;
let admin: pg.Client;
let databases = 0;

beforeAll(async () => {
  node = await TestNode.start();
  admin = await node.connect();
});

afterAll(() => node.stop());

async function blockerOf(sessionId: number): Promise<number | undefined> {
  const sql = "SELECT blocked_by FROM sys.queries WHERE session_id = $1 AND waiting_for = 'lock'";
  return (await admin.query(sql, [sessionId])).rows[0]?.blocked_by ?? undefined;
}

for (const file of readdirSync(SCRIPTS).sort()) {
  describe(file, () => {
    for (const scenario of parseScript(readFileSync(new URL(file, SCRIPTS), 'utf8'))) {
      test(scenario.name, async () => {
        const database = `script_${++databases}`;
        await admin.query(`CREATE DATABASE ${database}`);
        await runScenario(scenario, { connect: () => node.connect(database), blockerOf });
        await admin.query(`DROP DATABASE ${database} WITH (FORCE)`);
      });
    }
  });
}
