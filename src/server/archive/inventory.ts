// What a node has in its archive, and how far behind that is. The manifest is made from it.
// 1. A line's tail and bases change only once their packs are written, so any manifest describes what is there.

import { createHash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { addPack, type Base, expire, extendLine, type IndexEntry, type Line, type Tail } from '../../archive/lines.ts';
import type { ArchivedDatabase, Manifest, Progress } from '../../archive/node-folder.ts';
import { type DatabaseRecord, SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { savedUser } from '../../catalog/description.ts';
import { optionsOf } from '../../tenant/database.ts';
import type { ServiceParts } from '../services/parts.ts';

export interface Holding {
  /** Oldest first. Only the last is continued. */
  lines: Line[];
  isUnused?: boolean;
  /** The last commit of that line that has reached the packer. */
  sent?: Tail;
  /** The base that is being sent. */
  base?: Base;
}

/** Loops over all databases let the doors work after this many. */
export const DATABASES_PER_TURN = 100;

export class Inventory {
  /** By the database's id. */
  readonly holdings = new Map<string, Holding>();
  readonly byLine = new Map<string, Holding>();
  /** Whether the manifest lacks something that the packs do not tell. */
  isChanged = true;

  constructor(
    private readonly parts: ServiceParts,
    manifest: Manifest | undefined,
  ) {
    for (const { record, lines, isUnused } of manifest?.databases ?? []) {
      this.holdings.set(record.id, { lines: [], isUnused });
      for (const line of lines) this.addLine(this.holdingOf(record.id), line);
    }
  }

  holdingOf(id: string): Holding {
    const holding = this.holdings.get(id) ?? { lines: [] };
    this.holdings.set(id, holding);
    return holding;
  }

  addLine(holding: Holding, line: Line): void {
    holding.lines.push(line);
    holding.sent = line.tail;
    this.byLine.set(line.id, holding);
    this.isChanged = true;
  }

  readonly noteWritten = ({ line: id, base: baseId, tail, length }: IndexEntry, pack: number): void => {
    const { lines, base } = this.byLine.get(id) ?? {};
    const line = lines?.find((each) => each.id === id);
    if (line && tail) extendLine(line, pack, tail, length);
    if (!base || base.id !== baseId) return;
    addPack(base.packs, pack);
    base.parts++;
    base.bytes += length;
  };

  retentionOf(record: DatabaseRecord): number {
    return optionsOf(record, this.parts.settings()).history_retention;
  }

  /** Those that exist, and those that can be undropped. */
  records(): Pick<ArchivedDatabase, 'record' | 'droppedAtMs'>[] {
    const { catalog } = this.parts;
    return [
      ...catalog.databases().flatMap((record) => (record.name === SYSTEM_DATABASE ? [] : [{ record }])),
      ...catalog.dropped().map(({ database, droppedAtMs }) => ({ record: database, droppedAtMs })),
    ];
  }

  /** Forgets purged databases, and what is older than the retention. */
  async expire(): Promise<void> {
    const { cluster, node } = this.parts;
    const records = new Map(this.records().map(({ record }) => [record.id, record]));
    for (const [index, [id, holding]] of [...this.holdings].entries()) {
      const [record, { lines }, nowMs] = [records.get(id), holding, Date.now()];
      const last = lines.at(-1);
      const primary = cluster?.placements.get(id)?.primary ?? node.id;
      if (last) last.demotedAtMs = primary === node.id ? undefined : (last.demotedAtMs ?? nowMs);
      // The log after a base that is being sent must stay, even if the bases before it have no use for it.
      if (!record || !holding.base) holding.lines = record ? expire(lines, this.retentionOf(record), nowMs) : [];
      for (const line of lines) if (!holding.lines.includes(line)) this.byLine.delete(line.id);
      if (!record) this.holdings.delete(id);
      if (index % DATABASES_PER_TURN === 0) await nextTurn();
    }
  }

  async encode(progress: Progress): Promise<Buffer> {
    const { catalog, cluster } = this.parts;
    const catalogId = createHash('sha256').update(`archive ${catalog.secret}`).digest('hex');
    const rest = { ...progress, catalogId, users: catalog.users().map(savedUser), settings: catalog.settings };
    const texts = [Buffer.from(`${JSON.stringify(rest).slice(0, -1)},"databases":[`)];
    for (const [index, known] of this.records().entries()) {
      const { lines = [], isUnused } = this.holdings.get(known.record.id) ?? {};
      const primary = cluster?.placements.get(known.record.id)?.primary;
      const isUnplaced = !primary && known.droppedAtMs === undefined;
      const database: ArchivedDatabase = { ...known, lines, primary, isUnused: cluster ? isUnplaced : isUnused };
      texts.push(Buffer.from(`${index > 0 ? ',' : ''}${JSON.stringify(database)}`));
      if (index % DATABASES_PER_TURN === 0) await nextTurn();
    }
    return Buffer.concat([...texts, Buffer.from(']}')]);
  }
}
