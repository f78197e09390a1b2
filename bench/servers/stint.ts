// A throwaway Stint node on loopback, with its default settings.

import { randomUUID } from 'node:crypto';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { launch, type Server } from './server.ts';

/** This file runs from dist/bench/servers/. */
export const COMMAND = fileURLToPath(new URL('../../../bin/stint.cjs', import.meta.url));

/** One for the whole run, so that a node can be started again on a folder that `settings` names. */
const password = process.env.STINT_ADMIN_PASSWORD || randomUUID();

interface Build {
  /** The `stint.cjs` of another build than this one. */
  readonly command?: string;
  readonly env?: Record<string, string>;
}

/** `nodeFlags` are for Node itself. Stint's own settings come from `settings` and the STINT_ variables. */
export async function startStint(
  nodeFlags: readonly string[] = [],
  settings: readonly string[] = [],
  { command = COMMAND, env }: Build = {},
): Promise<Server> {
  const directory = await mkdtemp(join(tmpdir(), 'stint-bench-'));
  const flags = ['--data-dir', directory, '--host', '127.0.0.1', '--pg-port', '0', '--http-port', '0', ...settings];
  const { pid, match, stop } = await launch(process.execPath, [...nodeFlags, command, 'serve', ...flags], {
    env: { ...process.env, ...env, STINT_ADMIN_PASSWORD: password, STINT_DRAIN_TIMEOUT: '0' },
    directory,
    ready: /postgres:\/\/\S+:(\d+)\/[\s\S]*?(https?:\/\/\S+:\d+)\//,
    stopSignal: 'SIGTERM',
    abortSignal: 'SIGKILL',
  });
  return {
    name: 'Stint',
    url: `postgres://admin:${encodeURIComponent(password)}@127.0.0.1:${match[1]}/system`,
    httpUrl: match[2],
    pid,
    stop,
  };
}
