// Tests that need a program other than Node.
import { execFile, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { describe, test } from 'vitest';
import { isReferenceVersion, REFERENCE_VERSION } from '../../bench/servers/postgres.ts';

/** Where Debian puts them. */
export const JDBC_JAR = '/usr/share/java/postgresql.jar';
export const PSQL_15 = '/usr/lib/postgresql/15/bin/psql';

/** STINT_TEST_DATA names a folder whose subfolder `chinook` holds the Chinook sample database's script. */
export const CHINOOK = resolve(process.env.STINT_TEST_DATA ?? '/$STINT_TEST_DATA', 'chinook', 'Chinook_PostgreSql.sql');

/** Stint is compared with these, and an older version gives other answers. */
const REFERENCE_PROGRAMS = ['initdb', 'pg_dump'];

/** A need is a program on PATH, or a file given by its absolute path. */
function isPresent(need: string): boolean {
  if (need.startsWith('/')) return existsSync(need);
  if (findProgram(need) === undefined) return false;
  if (!REFERENCE_PROGRAMS.includes(need) && need !== 'pgbench') return true;
  // Debian's commands are wrappers, which are there even where the program is not.
  const { status, stdout } = spawnSync(need, ['--version'], { encoding: 'utf8' });
  return status === 0 && (need === 'pgbench' || isReferenceVersion(stdout));
}

function nameOf(need: string): string {
  return REFERENCE_PROGRAMS.includes(need) ? `PostgreSQL ${REFERENCE_VERSION}` : need;
}

export function findProgram(name: string): string | undefined {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find(existsSync);
}

/** Like `test`, but skipped where a need is missing, and failed instead under STINT_REQUIRE_PROGRAMS=1. */
export function testWith(needs: readonly string[], name: string, body: () => Promise<void>): void {
  const missing = [...new Set(needs.filter((need) => !isPresent(need)).map(nameOf))].join(', ');
  if (missing === '') {
    test(name, body);
  } else if (process.env.STINT_REQUIRE_PROGRAMS === '1') {
    test(name, () => {
      throw new Error(`this test needs ${missing}, and STINT_REQUIRE_PROGRAMS=1 forbids skipping it`);
    });
  } else {
    test.skip(`${name} (needs ${missing})`, body);
  }
}

/** The same for a group of tests, whose hooks need the programs too. */
export function describeWith(needs: readonly string[], name: string, body: () => void): void {
  if (needs.every(isPresent)) describe(name, body);
  else testWith(needs, name, async () => {});
}

export interface Outcome {
  /** Null if a signal ended the program. */
  exitCode: number | null;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  env?: Record<string, string>;
  input?: string;
  cwd?: string;
}

export interface RunningProgram extends Promise<Outcome> {
  signal(name: NodeJS.Signals): void;
}

/** Runs a program to its end. A non-zero exit is an outcome, not an error. */
export function runProgram(program: string, args: readonly string[], options: RunOptions = {}): RunningProgram {
  let finish: (outcome: Outcome) => void;
  const outcome = new Promise<Outcome>((resolve) => {
    finish = resolve;
  });
  const settings = {
    cwd: options.cwd,
    env: { ...process.env, ...options.env },
    maxBuffer: 256 * 1024 * 1024,
    timeout: 110_000,
  };
  const child = execFile(program, args, settings, (_error, stdout, stderr) =>
    finish({ exitCode: child.exitCode, stdout, stderr }),
  );
  // A program may exit without reading its input; its exit code tells the story.
  child.stdin?.on('error', () => {}).end(options.input);
  return Object.assign(outcome, { signal: (name: NodeJS.Signals): void => void child.kill(name) });
}
