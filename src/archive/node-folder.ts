// One node's folder in an archive. No other node writes to it.
//
//   packs/<number>  the length of its index u32, the index as a document, and the parts that the index lists
//   manifest        the catalog and every database's lines, as of some pack
//   head            the newest pack and manifest, by which the loss of either shows
//
// 1. Packs are numbered without gaps, and each is created only if its number is free. So of two processes that
//    were started on copies of one data folder, only one goes on writing.
// 2. A pack is written before the manifest that covers it, and both before the head.

import pLimit from 'p-limit';
import type { DatabaseRecord } from '../catalog/databases.ts';
import type { SavedUser } from '../catalog/description.ts';
import type { ClusterOptions } from '../governor/options.ts';
import { damaged } from './encryption.ts';
import { extendLine, type IndexEntry, type Line } from './lines.ts';
import type { Archive } from './location.ts';
import type { ByteRange } from './objects.ts';

export interface ArchivedDatabase {
  readonly record: DatabaseRecord;
  readonly droppedAtMs?: number;
  /** It has never had a store, and so is empty. */
  readonly isUnused?: boolean;
  /** In a cluster, the node that is to archive it. */
  readonly primary?: string;
  readonly lines: readonly Line[];
}

export interface Progress {
  readonly lastPack: number;
  readonly writtenAtMs: number;
  /** Every commit of the node before this time is in the archive. */
  readonly completeAtMs: number;
}

export interface Manifest extends Progress {
  /** The same for all the nodes of a cluster. */
  readonly catalogId: string;
  readonly users: readonly SavedUser[];
  readonly settings: ClusterOptions;
  readonly databases: readonly ArchivedDatabase[];
}

export interface PackIndex extends Progress {
  readonly entries: readonly IndexEntry[];
}

export interface Head {
  readonly lastPack: number;
  readonly manifestPack: number;
}

export const NODES_FOLDER = 'nodes';
export const READS_AT_ONCE = 8;
const LENGTH_BYTES = 4;
/** Most indexes are shorter, and so take one request. */
const FIRST_READ_BYTES = 64 * 1024;
const LONGEST_INDEX_BYTES = 64 * 2 ** 20;

export class NodeFolder {
  private readonly path: string;

  constructor(
    private readonly archive: Archive,
    readonly nodeId: string,
  ) {
    this.path = `${NODES_FOLDER}/${nodeId}`;
  }

  packName(pack: number): string {
    return `${this.path}/packs/${String(pack).padStart(12, '0')}`;
  }

  /** The manifest, brought up to date from the packs after it. Undefined if the node has written none yet. */
  async load(): Promise<(Manifest & Head) | undefined> {
    const head = await this.read<Head>('head');
    const manifest = await this.read<Manifest>('manifest');
    if (!head && manifest) throw damaged(`${this.path}/head`, 'is missing');
    if ((manifest?.lastPack ?? 0) < (head?.manifestPack ?? 0))
      throw damaged(`${this.path}/manifest`, manifest ? 'has been replaced by an older one' : 'is missing');
    if (!head || !manifest) return undefined;
    const lines = new Map(manifest.databases.flatMap(({ lines }) => lines).map((line) => [line.id, line]));
    const numbers = Array.from({ length: head.lastPack - manifest.lastPack }, (_, at) => manifest.lastPack + 1 + at);
    let progress: Progress = manifest;
    const apply = (index: PackIndex): void => {
      progress = index;
      for (const { line, tail, length } of index.entries)
        if (tail && lines.has(line)) extendLine(lines.get(line) as Line, index.lastPack, tail, length);
    };
    for (const { index } of await pLimit(READS_AT_ONCE).map(numbers, (pack) => this.index(pack))) apply(index);
    // A crash may have come between a pack and the head.
    while (await this.archive.objects.get(this.packName(progress.lastPack + 1), { offset: 0, length: 1 }))
      apply((await this.index(progress.lastPack + 1)).index);
    const { lastPack, writtenAtMs, completeAtMs } = progress;
    return { ...manifest, manifestPack: manifest.lastPack, lastPack, writtenAtMs, completeAtMs };
  }

  /** With the offset of the first part. */
  async index(pack: number): Promise<{ index: PackIndex; offset: number }> {
    const name = this.packName(pack);
    let bytes = await this.archive.objects.get(name, { offset: 0, length: FIRST_READ_BYTES });
    if (!bytes) throw damaged(name, 'is missing');
    const offset = bytes.length < LENGTH_BYTES ? Number.POSITIVE_INFINITY : LENGTH_BYTES + bytes.readUInt32BE();
    if (offset > LONGEST_INDEX_BYTES) throw damaged(name, 'has been cut or altered');
    if (offset > bytes.length) bytes = await this.readPack(pack, { offset: 0, length: offset });
    return { index: await this.archive.key.open(name, bytes.subarray(LENGTH_BYTES, offset)), offset };
  }

  async readPack(pack: number, range: ByteRange): Promise<Buffer> {
    const bytes = await this.archive.objects.get(this.packName(pack), range);
    if (bytes?.length === range.length) return bytes;
    throw damaged(this.packName(pack), bytes ? 'has been cut or altered' : 'is missing');
  }

  async encodePack(index: PackIndex, parts: readonly Uint8Array[]): Promise<Buffer> {
    const sealed = await this.archive.key.seal(this.packName(index.lastPack), JSON.stringify(index));
    const bytes = Buffer.concat([Buffer.alloc(LENGTH_BYTES), sealed, ...parts]);
    bytes.writeUInt32BE(sealed.length);
    return bytes;
  }

  /** It may be tried again with the same bytes, since a write that failed may have taken effect. */
  async createPack(pack: number, bytes: Buffer): Promise<void> {
    const [{ objects }, name] = [this.archive, this.packName(pack)];
    if ((await objects.create(name, bytes)) || (await objects.get(name))?.equals(bytes)) return;
    throw new Error(`another process has written ${name}: two nodes were started on copies of one data folder`);
  }

  async listPacks(): Promise<number[]> {
    const names = await this.archive.objects.list(`${this.path}/packs`);
    return names.filter((name) => /^\d+$/.test(name)).map(Number);
  }

  removePack(pack: number): Promise<void> {
    return this.archive.objects.remove(this.packName(pack));
  }

  /** A write to a folder that a crash cut short leaves a file, and a manifest's may hold the keys of purged databases. */
  async removePartial(): Promise<void> {
    const { objects } = this.archive;
    for (const folder of [this.path, `${this.path}/packs`])
      for (const name of await objects.list(folder))
        if (name.endsWith('.partial')) await objects.remove(`${folder}/${name}`);
  }

  async write(document: 'head' | 'manifest', json: string | Buffer): Promise<void> {
    const name = `${this.path}/${document}`;
    await this.archive.objects.put(name, await this.archive.key.seal(name, json));
  }

  private async read<Document>(document: 'head' | 'manifest'): Promise<Document | undefined> {
    const name = `${this.path}/${document}`;
    const sealed = await this.archive.objects.get(name);
    return sealed && this.archive.key.open<Document>(name, sealed);
  }
}
