// `stint sql`.
import { createReadStream } from 'node:fs';
import type { Command } from 'commander';
import { addConnectionFlags, type ConnectionFlags, connect } from '../client/connection.ts';
import { flag, nonEmpty } from '../flags/values.ts';
import type { Format } from './output.ts';

interface SqlFlags extends ConnectionFlags {
  readonly database?: string;
  readonly file?: string;
  readonly format: Format;
  readonly singleTransaction?: boolean;
}

async function sql(text: string | undefined, flags: SqlFlags, command: Command): Promise<void> {
  const { file, format, singleTransaction = false } = flags;
  const isPrompt = text === undefined && file === undefined && process.stdin.isTTY;
  if (text !== undefined && file !== undefined) command.error('error: give either SQL or --file, not both');
  if (isPrompt && singleTransaction) command.error('error: --single-transaction needs SQL or --file');
  const { Runner } = await import('./runner.ts');
  const client = await connect(flags, 'stint sql', flags.database);
  const runner = new Runner(client, format);
  try {
    if (isPrompt) return await (await import('./prompt.ts')).prompt(runner);
    const { runArgument, runFile } = await import('./script.ts');
    const input = file === undefined || file === '-' ? undefined : file;
    const script = (): Promise<boolean> =>
      text === undefined
        ? runFile(runner, input ? createReadStream(input) : process.stdin, input ?? 'stdin')
        : runArgument(runner, text);
    if (!(await runner.runWhole(script, singleTransaction))) process.exitCode = 1;
  } finally {
    await client.end();
  }
}

const HELP = `
Statements run one by one, and the first error stops them with exit code 1.

Examples:
  stint sql "CREATE DATABASE shop cpu_rate = 100000"
  stint sql -d shop -f schema.sql
  stint sql -d shop "COPY items FROM STDIN (FORMAT csv, HEADER)" < items.csv
  stint sql -d shop --format json "SELECT * FROM items"
  stint sql -d shop`;

export function addSqlCommand(program: Command): void {
  const command = program
    .command('sql')
    .description('run SQL from an argument, a file or a prompt')
    .argument('[sql]', 'without it, the standard input or a prompt')
    .addOption(flag('-d, --database <name>', "by default the URL's, or else system").argParser(nonEmpty))
    .addOption(flag('-f, --file <file>', 'a script in UTF-8').argParser(nonEmpty))
    .addOption(flag('--format <name>', 'how rows are printed').choices(['table', 'csv', 'json']).default('table'))
    .addOption(flag('-1, --single-transaction', 'commit all the statements or none'));
  addConnectionFlags(command).addHelpText('after', HELP).action(sql);
}
