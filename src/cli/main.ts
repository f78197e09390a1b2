// The `stint` command. It exits with 2 for a mistake in its use, and with 1 for any other failure.
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { addBenchCommand } from './bench.ts';
import { addDumpCommand } from './dump/command.ts';
import { addServeCommand } from './serve.ts';

const USAGE_EXIT_CODE = 2;

// The path is from dist/src/cli, where this runs.
const { version } = createRequire(import.meta.url)('../../../package.json');

const program = new Command('stint')
  .description('A SQL server that meters every database and keeps one from hurting another')
  .version(version)
  .exitOverride();
addServeCommand(program);
addBenchCommand(program);
addDumpCommand(program);

try {
  await program.parseAsync();
} catch (error) {
  // Commander has already printed its own errors.
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : USAGE_EXIT_CODE);
  process.stderr.write(`error: ${error instanceof Error ? error.message : error}\n`);
  process.exit(1);
}
