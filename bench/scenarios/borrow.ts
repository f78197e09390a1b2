// Does a database with `cpu_borrow` fill an idle executor, and fall back to its rate beside a busy neighbour?

import { setTimeout as sleep } from 'node:timers/promises';
import { type Figures, progress, type Report } from '../figures/report.ts';
import { type Door, openSession } from '../load/sessions.ts';
import { nodeIdOf, spread, startCluster } from '../servers/cluster.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { type Server, withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';

interface BorrowSettings {
  readonly rate: number;
  readonly threads: number;
  readonly seconds: number;
  readonly relay?: boolean;
}

const ONE_EXECUTOR = ['--executors', '1'];
const STATEMENT = 'SELECT count(*) FROM generate_series(1, 100000)';
const SETTLING_MS = 1000;

export async function run(settings: BorrowSettings): Promise<Report> {
  if (!settings.relay) return withServer(startStint([], ONE_EXECUTOR), (node) => runThrough([node], settings));
  const { nodes, stop } = await startCluster([ONE_EXECUTOR, ONE_EXECUTOR]);
  return runThrough(nodes, settings).finally(stop);
}

/** The first node runs both databases, and their clients connect to the last. */
function runThrough(nodes: readonly Server[], settings: BorrowSettings): Promise<Report> {
  const entry = nodes[nodes.length - 1];
  return withDatabase(entry, (borrower) =>
    withDatabase(entry, async (neighbour) => {
      const nodeIds = await Promise.all(nodes.map(nodeIdOf));
      if (nodes.length > 1) for (const database of [borrower, neighbour]) await spread(database, nodeIds);
      await borrower.setOption('cpu_rate', settings.rate);
      await borrower.setOption('cpu_borrow', 1);
      const rows: Figures[] = [];
      for (const door of ['wire', 'http'] as const) {
        await whileBusy(borrower, door, settings.threads, async () => {
          progress(`${door}: alone, and then beside a busy neighbour`);
          const watch = (): Promise<Figures> => watchBills(borrower, neighbour, settings);
          rows.push({ door, beside: 'nothing', ...(await watch()) });
          rows.push({
            door,
            beside: 'a busy database',
            ...(await whileBusy(neighbour, door, settings.threads, watch)),
          });
        });
      }
      return { rows, summary: {} };
    }),
  );
}

async function whileBusy<Result>(
  database: Database,
  door: Door,
  clients: number,
  use: () => Promise<Result>,
): Promise<Result> {
  const sessions = await Promise.all(Array.from({ length: clients }, () => openSession(database, door)));
  let isOver = false;
  const loops = sessions.map(async (session) => {
    while (!isOver) await session.run(STATEMENT);
    await session.close();
  });
  const using = use().finally(() => {
    isOver = true;
  });
  return (await Promise.all([using, ...loops]))[0];
}

async function watchBills(
  borrower: Database,
  neighbour: Database,
  { rate, seconds }: BorrowSettings,
): Promise<Figures> {
  const read = async (): Promise<number[]> => [
    await borrower.billUs(),
    await neighbour.billUs(),
    performance.now() * 1000,
  ];
  await sleep(SETTLING_MS);
  const before = await read();
  await sleep(seconds * 1000);
  const [borrowerUs, neighbourUs, elapsedUs] = (await read()).map((total, index) => total - before[index]);
  const debt = 'SELECT max(cpu_debt_us)::float8 AS debt_us FROM sys.database_usage WHERE database = $1';
  return {
    borrower_cpu: borrowerUs / elapsedUs,
    over_rate: (borrowerUs * 1e6) / elapsedUs / rate,
    neighbour_cpu: neighbourUs / elapsedUs,
    ...(await borrower.admin.query(debt, [borrower.name])).rows[0],
  };
}
