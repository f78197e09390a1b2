// `stint restore --archive`. It rebuilds each database's store in a temporary folder, and loads that as it would a
// backup. So the node needs neither the archive's credentials nor its key.

import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Choice, choose, earliestOf, findDatabase, readSources, type Source } from '../../archive/choose.ts';
import type { Archive } from '../../archive/location.ts';
import type { ArchivedDatabase } from '../../archive/node-folder.ts';
import { download, rebuild } from '../../archive/rebuild.ts';
import { ByteWriter } from '../../base/bytes.ts';
import { formatMoment } from '../../base/moments.ts';
import { complete, type Task } from '../../base/task.ts';
import { ADMIN_USER } from '../../catalog/contract.ts';
import { SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { type Description, describeDatabase, describeSystem } from '../../catalog/description.ts';
import { sendRecords } from '../../commands/backup/backup.ts';
import { PAGE_BYTES, type Store } from '../../storage/contract.ts';
import { connectorFor, interruption } from '../client/maintenance.ts';
import { archiveOf } from '../flags/archive.ts';
import { counted, Progress } from '../terminal/progress.ts';
import { printable } from '../terminal/table.ts';
import type { Block } from './format.ts';
import { isLoadingName, Restore } from './restore.ts';
import { type RestoreFlags, requestFor, withScratch } from './restore-flags.ts';

interface Target {
  /** Its size is known only once its store has been rebuilt. */
  readonly saved: Description & { bytes: number };
  /** Absent for a database that was never used. */
  readonly choice: Choice | undefined;
}

/** A block is restored as one transaction. */
const BLOCK_BYTES = 1024 * 1024;
const NO_SESSION = 0;

export async function restoreArchive(names: string[], flags: RestoreFlags): Promise<void> {
  const progress = new Progress(flags.quiet);
  const all = await readSources((await archiveOf(flags)) as Archive, flags.fromNode);
  if (all.length === 0)
    throw new Error(`${flags.archive} holds no archive${flags.fromNode ? ` of node ${flags.fromNode}` : ''}`);
  if (flags.list) return void process.stdout.write(all.flatMap(listing).map(printable).join('\n').concat('\n'));
  if (flags.asOf !== undefined && flags.asOf > Date.now())
    throw new Error(`that time has not come yet: it is now ${formatMoment(Date.now())}`);
  const source = all.find(({ manifest }) => manifest.databases.length > 0) ?? all[0];
  const targets =
    names.length > 0
      ? [...new Set(names)].map((name) => targetOf(...findDatabase(all, name, flags.asOf), flags, progress))
      : everything(source, all, flags, progress);
  const { settings, users } = source.manifest;
  const system = describeSystem({ name: SYSTEM_DATABASE, owner: ADMIN_USER }, settings, users);
  const databases = targets.map(({ saved }) => saved);
  const request = requestFor(databases, names.length === 0 && !flags.as ? system : undefined, flags);
  const signal = interruption();
  const job = new Restore(await connectorFor(flags, 'stint restore'), signal, flags.skipCheck ?? false, flags.quiet);
  await withScratch((folder) => job.run(blocksOf(targets, folder, progress, signal), request, []));
}

function targetOf(source: Source, database: ArchivedDatabase, { asOf }: RestoreFlags, progress: Progress): Target {
  const { choice, warning } = choose(source, database, asOf);
  if (warning) progress.warn(warning);
  return {
    saved: { ...describeDatabase(database.record, source.manifest.settings, (id) => source.users.get(id)), bytes: 0 },
    choice,
  };
}

/** It goes on past a database that the archive does not have for that time, and then ends with an error. */
function everything(source: Source, all: readonly Source[], flags: RestoreFlags, progress: Progress): Target[] {
  for (const { manifest, nodes } of all) {
    if (manifest === source.manifest || manifest.databases.length === 0) continue;
    const count = counted(manifest.databases.length, 'database');
    progress.warn(
      `the archive also has ${count} of an earlier node; for those, add --from-node ${nodes[0].folder.nodeId}`,
    );
  }
  const atMs = flags.asOf ?? Number.POSITIVE_INFINITY;
  const existing = source.manifest.databases.filter(
    ({ record, droppedAtMs }) =>
      (record.createdAtMs ?? 0) <= atMs &&
      (droppedAtMs === undefined || droppedAtMs > atMs) &&
      !isLoadingName(record.name),
  );
  const names = new Set<string>();
  return existing.flatMap((database) => {
    const { name, id } = database.record;
    try {
      if (names.has(name))
        throw new Error(`two databases have had the name "${name}": restore ${id} by that id, with --as`);
      names.add(name);
      return [targetOf(source, database, flags, progress)];
    } catch (error) {
      process.stderr.write(`error: ${printable((error as Error).message)}\n`);
      process.exitCode = 1;
      return [];
    }
  });
}

function listing(source: Source): string[] {
  const { manifest, nodes } = source;
  const lines = manifest.databases.map((database) => {
    const { record, droppedAtMs } = database;
    const earliestMs = earliestOf(source, database);
    const reach = earliestMs === undefined ? 'not archived yet' : `from ${formatMoment(earliestMs)}`;
    const dropped = droppedAtMs === undefined ? '' : `, dropped at ${formatMoment(droppedAtMs)}, id ${record.id}`;
    return `  ${record.name}: ${reach}, owned by ${record.owner}${dropped}`;
  });
  const heads = nodes.map((node) => `node ${node.folder.nodeId}: up to ${formatMoment(node.manifest.completeAtMs)}`);
  return [...heads, ...lines, `  ${counted(manifest.users.length, 'user')}, and the system's settings`];
}

/** Every object is read and verified before the first block is given. */
async function* blocksOf(
  targets: readonly Target[],
  folder: string,
  progress: Progress,
  signal: AbortSignal,
): AsyncIterable<Block> {
  const choices = targets.flatMap(({ choice }) => choice ?? []);
  await download(choices, folder, (done, total) => {
    signal.throwIfAborted();
    progress.update(`read ${done} of ${counted(total, 'object')}`);
  });
  for (const { saved, choice } of targets) {
    yield { kind: 'database', description: saved };
    if (!choice) continue;
    const directory = join(folder, 'store');
    const store = await rebuild(choice, folder, directory, (percent) => {
      signal.throwIfAborted();
      progress.update(`${saved.name}: rebuilt ${percent}%`);
    });
    try {
      const [{ diskPages, memoryPages }, { timeMs }] = [store.usage(), store.past.latest];
      if (timeMs > 0) progress.say(`${saved.name}: its last commit is of ${formatMoment(timeMs)}`);
      saved.bytes = (diskPages + memoryPages) * PAGE_BYTES;
      for await (const records of recordsOf(store)) yield { kind: 'records', records };
    } finally {
      await complete(store.close());
      await rm(directory, { recursive: true });
    }
  }
}

async function* recordsOf(store: Store): AsyncIterable<Buffer> {
  const transaction = store.begin('read committed', NO_SESSION);
  const view = transaction.openView();
  let block: Buffer | undefined;
  const sink = {
    out: new ByteWriter(2 * BLOCK_BYTES),
    get isFull(): boolean {
      return this.out.end >= BLOCK_BYTES;
    },
    *send(): Task {
      block = Buffer.from(this.out.bytes.subarray(0, this.out.end));
      this.out.end = 0;
      yield;
    },
  };
  const reading = sendRecords(transaction.contents(view), view, sink);
  function* nextBlock(): Task<Buffer | undefined> {
    block = undefined;
    while (!block) {
      const step = reading.next();
      if (step.done) break;
      yield step.value;
    }
    return block;
  }
  try {
    for (let next = await complete(nextBlock()); next?.length; next = await complete(nextBlock())) yield next;
  } finally {
    view.release();
    transaction.rollback();
  }
}
