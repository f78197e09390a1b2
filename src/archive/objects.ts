// Where an archive's objects are kept: in a folder, or in S3-compatible storage.

import { randomBytes } from 'node:crypto';
import { link, mkdir, open, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ifMissing, syncFolders } from '../storage/disk/folders.ts';

export interface ByteRange {
  readonly offset: number;
  readonly length: number;
}

/** Names are paths. An object is whole and durable once its write has resolved. */
export interface Objects {
  /** Undefined if there is no such object. A range that passes its end gives fewer bytes. */
  get(name: string, range?: ByteRange): Promise<Buffer | undefined>;
  put(name: string, bytes: Buffer): Promise<void>;
  /** False, with nothing changed, if the name is taken. */
  create(name: string, bytes: Buffer): Promise<boolean>;
  remove(name: string): Promise<void>;
  /** The objects and folders directly in a folder. */
  list(folder: string): Promise<string[]>;
}

export class FolderObjects implements Objects {
  constructor(private readonly root: string) {}

  async get(name: string, range?: ByteRange): Promise<Buffer | undefined> {
    const file = await open(join(this.root, name), 'r').catch(ifMissing);
    if (!file) return undefined;
    try {
      if (!range) return await file.readFile();
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(range.length), 0, range.length, range.offset);
      return buffer.subarray(0, bytesRead);
    } finally {
      await file.close();
    }
  }

  put(name: string, bytes: Buffer): Promise<void> {
    return this.write(name, bytes, rename);
  }

  async create(name: string, bytes: Buffer): Promise<boolean> {
    try {
      await this.write(name, bytes, link);
      return true;
    } catch (error) {
      const { code, syscall } = error as NodeJS.ErrnoException;
      if (code === 'EEXIST' && syscall === 'link') return false;
      throw error;
    }
  }

  remove(name: string): Promise<void> {
    return rm(join(this.root, name), { force: true });
  }

  async list(folder: string): Promise<string[]> {
    return (await readdir(join(this.root, folder)).catch(ifMissing)) ?? [];
  }

  private async write(name: string, bytes: Buffer, publish: typeof rename): Promise<void> {
    const path = join(this.root, name);
    const folder = dirname(path);
    const partial = `${path}.${randomBytes(6).toString('hex')}.partial`;
    const created = await mkdir(folder, { recursive: true, mode: 0o700 });
    try {
      await writeFile(partial, bytes, { mode: 0o600, flush: true });
      await publish(partial, path);
    } finally {
      await rm(partial, { force: true });
    }
    await syncFolders(folder, created ? dirname(created) : folder);
  }
}
