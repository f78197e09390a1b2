// The image of etcd that a node keeps in its data folder, from which etcd can be checked and rebuilt.
// 1. Each line is a checksum and a record in JSON. The file is a whole image, followed by the changes since.
// 2. A whole image replaces the file by a rename. That is done at each start, after a failed write, and once the
//    changes outweigh the image. So only the last line can be torn.
import { appendFile, open, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import pLimit from 'p-limit';
import type { Log } from '../contract.ts';
import { emptyImage, type Image, type Item, update } from './image.ts';

const ITEMS_PER_LINE = 200;
const MIN_REWRITE_BYTES = 1 << 20;
const STALLED_MS = 2000;

interface Line {
  readonly items: readonly Item[];
  /** Absent from all but the last line of a whole image. */
  readonly revision?: number;
  readonly surplus?: number;
}

function format(line: Line): string {
  const json = JSON.stringify(line);
  return `${crc32(json)} ${json}\n`;
}

function parse(text: string): Line | undefined {
  const json = text.slice(text.indexOf(' ') + 1);
  return text.startsWith(`${crc32(json)} {`) ? JSON.parse(json) : undefined;
}

export class ImageFile {
  /** Saved with each whole image. See `Recovery.measureSurplus`. */
  surplus: number | undefined;
  /** Whether the latest write failed, or has stalled. */
  isBehind = false;
  private readonly path: string;
  private readonly unsaved = new Map<string, Item>();
  private readonly inTurn = pLimit(1);
  private queued: Promise<void> | undefined;
  private roomBytes = 0;
  private mustRewrite = true;

  constructor(
    dataDirectory: string,
    private readonly log: Log,
  ) {
    this.path = join(dataDirectory, 'cluster-state');
  }

  /** Gives an empty image if the file is missing or damaged. */
  async read(): Promise<Image> {
    const text = await readFile(this.path, 'utf8').catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') return '';
      throw new Error(`cannot read the data folder's copy of the catalog: ${error.message}`);
    });
    const lines = text.split('\n').slice(0, -1).map(parse);
    if (lines.at(-1) === undefined) lines.pop();
    const image = emptyImage();
    for (const line of lines) {
      update(image, line?.items ?? [], line?.revision ?? 0);
      this.surplus = line?.surplus ?? this.surplus;
    }
    if (text === '' || (image.revision > 0 && !lines.includes(undefined))) return image;
    this.log.warn({ file: this.path }, 'the copy of the catalog is damaged, and will be read from etcd again');
    return emptyImage();
  }

  /** Call it as the image changes, since a write may start at any time, and claims the image's revision. */
  note(changes: readonly Item[] | 'all'): void {
    if (changes === 'all') this.mustRewrite = true;
    else for (const item of changes) this.unsaved.set(item.name, item);
  }

  /** A failure is logged, and does not reject. */
  save(image: Image): Promise<void> {
    this.queued ??= this.inTurn(() => this.write(image));
    return this.queued;
  }

  private async write(image: Image): Promise<void> {
    const [changes, mustRewrite] = [[...this.unsaved.values()], this.mustRewrite || this.roomBytes < 0];
    [this.queued, this.mustRewrite] = [undefined, false];
    this.unsaved.clear();
    const stall = setTimeout(() => this.fallBehind(new Error('the disk does not answer')), STALLED_MS).unref();
    try {
      if (mustRewrite) await this.rewrite([...image.items.values()], image.revision);
      else await this.append(changes, image.revision);
      this.isBehind = false;
    } catch (error) {
      this.fallBehind(error);
      this.mustRewrite = true;
    }
    clearTimeout(stall);
  }

  private fallBehind(err: unknown): void {
    if (!this.isBehind) this.log.warn({ err, file: this.path }, 'the copy of the catalog could not be saved');
    this.isBehind = true;
  }

  private async append(items: readonly Item[], revision: number): Promise<void> {
    const text = format({ items, revision });
    this.roomBytes -= text.length;
    await appendFile(this.path, text, { mode: 0o600, flush: true });
  }

  private async rewrite(items: readonly Item[], revision: number): Promise<void> {
    const { path, surplus } = this;
    let bytes = 0;
    function* lines(): Generator<string> {
      for (let at = 0; at < items.length; at += ITEMS_PER_LINE) {
        const text = format({ items: items.slice(at, at + ITEMS_PER_LINE) });
        bytes += text.length;
        yield text;
      }
      yield format({ items: [], revision, surplus });
    }
    await writeFile(`${path}.new`, lines(), { mode: 0o600, flush: true });
    await rename(`${path}.new`, path);
    const folder = await open(dirname(path), 'r');
    await folder.sync().finally(() => folder.close());
    this.roomBytes = Math.max(bytes, MIN_REWRITE_BYTES);
  }
}
