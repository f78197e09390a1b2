// A file in the data folder with the pack of the node's newest manifest. By it a node notices that its folder has been
// put back from an older copy, and does not write its old catalog over the archive's, with the keys that are in it.

import { constants, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ifMissing } from '../../storage/disk/folders.ts';

const FILE = 'archive-witness';

/** Before that manifest is written. It is overwritten in place, which a full disk allows. The number never falls. */
export async function noteManifest(dataDirectory: string, pack: number): Promise<void> {
  const flag = constants.O_WRONLY | constants.O_CREAT;
  const text = String(Math.max(pack, await readWitness(dataDirectory))).padStart(12, '0');
  await writeFile(join(dataDirectory, FILE), text, { flag, flush: true });
}

export async function checkManifest(dataDirectory: string, pack: number): Promise<void> {
  if (pack <= (await readWitness(dataDirectory))) return;
  throw new Error(
    'the archive is newer than this data folder, which must be an old copy. Restore the archive into a new node, or give this one another --archive',
  );
}

async function readWitness(dataDirectory: string): Promise<number> {
  return Number(await readFile(join(dataDirectory, FILE), 'utf8').catch(ifMissing)) || 0;
}
