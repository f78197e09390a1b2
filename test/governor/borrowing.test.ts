import { describe, expect, onTestFinished, test } from 'vitest';
import { TestNode } from '../support/node.ts';
import { ENDLESS, eventually, failure } from './observe.ts';
import { Simulation } from './simulation.ts';

const FOREVER = Number.POSITIVE_INFINITY;
const BORROWER = { cpu_rate: 100_000, cpu_borrow: 1 };

/** In CPUs, after a second to settle. */
function usedBy(simulation, ...governors) {
  simulation.clock.advance(1000);
  const before = governors.map(({ cpuUs }) => cpuUs);
  simulation.clock.advance(10_000);
  return governors.map(({ cpuUs }, index) => (cpuUs - before[index]) / 1e7);
}

describe.each([
  ['one endless statement', 1, 1, FOREVER],
  ['many short statements', 16, 1, 300],
  ['many transactions', 64, 20, 100],
])('a borrower with %s', (_, count, statements, eachUs) => {
  test('takes an idle executor without debt, gives it back to a neighbour, and takes it again', () => {
    const simulation = new Simulation();
    const borrower = simulation.database(BORROWER);
    const clients = simulation.clients(borrower, count, statements, eachUs);
    expect(usedBy(simulation, borrower)[0]).toBeGreaterThan(0.95);
    expect([borrower.state, borrower.debtUs]).toEqual(['normal', 0]);

    const neighbour = simulation.database();
    const others = simulation.clients(neighbour, 4, 1, 5000);
    expect(usedBy(simulation, borrower, neighbour)).toEqual([expect.closeTo(0.1, 2), expect.closeTo(0.9, 2)]);

    others.stopped = true;
    expect(usedBy(simulation, borrower)[0]).toBeGreaterThan(0.95);
    expect([borrower.state, borrower.debtUs, clients.refusals]).toEqual(['normal', 0, []]);
  });

  test('uses what a capped neighbour leaves, and takes nothing from it', () => {
    const simulation = new Simulation();
    const borrower = simulation.database(BORROWER);
    const neighbour = simulation.database({ cpu_rate: 300_000 });
    simulation.clients(borrower, count, statements, eachUs);
    simulation.clients(neighbour, 1, 1, FOREVER);
    expect(usedBy(simulation, borrower, neighbour)).toEqual([expect.closeTo(0.7, 1), expect.closeTo(0.3, 2)]);
  });
});

test('borrowers divide the idle time by weight', () => {
  const simulation = new Simulation();
  const borrowers = [100, 300].map((cpu_weight) => simulation.database({ ...BORROWER, cpu_weight }));
  for (const borrower of borrowers) simulation.clients(borrower, 1, 1, FOREVER);
  expect(usedBy(simulation, ...borrowers)).toEqual([expect.closeTo(0.3, 1.5), expect.closeTo(0.7, 1.5)]);
});

test("the other threads' work for borrowed slices is billed, and is no debt either", () => {
  const simulation = new Simulation();
  const borrower = simulation.database({ ...BORROWER, cpu_rate: 1000 });
  simulation.clients(borrower, 1, 1, FOREVER);
  for (let step = 0; step < 100; step++) {
    simulation.clock.otherThreadsUs += 10_000;
    simulation.clock.advance(50);
  }
  expect([borrower.cpuUs / 1e6, borrower.debtUs]).toEqual([expect.closeTo(6, 1), 0]);
});

test('on a node, turning it on frees a paced statement, and turning it off paces it again', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.stop());
  const admin = await node.connect();
  await admin.query('CREATE DATABASE shop cpu_rate = 1000');
  const usage = "SELECT * FROM sys.database_usage WHERE database = 'shop' AND";
  const ended = failure(await node.connect('shop'), ENDLESS);
  await eventually(admin, `${usage} cpu_debt_us > 10000`);
  await admin.query('ALTER DATABASE shop SET cpu_borrow = true');
  await eventually(admin, "SELECT 1 FROM sys.databases WHERE name = 'shop' AND cpu_borrow");
  // The rate alone would need ten minutes for this.
  const borrowing = await eventually(admin, `${usage} cpu_us > 600000`);
  expect(Number(borrowing.cpu_debt_us)).toBeLessThan(200_000);
  await admin.query('ALTER DATABASE shop RESET cpu_borrow');
  await eventually(admin, "SELECT 1 FROM sys.queries WHERE database = 'shop' AND state = 'paced'");
  await admin.query('DROP DATABASE shop WITH (FORCE)');
  expect((await ended).code).toBe('57P01');
});
