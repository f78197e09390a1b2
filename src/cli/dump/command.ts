// `stint dump`.
import { createWriteStream } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { addConnectionFlags, type ConnectionFlags, connect } from '../connection.ts';
import { flag, nonEmpty } from '../flags.ts';

interface DumpFlags extends ConnectionFlags {
  readonly output?: string;
}

/** A dump that fails leaves an older file of that name as it was. */
async function save(pieces: AsyncIterable<string | Buffer>, path: string): Promise<void> {
  const existing = await stat(path).catch(() => undefined);
  if (existing && !existing.isFile()) throw new Error(`--output ${path} is not a plain file`);
  const partial = `${path}.${process.pid}.partial`;
  try {
    await pipeline(pieces, createWriteStream(partial, { mode: 0o600, flush: true }));
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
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
