// The conformance command: runs sqllogictest files on Stint and on PostgreSQL, whose answers are the right ones.

import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import type pg from 'pg';
import { formatTable, progress } from '../figures/report.ts';
import { withDatabase } from '../servers/database.ts';
import { startPostgres } from '../servers/postgres.ts';
import { type Server, withServer } from '../servers/server.ts';
import { startStint } from '../servers/stint.ts';
import { ask, describeAnswer, judge, type Verdict } from './answers.ts';
import { readRecords } from './records.ts';

const MOST_REFUSED = 0.005;
const SHOWN_CHARACTERS = 300;

interface Settings {
  readonly every: number;
  readonly show: number;
}

type Tally = Record<Verdict | 'run' | 'answered', number>;

async function runFile(file: string, stint: pg.Client, postgres: pg.Client, settings: Settings): Promise<Tally> {
  const tally: Tally = { run: 0, answered: 0, agreed: 0, wrong: 0, refused: 0, lenient: 0, otherError: 0 };
  let queries = 0;
  for (const { line, kind, sql, ordered } of readRecords(await readFile(file, 'utf8'))) {
    if (kind === 'query' && queries++ % settings.every !== 0) continue;
    const [ours, theirs] = await Promise.all([ask(stint, sql), ask(postgres, sql)]);
    const verdict = judge(ours, theirs, ordered);
    tally.run++;
    if (kind === 'query' && theirs.kind === 'rows') tally.answered++;
    if (++tally[verdict] > settings.show || verdict === 'agreed') continue;
    const [got, expected] = [ours, theirs].map((answer) => describeAnswer(answer, ordered).slice(0, SHOWN_CHARACTERS));
    progress(`${file}:${line}: ${verdict}\n  ${sql}\n  Stint:      ${got}\n  PostgreSQL: ${expected}`);
  }
  return tally;
}

async function runFiles(
  files: readonly string[],
  stint: Server,
  postgres: Server,
  settings: Settings,
): Promise<boolean> {
  const rows: (Tally & { file: string })[] = [];
  for (const file of files) {
    progress(file);
    const tally = await withDatabase(stint, (ours) =>
      withDatabase(postgres, async (theirs) => runFile(file, await ours.connect(), await theirs.connect(), settings)),
    );
    rows.push({ file, ...tally });
  }
  const total = (field: keyof Tally): number => rows.reduce((sum, row) => sum + row[field], 0);
  const summary = { run: total('run'), answered: total('answered'), wrong: total('wrong'), refused: total('refused') };
  console.log(formatTable({ rows, summary }));
  return summary.wrong === 0 && summary.refused <= summary.answered * MOST_REFUSED;
}

async function findFiles(path: string): Promise<string[]> {
  if ((await stat(path)).isFile()) return [path];
  const files = (await readdir(path, { recursive: true })).filter((name) => /\.(test|slt)$/i.test(name));
  if (files.length === 0) throw new Error(`${path} holds no .test or .slt files`);
  return files.sort().map((name) => join(path, name));
}

function positive(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number, 1 or more.');
}

await new Command('conformance')
  .description('Runs sqllogictest files on Stint and on the PostgreSQL on PATH, and compares their answers.')
  .argument('<path>', 'a file, or a folder of .test files')
  .option('--every <n>', 'run one query in n, and every statement', positive, 1)
  .option('--show <n>', 'disagreements of each kind to print for each file', positive, 3)
  .action(async (path: string, settings: Settings) => {
    const files = await findFiles(path);
    const passed = await withServer(startPostgres({ fsync: 'off', jit: 'off' }), (postgres) =>
      withServer(startStint(), (stint) => runFiles(files, stint, postgres, settings)),
    );
    process.exitCode = passed ? 0 : 1;
  })
  .parseAsync()
  .catch((error: Error) => {
    console.error(`conformance: ${error.message}`);
    process.exitCode = 2;
  });
