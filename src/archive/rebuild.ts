// Makes a database's store from its base and log in an archive.
// 1. Each pack is read once, for all the databases, and their parts are verified and put in files.
// 2. A part is accepted only under the nonce that its pack's index gives, so none can be moved or swapped.

import { appendFile, type FileHandle, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { awaited, complete, type Task } from '../base/task.ts';
import type { Store, StoreHost } from '../storage/contract.ts';
import { restoreStore } from '../storage/history/restore.ts';
import { openSeed, openStore, PageCache } from '../storage/store/open.ts';
import { decodeBatch } from './batches.ts';
import type { Choice } from './choose.ts';
import { damaged, decrypt, inflate } from './encryption.ts';
import { hasPack, type IndexEntry, mergeRuns, type PackRuns, runsFrom } from './lines.ts';
import { type NodeFolder, READS_AT_ONCE } from './node-folder.ts';

interface Wanted {
  readonly choice: Choice;
  /** Emptied once the log has passed the moment. */
  logPacks: PackRuns;
}

interface FoundPart {
  readonly wanted: Wanted;
  readonly entry: IndexEntry;
  readonly bytes: Buffer;
}

const LENGTH_BYTES = 4;
const CACHE_BYTES = 128 * 2 ** 20;

const HOST: StoreHost = {
  checkPages() {},
  checkTransactionBytes() {},
  chargeWrite() {},
  runInBackground: (task) => void setImmediate(() => complete(task)),
  read: (_likelyBytes, start) => awaited(start(), 'io'),
};

function spoolPath(scratch: string, { line }: Choice, kind: 'base' | 'log'): string {
  return join(scratch, `${line.id}.${kind}`);
}

export async function download(
  choices: readonly Choice[],
  scratch: string,
  report: (done: number, total: number) => void,
): Promise<void> {
  const plans = [...new Set(choices.map(({ folder }) => folder))].map((folder) => {
    const wanted = choices.filter((choice) => choice.folder === folder).map(wantedFor);
    const runs = mergeRuns(wanted.flatMap(({ choice, logPacks }) => [...choice.base.packs, ...logPacks]));
    const packs = runs.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, at) => first + at));
    return { folder, byLine: new Map(wanted.map((each) => [each.choice.line.id, each])), packs };
  });
  const total = plans.reduce((sum, { packs }) => sum + packs.length, 0);
  let done = 0;
  for (const { folder, byLine, packs } of plans) {
    const needing = (pack: number): Wanted[] =>
      [...byLine.values()].filter(
        ({ choice, logPacks }) => hasPack(logPacks, pack) || hasPack(choice.base.packs, pack),
      );
    for (let at = 0; at < packs.length; at += READS_AT_ONCE) {
      const batch = packs.slice(at, at + READS_AT_ONCE).filter((pack) => needing(pack).length > 0);
      const reads = await Promise.allSettled(batch.map((pack) => readParts(folder, pack, byLine)));
      for (const [index, read] of reads.entries()) {
        if (read.status === 'fulfilled') await spool(folder.packName(batch[index]), read.value, scratch);
        else if (needing(batch[index]).length > 0) throw lackedBy(read.reason, needing(batch[index]));
      }
      done += Math.min(READS_AT_ONCE, packs.length - at);
      report(done, total);
    }
  }
}

function wantedFor(choice: Choice): Wanted {
  const { line, base } = choice;
  return { choice, logPacks: line.tail.position > base.position ? runsFrom(line.logPacks, base.logFromPack) : [] };
}

function lackedBy({ message }: Error, wanted: readonly Wanted[]): Error {
  const others = wanted.length > 1 ? ` and ${wanted.length - 1} more` : '';
  return new Error(
    `${message}. It is needed for "${wanted[0].choice.name}"${others}; an earlier --as-of may do without it.`,
  );
}

/** One request takes everything from the first part that is wanted to the last. */
async function readParts(folder: NodeFolder, pack: number, byLine: ReadonlyMap<string, Wanted>): Promise<FoundPart[]> {
  let { index, offset } = await folder.index(pack);
  const places: { wanted: Wanted; entry: IndexEntry; offset: number }[] = [];
  for (const entry of index.entries) {
    const wanted = byLine.get(entry.line);
    if (wanted && (entry.tail ? hasPack(wanted.logPacks, pack) : entry.base === wanted.choice.base.id))
      places.push({ wanted, entry, offset });
    offset += entry.length;
  }
  const [first, last] = [places.at(0), places.at(-1)];
  if (!first || !last) return [];
  const bytes = await folder.readPack(pack, {
    offset: first.offset,
    length: last.offset + last.entry.length - first.offset,
  });
  return places.map(({ offset, ...part }) => ({
    ...part,
    bytes: bytes.subarray(offset - first.offset, offset - first.offset + part.entry.length),
  }));
}

async function spool(name: string, parts: readonly FoundPart[], scratch: string): Promise<void> {
  const files = new Map<string, Buffer[]>();
  for (const { wanted, entry, bytes } of parts) {
    const { choice } = wanted;
    if (entry.tail && wanted.logPacks.length === 0) continue;
    const plain = decrypt(
      Buffer.from(choice.line.key, 'base64'),
      Buffer.from(entry.nonce, 'base64'),
      bytes,
      entry.line,
    );
    if (!plain) throw lackedBy(damaged(name, 'has been cut or altered'), [wanted]);
    const [path, length] = [spoolPath(scratch, choice, entry.tail ? 'log' : 'base'), Buffer.alloc(LENGTH_BYTES)];
    length.writeUInt32BE(plain.length);
    if (!files.has(path)) files.set(path, []);
    files.get(path)?.push(length, plain);
    if (entry.tail && entry.tail.timeMs > (choice.atMs ?? Number.POSITIVE_INFINITY)) wanted.logPacks = [];
  }
  for (const [path, pieces] of files) await appendFile(path, Buffer.concat(pieces));
}

/** Reads back the parts that `download` has put in one file. */
class Spool {
  private constructor(
    private readonly file: FileHandle,
    readonly bytes: number,
    public offset = 0,
  ) {}

  static async open(path: string): Promise<Spool> {
    const file = await open(path, 'a+');
    await rm(path);
    return new Spool(file, (await file.stat()).size);
  }

  async next(): Promise<Buffer | undefined> {
    if (this.offset === this.bytes) return undefined;
    return inflate(await this.take((await this.take(LENGTH_BYTES)).readUInt32BE()));
  }

  close(): Promise<void> {
    return this.file.close();
  }

  private async take(length: number): Promise<Buffer> {
    const { buffer } = await this.file.read(Buffer.alloc(length), 0, length, this.offset);
    this.offset += length;
    return buffer;
  }
}

let cache: PageCache | undefined;

/** After `download`. It gives the store open. `report` may throw, to give up. */
export async function rebuild(
  choice: Choice,
  scratch: string,
  directory: string,
  report: (percent: number) => void,
): Promise<Store> {
  const { name, line, base, atMs } = choice;
  const [pages, log] = await Promise.all(
    (['base', 'log'] as const).map((kind) => Spool.open(spoolPath(scratch, choice, kind))),
  );
  function* nextIn(spool: Spool): Task<Buffer | undefined> {
    report(Math.floor((100 * (pages.offset + log.offset)) / Math.max(1, pages.bytes + log.bytes)));
    return yield* awaited(spool.next(), 'io');
  }
  const incomplete = (): Error => damaged(`what it has of database "${name}"`, 'is incomplete');
  cache ??= new PageCache(CACHE_BYTES, Number.MAX_SAFE_INTEGER);
  try {
    const seed = await openSeed(directory, HOST.chargeWrite);
    try {
      for (let count = 1; count <= base.parts; count++) {
        const bytes = await complete(nextIn(pages));
        if (!bytes) throw incomplete();
        await complete(seed.add({ entries: decodeBatch(bytes), isLast: count === base.parts }));
      }
    } finally {
      await complete(seed.close());
    }
    const logAfter = (position: number) => {
      if (position !== base.position) throw incomplete();
      return { next: () => nextIn(log) };
    };
    const { position } = await complete(restoreStore(directory, cache, HOST, { logAfter, untilMs: atMs }));
    if ((atMs === undefined || atMs >= line.tail.timeMs) && position < line.tail.position) throw incomplete();
  } finally {
    await Promise.all([pages.close(), log.close()]);
  }
  return openStore(directory, cache, HOST);
}
