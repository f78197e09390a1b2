// Frames within frames, deeper than any SQL can nest them.
import { expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import type { Task } from '../../src/base/task.ts';
import { consume } from '../../src/executor/collections/batch.ts';
import type { Frame } from '../../src/executor/frame.ts';
import { compilePlan } from '../../src/executor/operators/compile.ts';
import { Routines } from '../../src/session/routines/runner.ts';
import { commit } from '../../src/session/running/commit.ts';
import { type StatementFrame, withFrame } from '../../src/session/running/statement-frame.ts';
import { SessionState } from '../../src/session/state/state.ts';
import { parseQuery } from '../../src/sql/parse/parser.ts';
import { planStatement } from '../../src/sql/planner.ts';
import type { Row } from '../../src/sql/types/type.ts';
import type { Database } from '../../src/tenant/database.ts';
import { Embedded, NO_SERVICES, query } from '../storage/embedded.ts';

const LOGIN = { sessionId: 2, userId: '', userName: 'admin', isAdministrator: true, clientAddress: '', parameters: {} };

async function databaseWith(sql: string): Promise<Database> {
  const database = (await Embedded.start(64)).create();
  await query(database, sql);
  return database;
}

/** Commits whatever the work has done. */
async function inFrame<Outcome>(database: Database, work: (frame: StatementFrame) => Task<Outcome>): Promise<Outcome> {
  const session = new SessionState(NO_SERVICES, database, LOGIN, {} as never, new Routines());
  function* task() {
    const transaction = session.transactions.open();
    const outcome = yield* withFrame(session, transaction.openView(), work);
    yield* commit(session, transaction);
    return outcome;
  }
  try {
    return await database.governor.perform(task());
  } finally {
    session.activity.close(new Error('closed') as never);
  }
}

/** Runs the statement within `parent`, and then `within` inside the statement's own frame. */
function run(parent: Frame, sql: string, within?: (frame: Frame) => Task<unknown>): Task<Row[]> {
  return parent.runNested(
    ({ names }) => planStatement(parseQuery(sql), names),
    function* ({ plan }, frame) {
      const rows: Row[] = [];
      yield* consume(compilePlan(plan, frame.names.schema)(frame), 1, (row) => void rows.push(row));
      if (within) yield* within(frame);
      return rows;
    },
  );
}

function* descend(parent: Frame, levels: number): Task {
  if (levels === 0) return;
  yield* run(parent, `INSERT INTO t VALUES (${parent.depth + 1})`, (frame) => {
    expect(frame.parent).toBe(parent);
    frame.memory.reserve(1000);
    return descend(frame, levels - 1);
  });
}

test('statements nest as deep as the limit', async () => {
  const database = await databaseWith('CREATE TABLE t (depth int PRIMARY KEY)');
  await inFrame(database, (frame) => descend(frame, LIMITS.nestedStatements));
  const { nestedStatements } = LIMITS;
  expect(await query(database, 'SELECT count(*), max(depth) FROM t')).toEqual([[nestedStatements, nestedStatements]]);
});

test('one more is refused with 54001, and every frame gives back its memory', async () => {
  const database = await databaseWith('CREATE TABLE t (depth int PRIMARY KEY)');
  await expect(inFrame(database, (frame) => descend(frame, Infinity))).rejects.toMatchObject({ code: '54001' });
  expect(database.memory.usedBytes).toBe(0);
  expect(database.store?.openTransactions).toBe(0);
  expect(await query(database, 'SELECT count(*) FROM t')).toEqual([[0]]);
});

test('a nested statement sees the writes before it, and its foreign keys are checked when it ends', async () => {
  const database = await databaseWith('CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t)');
  const seen = await inFrame(database, function* (frame) {
    yield* run(frame, 'INSERT INTO t VALUES (1, 2), (2, NULL)');
    return yield* run(frame, 'SELECT count(*) FROM t');
  });
  expect(seen).toEqual([[2]]);
  await expect(inFrame(database, (frame) => run(frame, 'INSERT INTO t VALUES (3, 4)'))).rejects.toMatchObject({
    code: '23503',
  });
});

test('a nested statement cannot write in a read-only transaction', async () => {
  const database = await databaseWith('CREATE TABLE t (id int PRIMARY KEY)');
  const writing = inFrame(database, (frame) => {
    frame.setSetting('transaction_read_only', 'on', true);
    return run(frame, 'INSERT INTO t VALUES (1)');
  });
  await expect(writing).rejects.toMatchObject({ code: '25006' });
  expect(await query(database, 'SELECT count(*) FROM t')).toEqual([[0]]);
});

test('foreign keys are checked for rows that a command writes under the schema that it is editing', async () => {
  const database = await databaseWith('CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t)');
  const writing = inFrame(database, function* (command) {
    const frame = command.withSchema(command.names.schema);
    const { plan } = yield* planStatement(parseQuery('INSERT INTO t VALUES (1, 2)'), frame.names);
    yield* consume(compilePlan(plan, frame.names.schema)(frame), 1, () => undefined);
  });
  await expect(writing).rejects.toMatchObject({ code: '23503' });
});
