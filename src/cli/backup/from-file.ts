// `stint restore` of a backup, from a file or a pipe.

import { createReadStream, createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { connectorFor, interruption } from '../client/maintenance.ts';
import { blocksOf, listing, readContents } from './contents.ts';
import { Restore } from './restore.ts';
import { type RestoreFlags, requestFor, withScratch } from './restore-flags.ts';

export async function restoreFile(file: string, names: string[], flags: RestoreFlags): Promise<void> {
  const found = file === '-' ? undefined : await stat(file);
  if (found?.isFile()) return restore(file, names, flags, interruption);
  if (found?.isDirectory()) throw new Error(`${file} is a folder. For an archive, write --archive ${file}`);
  // A backup is verified whole before any of it is loaded, and a pipe can be read only once.
  const signal = interruption();
  await withScratch(async (folder) => {
    const copy = join(folder, 'backup');
    await pipeline(found ? createReadStream(file) : process.stdin, createWriteStream(copy), { signal });
    await restore(copy, names, flags, () => signal);
  });
}

async function restore(file: string, names: string[], flags: RestoreFlags, signalOf: () => AbortSignal): Promise<void> {
  const contents = await readContents(file, flags.quiet);
  const { databases, system, failures } = contents;
  const missing = names.find((name) => !databases.has(name));
  const failed = failures.find(({ name }) => name === missing);
  if (failed) throw new Error(`database "${missing}" could not be saved in this backup: ${failed.failure}`);
  if (missing !== undefined) throw new Error(`the backup has no database "${missing}"; --list shows what it has`);
  if (flags.list) return void process.stdout.write(listing(contents));
  const chosen = [...databases.values()].filter(({ name }) => names.length === 0 || names.includes(name));
  const isWhole = names.length === 0 && !flags.as;
  const request = requestFor(chosen, isWhole ? system : undefined, flags);
  const job = new Restore(
    await connectorFor(flags, 'stint restore'),
    signalOf(),
    flags.skipCheck ?? false,
    flags.quiet,
  );
  await job.run(blocksOf(file), request, isWhole ? failures : []);
}
