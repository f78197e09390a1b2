// Runs another project's load generator against a database.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Database } from '../servers/database.ts';

const LINES_SHOWN = 5;

/** The program finds the database by libpq's variables. Lines that `read` does not take explain a failure. */
export async function runGenerator(
  program: string,
  args: readonly string[],
  database: Database,
  read: (line: string) => boolean = () => false,
): Promise<void> {
  const url = new URL(database.url);
  const env = {
    ...process.env,
    PGHOST: url.hostname,
    PGPORT: url.port || '5432',
    PGUSER: decodeURIComponent(url.username),
    PGPASSWORD: decodeURIComponent(url.password),
    PGDATABASE: database.name,
  };
  const child = spawn(program, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  const abort = (): void => void child.kill();
  process.once('exit', abort);
  const unread = new Set<string>();
  for (const output of [child.stdout, child.stderr]) {
    createInterface(output).on('line', (line) => read(line) || unread.add(line));
  }
  const [exitCode] = await once(child, 'close')
    .catch((error: Error) => Promise.reject(new Error(`could not run ${program} from PATH: ${error.message}`)))
    .finally(() => process.off('exit', abort));
  const complaints = [...unread].filter((line) => /^FATAL|^invalid|error:/.test(line));
  if (exitCode === 0 && complaints.length === 0) return;
  const shown = complaints.length > 0 ? complaints : [...unread];
  throw new Error(`${program} failed:\n${shown.slice(-LINES_SHOWN).join('\n')}`);
}
