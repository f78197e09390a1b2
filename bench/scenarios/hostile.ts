// Each way in which a tenant might stall a thread or exhaust memory, beside a neighbour on the same executor.

import pg from 'pg';
import { type Figures, progress, type Report } from '../figures/report.ts';
import { peakResidentMb, resetPeakResident } from '../figures/usage.ts';
import { type Case, runCase } from '../hostile/case.ts';
import { CATALOG_READS } from '../hostile/catalogs.ts';
import { COLLATIONS } from '../hostile/collations.ts';
import { CONNECTIONS } from '../hostile/connections.ts';
import { DATA } from '../hostile/data.ts';
import { DISK } from '../hostile/disk.ts';
import { INDEXES } from '../hostile/indexes.ts';
import { IO } from '../hostile/io.ts';
import { JSON_CASES } from '../hostile/json.ts';
import { PLPGSQL } from '../hostile/plpgsql.ts';
import { QUERIES } from '../hostile/queries.ts';
import { RECOVERY } from '../hostile/recovery.ts';
import { RIGHTS } from '../hostile/rights.ts';
import { ROUTINES } from '../hostile/routines.ts';
import { SEARCH } from '../hostile/search.ts';
import { SESSIONS } from '../hostile/sessions.ts';
import { SETTINGS } from '../hostile/settings.ts';
import { TEXTS } from '../hostile/texts.ts';
import { TYPES } from '../hostile/types.ts';
import { USER_TYPES } from '../hostile/user-types.ts';
import { VALUES } from '../hostile/values.ts';
import { type Lap, withProbe } from '../load/probe.ts';
import { type Database, withDatabase } from '../servers/database.ts';
import { type Server, withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';

interface HostileSettings {
  readonly only?: string;
  readonly alone?: boolean;
}

const CASES: Record<string, Case> = {
  ...TEXTS,
  ...PLPGSQL,
  ...QUERIES,
  ...VALUES,
  ...SETTINGS,
  ...TYPES,
  ...JSON_CASES,
  ...ROUTINES,
  ...USER_TYPES,
  ...DATA,
  ...CATALOG_READS,
  ...RIGHTS,
  ...DISK,
  ...RECOVERY,
  ...IO,
  ...CONNECTIONS,
  ...SESSIONS,
  ...INDEXES,
  ...SEARCH,
  ...COLLATIONS,
};
const THRESHOLDS_MS = [25, 50];
const INTERNAL_ERROR = 'XX000';

export function run({ only = '', alone }: HostileSettings): Promise<Report> {
  const names = Object.keys(CASES).filter((name) => only.split(',').some((prefix) => name.startsWith(prefix)));
  if (names.length === 0) throw new Error(`no case starts with "${only}"; there are ${Object.keys(CASES).join(', ')}`);
  return withServer(startStint([], ['--executors', '1']), (server) =>
    alone
      ? runCases(server, names)
      : withDatabase(server, (neighbour) => withProbe(neighbour, 'reads', (lap) => runCases(server, names, lap))),
  );
}

async function runCases(server: Server, names: readonly string[], lap?: Lap): Promise<Report> {
  const rows: Figures[] = [];
  for (const name of names) {
    resetPeakResident(server.pid);
    await lap?.();
    const startMs = performance.now();
    const { outcome, sliceMs } = await withDatabase(server, async (database) => ({
      outcome: await outcomeOf(CASES[name], database),
      sliceMs: await database.longestSliceMs(),
    }));
    const seconds = (performance.now() - startMs) / 1000;
    const delay = lap && { worst_delay_ms: (await lap()).worst_ms };
    const peakMb = peakResidentMb(server.pid);
    rows.push({ case: name, outcome, seconds, longest_slice_ms: sliceMs, ...delay, peak_mb: peakMb });
    progress(`${name}: ${outcome}, a slice of ${sliceMs.toFixed(0)} ms, ${peakMb?.toFixed(0)} MB`);
  }
  const column = (figure: string): number[] => rows.map((row) => Number(row[figure]));
  const spread = (noun: string, figure: string): Figures => ({
    ...Object.fromEntries(
      THRESHOLDS_MS.map((ms) => [`${noun}_over_${ms}_ms`, column(figure).filter((value) => value > ms).length]),
    ),
    [figure]: Math.max(...column(figure)),
  });
  const summary = {
    cases: rows.length,
    internal_errors: rows.filter((row) => String(row.outcome).startsWith(INTERNAL_ERROR)).length,
    ...spread('slices', 'longest_slice_ms'),
    ...(lap && spread('cases', 'worst_delay_ms')),
    peak_mb: Math.max(...column('peak_mb')),
  };
  return { rows, summary };
}

async function outcomeOf(hostile: Case, database: Database): Promise<string> {
  try {
    await runCase(hostile, database);
    return 'done';
  } catch (error) {
    if (!(error instanceof pg.DatabaseError)) throw error;
    return `${error.code} ${error.message.slice(0, 60)}`;
  }
}
