// Opens a level folder without trusting level to replay its logs: it skips what it cannot read, and then deletes it.
// 1. Nothing in the folder changes until every log has been read and verified.
// 2. Each log then has a second name, which level leaves alone, until the store is known to hold all its changes.
//    Those that level has missed are written again.
// 3. Nothing else is written while a second name exists, so after a crash at any step the next opening starts over.
// 4. A folder is taken for a new one only if it has no data and no witness.

import { link, mkdir, readdir, readFile, stat, truncate, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { type DatabaseOptions, Level } from 'level';
import { ifMissing, syncFolder } from './folders.ts';
import { changesOf, firstLiveLog, readRecords } from './log-file.ts';
import { LevelDamage, type Witness } from './witness.ts';

const KEPT = '.kept';
const LOG_NAME = /^\d+\.log(\.kept)?$/;
const DATA_NAME = /^\d+\.(log|ldb)/;
const KEYS_PER_STEP = 128;
const RAW = { keyEncoding: 'buffer', valueEncoding: 'buffer', fillCache: false, sync: true };

interface LogFile {
  /** The name that level knows the file by, as opposed to its second name. */
  readonly path: string;
  /** Whether an earlier opening left its second name. */
  readonly wasKept: boolean;
  readonly batches: readonly Buffer[];
}

/** The caller has the folder to itself. `chargeRead` is told how many bytes of log there were to check. */
export async function openLevel<Key, Value>(
  directory: string,
  witness: Witness,
  options: DatabaseOptions<Key, Value>,
  chargeRead?: (bytes: number) => void,
): Promise<Level<Key, Value>> {
  await mkdir(directory, { recursive: true });
  const names = await readdir(directory);
  const isNew = !witness.exists && !names.some((name) => DATA_NAME.test(name));
  if (!isNew && !names.includes('CURRENT')) throw new LevelDamage('its CURRENT file is missing');
  const logs = await readLogs(directory, names, witness);
  chargeRead?.(logs.flatMap(({ batches }) => batches).reduce((bytes, { length }) => bytes + length, 0));
  const linked = logs.filter(({ wasKept }) => !wasKept);
  for (const { path } of linked) await link(path, path + KEPT);
  const level = new Level<Key, Value>(directory, { ...options, createIfMissing: isNew });
  try {
    // Try twice before believing in damage: level reports a passing failure to list the folder as missing files.
    await level.open().catch((error) => (codeOf(error) === 'LEVEL_CORRUPTION' ? level.open() : Promise.reject(error)));
    await restoreMissed(level as Level<unknown, unknown>, logs);
    for (const [index, { path }] of logs.entries()) {
      // An older log that outlasted a newer one would undo its changes.
      if (index > 0) await syncFolder(directory);
      await unlink(path + KEPT);
    }
    await witness.create();
    return level;
  } catch (error) {
    await level.close();
    // Another process has the store and goes on writing, so remove the second names before they go stale.
    if (codeOf(error) === 'LEVEL_LOCKED') for (const { path } of linked) await unlink(path + KEPT);
    throw error;
  }
}

function codeOf(error: unknown): string | undefined {
  return ((error as Error).cause as NodeJS.ErrnoException | undefined)?.code;
}

/** Reads the log files that may hold changes which no table file has, oldest first. */
async function readLogs(directory: string, names: readonly string[], witness: Witness): Promise<LogFile[]> {
  const logNames = new Set(names.filter((name) => LOG_NAME.test(name)).map((name) => name.replace(KEPT, '')));
  const firstLive = logNames.size > 1 ? await readFirstLiveLog(directory) : 0;
  const logs: LogFile[] = [];
  for (const name of [...logNames].sort((a, b) => Number.parseInt(a, 10) - Number.parseInt(b, 10))) {
    const [path, wasKept] = [join(directory, name), names.includes(name + KEPT)];
    if (!wasKept && Number.parseInt(name, 10) < firstLive) continue;
    const source = wasKept ? path + KEPT : path;
    const { records, soundBytes, isDamaged } = await readRecords(await readFile(source));
    if (isDamaged && witness.exists) throw new LevelDamage(`${name} is unreadable after byte ${soundBytes}`);
    if (isDamaged) await truncate(source, soundBytes);
    if (wasKept || records.length > 0) logs.push({ path, wasKept, batches: records });
  }
  return logs;
}

async function readFirstLiveLog(directory: string): Promise<number> {
  const name = (await readFile(join(directory, 'CURRENT'), 'latin1')).trim();
  if (!/^MANIFEST-\d+$/.test(name)) throw new LevelDamage('its CURRENT file names no MANIFEST');
  return firstLiveLog((await readRecords(await readFile(join(directory, name)))).records);
}

async function restoreMissed(level: Level<unknown, unknown>, logs: readonly LogFile[]): Promise<void> {
  const changes = await lastChanges(logs);
  const missed: typeof changes = [];
  for (let from = 0; from < changes.length; from += KEYS_PER_STEP) {
    const step = changes.slice(from, from + KEYS_PER_STEP);
    const keys = step.map(([key]) => key);
    const stored = await level.getMany<Buffer, Buffer | undefined>(keys, RAW);
    missed.push(...step.filter(([, value], at) => (value ? !stored[at]?.equals(value) : stored[at])));
  }
  if (missed.length === 0) return;
  // A log that level did not even list is still there, and the next opening would replay it over newer changes.
  for (const { path } of logs) if ((await stat(path).catch(ifMissing))?.size) await unlink(path);
  const batch = missed.map(([key, value]) =>
    value ? ({ type: 'put', key, value } as const) : ({ type: 'del', key } as const),
  );
  await level.batch<Buffer, Buffer>(batch, RAW);
}

async function lastChanges(logs: readonly LogFile[]): Promise<[key: Buffer, value: Buffer | undefined][]> {
  const byKey = new Map<string, [Buffer, Buffer | undefined]>();
  let count = 0;
  for (const batch of logs.flatMap(({ batches }) => batches)) {
    for (const change of changesOf(batch)) {
      byKey.set(change[0].toString('latin1'), change);
      if (++count % KEYS_PER_STEP === 0) await breathe();
    }
  }
  return [...byKey.values()];
}
