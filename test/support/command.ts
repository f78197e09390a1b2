// The built `stint` command, as a client of a test node.
import { ADMIN_PASSWORD, STINT, type TestNode } from './node.ts';
import { type RunningProgram, type RunOptions, runProgram } from './programs.ts';

export function clientEnv(node: TestNode): Record<string, string> {
  return { STINT_PG_PORT: String(node.pgPort), STINT_ADMIN_PASSWORD: ADMIN_PASSWORD };
}

export function stint(node: TestNode, args: readonly string[], options: RunOptions = {}): RunningProgram {
  return runProgram(process.execPath, [STINT, ...args], { ...options, env: { ...clientEnv(node), ...options.env } });
}
