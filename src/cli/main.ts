// The `stint` command. It exits with 2 for a mistake in its use, and with 1 for any other failure.
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { addBackupCommands } from './backup/command.ts';
import { addBenchCommand } from './bench.ts';
import { addCheckCommand } from './check.ts';
import { addDemoCommand } from './demo.ts';
import { addDumpCommand } from './dump/command.ts';
import { addResetPasswordCommand } from './reset-password.ts';
import { addServeCommand } from './serve.ts';
import { addSqlCommand } from './sql/command.ts';
import { addTopCommand } from './top/command.ts';

const USAGE_EXIT_CODE = 2;

// The path is from dist/src/cli, where this runs.
const { version } = createRequire(import.meta.url)('../../../package.json');

const program = new Command('stint')
  .description('A SQL server that meters every database and keeps one from hurting another')
  .version(version)
  .showHelpAfterError('Add --help for the flags.')
  .addHelpText('after', '\nExit codes: 0 for success, 1 for a failure, 2 for an unknown flag or a bad value.')
  .exitOverride();
addServeCommand(program);
addSqlCommand(program);
addTopCommand(program);
addDumpCommand(program);
addBackupCommands(program);
addCheckCommand(program);
addResetPasswordCommand(program);
addDemoCommand(program);
addBenchCommand(program);
program
  .command('version')
  .description('show the versions of Stint, of its time zone rules and of Node')
  .action(async () => {
    const { ZONE_DATA_VERSION } = await import('../sql/types/datetime/zones.ts');
    process.stdout.write(`stint ${version}\ntzdata ${ZONE_DATA_VERSION}\nnode ${process.versions.node}\n`);
  });

// A reader such as `head` may leave early, which needs no message.
process.stdout.on('error', ({ code, message }: NodeJS.ErrnoException) => {
  if (code !== 'EPIPE') process.stderr.write(`error: cannot write the output: ${message}\n`);
  process.exit(1);
});

try {
  await program.parseAsync();
} catch (error) {
  // Commander has already printed its own errors.
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : USAGE_EXIT_CODE);
  const { message, hint } = error as Error & { hint?: string };
  process.stderr.write(`error: ${message}\n${hint ? `hint: ${hint}\n` : ''}`);
  process.exit(1);
}
