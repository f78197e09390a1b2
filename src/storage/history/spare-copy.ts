// A finished copy of a store, kept so that more copies of the same commit need only links. Tenants are stamped so.

import { rm } from 'node:fs/promises';
import type { Mark } from '../contract.ts';
import { linkLevel, readImage } from '../disk/link.ts';
import { scratchPath } from './files.ts';

function link(source: string, target: string): Promise<unknown> {
  return linkLevel(source, target, () => readImage(source));
}

export class SpareCopy {
  private lastPosition = -1;
  private spare: { readonly path: string; readonly tail: Mark } | undefined = undefined;

  constructor(private readonly folder: string) {}

  /** Undefined, with nothing done, unless it has a copy of that commit. */
  async linkTo(directory: string, position: number): Promise<Mark | undefined> {
    const { spare } = this;
    if (spare?.tail.position !== position) return this.discard();
    // A spare that fails is not tried again.
    this.spare = undefined;
    await link(spare.path, directory);
    this.spare = spare;
    return spare.tail;
  }

  /** After a copy has been made. The second of one commit is kept. */
  async offer(directory: string, tail: Mark): Promise<void> {
    const isRepeat = this.lastPosition === tail.position;
    this.lastPosition = tail.position;
    if (!isRepeat) return;
    const path = scratchPath(this.folder);
    await link(directory, path);
    this.spare = { path, tail };
  }

  async discard(): Promise<undefined> {
    const { spare } = this;
    this.spare = undefined;
    if (spare) await rm(spare.path, { recursive: true, force: true });
  }
}
