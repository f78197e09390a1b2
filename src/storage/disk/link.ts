// Makes a second level folder that shares the first one's table files, which level never changes.
// 1. The new folder is the old one as a crash would have left it: one state of its MANIFEST, with the logs after that.
// 2. Only the tables that the MANIFEST lists are linked. Level would reuse any other's number, and so overwrite it.

import { link, mkdir, readdir, readFile, unlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { LIMITS } from '../../base/limits.ts';
import { ifMissing, syncFolder } from './folders.ts';
import { firstLiveLog, liveTables, readRecords } from './log-file.ts';
import { LevelDamage } from './witness.ts';

/** Level deletes files while it compacts. Each attempt keeps the links of the last, so they get shorter. */
const ATTEMPTS = 20;

export interface LevelImage {
  readonly tables: ReadonlySet<string>;
  /** The contents of the files that level appends to, by name. */
  readonly files: ReadonlyMap<string, Buffer>;
}

function numbered(number: number, extension: string): string {
  return `${String(number).padStart(6, '0')}.${extension}`;
}

/** Nothing but level's own compactions may write to the folder meanwhile. */
export async function readImage(directory: string): Promise<LevelImage> {
  const current = await readFile(join(directory, 'CURRENT'));
  const files = new Map<string, Buffer>([['CURRENT', current]]);
  const add = async (name: string): Promise<readonly Buffer[]> => {
    const bytes = await readFile(join(directory, name));
    const { records, soundBytes, isDamaged } = await readRecords(bytes);
    if (isDamaged) throw new LevelDamage(`${name} is unreadable after byte ${soundBytes}`);
    files.set(name, bytes.subarray(0, soundBytes));
    return records;
  };
  const edits = await add(current.toString('latin1').trim());
  const firstLog = firstLiveLog(edits);
  const isLater = (name: string): boolean => /^\d+\.log$/.test(name) && Number.parseInt(name, 10) > firstLog;
  for (const name of [numbered(firstLog, 'log'), ...(await readdir(directory)).filter(isLater)]) await add(name);
  return { tables: new Set([...liveTables(edits)].map((number) => numbered(number, 'ldb'))), files };
}

/** `capture` calls `readImage`. Gives the image that the new folder has, once that is synced. */
export async function linkLevel<Image extends LevelImage>(
  source: string,
  target: string,
  capture: () => Promise<Image>,
): Promise<Image> {
  await mkdir(target, { recursive: true });
  const linking = pLimit(LIMITS.transfersInFlight);
  const linked = new Set<string>();
  const add = async (name: string): Promise<void> => {
    const isLinked = await link(join(source, name), join(target, name)).then(() => true, ifMissing);
    if (isLinked) linked.add(name);
  };
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const image = await capture().catch(ifMissing);
    if (!image) continue;
    const lacking = (): string[] => [...image.tables].filter((name) => !linked.has(name));
    await linking.map(lacking(), add);
    if (lacking().length > 0) continue;
    for (const name of linked) if (!image.tables.has(name)) await unlink(join(target, name));
    await linking.map(image.files, ([name, bytes]) => writeFile(join(target, name), bytes, { flush: true }));
    await syncFolder(target);
    return image;
  }
  throw new LevelDamage('some of its files are missing');
}
