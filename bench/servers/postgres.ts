// A throwaway PostgreSQL on loopback, from `initdb` and `postgres` on PATH, with its default durability.

import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chown, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort } from './ports.ts';
import { launch, type Server } from './server.ts';

/** PostgreSQL refuses to run as root. */
export const NOBODY = { uid: 65_534, gid: 65_534 };

export const REFERENCE_VERSION = 18;

/** Takes what one of PostgreSQL's programs prints for `--version`. */
export function isReferenceVersion(version: string): boolean {
  return version.includes(`(PostgreSQL) ${REFERENCE_VERSION}.`);
}

/** `settings` are those of postgresql.conf. It uses UTF-8, the C collation and UTC, as Stint does. */
export async function startPostgres(settings: Record<string, string | number> = {}): Promise<Server> {
  const directory = await mkdtemp(join(tmpdir(), 'stint-postgres-'));
  const user = process.getuid?.() === 0 ? NOBODY : undefined;
  const password = randomUUID();
  await initialise(directory, password, user);
  const port = await freePort();
  const all = { listen_addresses: '127.0.0.1', port, unix_socket_directories: '', timezone: 'UTC', ...settings };
  const args = Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
  const { pid, stop } = await launch('postgres', ['-D', 'data', ...args], {
    ...user,
    cwd: directory,
    directory,
    ready: /ready to accept connections/,
    stopSignal: 'SIGINT',
    abortSignal: 'SIGQUIT',
  });
  return { name: 'PostgreSQL', url: `postgres://postgres:${password}@127.0.0.1:${port}/postgres`, pid, stop };
}

async function initialise(directory: string, password: string, user: typeof NOBODY | undefined): Promise<void> {
  const args = ['-D', 'data', '-U', 'postgres', '-A', 'scram-sha-256', '--pwfile=password', '-E', 'UTF8'];
  try {
    const { stdout: version } = await promisify(execFile)('initdb', ['--version']);
    if (!isReferenceVersion(version)) {
      throw new Error(`the reference is PostgreSQL ${REFERENCE_VERSION}, but PATH has ${version.trim()}`);
    }
    if (user) await chown(directory, user.uid, user.gid);
    await writeFile(join(directory, 'password'), password);
    await promisify(execFile)('initdb', [...args, '--locale=C', '--no-sync'], { ...user, cwd: directory });
  } catch (error) {
    await rm(directory, { recursive: true, force: true });
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    throw new Error("initdb is not on PATH: add PostgreSQL's bin folder to it", { cause: error });
  }
}
