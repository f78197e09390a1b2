// `stint dump`.
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { addConnectionFlags, type ConnectionFlags, connect } from '../client/connection.ts';
import { save } from '../client/save.ts';
import { flag, nonEmpty } from '../flags/values.ts';

interface DumpFlags extends ConnectionFlags {
  readonly output?: string;
}

async function dump(database: string | undefined, flags: DumpFlags, command: Command): Promise<void> {
  if (database === undefined && !(flags.url && new URL(flags.url).pathname.length > 1)) {
    command.error('error: name a database, as in `stint dump shop`');
  }
  const { dumpDatabase } = await import('./dump.ts');
  const client = await connect(flags, 'stint dump', database);
  try {
    const pieces = dumpDatabase(client);
    await (flags.output ? save(pieces, flags.output) : pipeline(pieces, process.stdout));
  } finally {
    await client.end();
  }
}

export function addDumpCommand(program: Command): void {
  const command = program
    .command('dump')
    .description('write one database, at one snapshot, as SQL that Stint and PostgreSQL load')
    .argument('[database]', 'unless --url names it', nonEmpty)
    .addOption(flag('-o, --output <file>', 'instead of the standard output').argParser(nonEmpty));
  addConnectionFlags(command).action(dump);
}
