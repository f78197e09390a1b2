// Finds what an archive holds, and which base and log restore a database to a given moment.

import { formatMoment } from '../base/moments.ts';
import type { SavedUser } from '../catalog/description.ts';
import type { Base, Line } from './lines.ts';
import type { Archive } from './location.ts';
import { type ArchivedDatabase, type Manifest, NODES_FOLDER, NodeFolder } from './node-folder.ts';

interface ArchivedNode {
  readonly folder: NodeFolder;
  readonly manifest: Manifest;
  /** By the database's id. */
  readonly lines: ReadonlyMap<string, readonly Line[]>;
}

/** A lone node, or the nodes of one cluster. */
export interface Source {
  /** The last to have written comes first, and `manifest` is that one's. */
  readonly nodes: ArchivedNode[];
  readonly manifest: Manifest;
  readonly users: ReadonlyMap<string, SavedUser>;
}

export interface Choice {
  readonly name: string;
  readonly folder: NodeFolder;
  readonly line: Line;
  readonly base: Base;
  /** Absent for the latest moment. */
  readonly atMs: number | undefined;
}

/** The last to have written comes first. With `nodeId`, only that node's. */
export async function readSources(archive: Archive, nodeId?: string): Promise<Source[]> {
  const nodes: ArchivedNode[] = [];
  for (const id of await archive.objects.list(NODES_FOLDER)) {
    if (!/^[\da-f-]{36}$/.test(id) || (nodeId !== undefined && id !== nodeId)) continue;
    const folder = new NodeFolder(archive, id);
    const manifest = await folder.load();
    // A node's first pack may come before its first manifest, but no later one does.
    if (!manifest && (await folder.listPacks()).length > 1)
      throw new Error(`the archive is damaged: ${NODES_FOLDER}/${id}/manifest is missing`);
    if (!manifest) continue;
    nodes.push({ folder, manifest, lines: new Map(manifest.databases.map(({ record, lines }) => [record.id, lines])) });
  }
  const sources = new Map<string, Source>();
  for (const node of nodes.sort((a, b) => b.manifest.writtenAtMs - a.manifest.writtenAtMs)) {
    const { manifest } = node;
    const users = new Map(manifest.users.map((user) => [user.id, user]));
    if (!sources.has(manifest.catalogId)) sources.set(manifest.catalogId, { nodes: [], manifest, users });
    sources.get(manifest.catalogId)?.nodes.push(node);
  }
  return [...sources.values()];
}

/** Of those with that name or id: one that existed at the time, or else the one that exists or was dropped last. */
export function findDatabase(sources: readonly Source[], name: string, atMs?: number): [Source, ArchivedDatabase] {
  const endOf = ({ droppedAtMs }: ArchivedDatabase): number => droppedAtMs ?? Number.MAX_SAFE_INTEGER;
  const found = sources.flatMap((source) =>
    source.manifest.databases
      .filter(({ record }) => record.name === name || record.id === name)
      .sort((a, b) => endOf(b) - endOf(a))
      .map((database): [Source, ArchivedDatabase] => [source, database]),
  );
  if (found.length === 0) throw new Error(`the archive has no database "${name}"; --list shows what it has`);
  if (atMs === undefined) return found[0];
  return found.find(([, each]) => (each.record.createdAtMs ?? 0) <= atMs && atMs < endOf(each)) ?? found[0];
}

function basesOf({ nodes }: Source, id: string): { node: ArchivedNode; line: Line; base: Base }[] {
  return nodes.flatMap((node) =>
    (node.lines.get(id) ?? []).flatMap((line) => line.bases.map((base) => ({ node, line, base }))),
  );
}

export function earliestOf(source: Source, { record, isUnused }: ArchivedDatabase): number | undefined {
  const times = basesOf(source, record.id).map(({ base }) => base.timeMs);
  if (times.length > 0) return Math.min(...times);
  return isUnused ? (record.createdAtMs ?? 0) : undefined;
}

/** No choice for a database that was never used. It throws if the archive cannot tell how the database was then. */
export function choose(
  source: Source,
  database: ArchivedDatabase,
  atMs: number | undefined,
): { choice?: Choice; warning?: string } {
  const { record, primary } = database;
  const { id, name } = record;
  const earliestMs = earliestOf(source, database);
  if (earliestMs === undefined) throw new Error(`database "${name}" had not been archived yet when the archive ends`);
  if (atMs !== undefined && atMs < earliestMs) {
    const earliest = formatMoment(earliestMs);
    throw new Error(`the archive of database "${name}" does not go back that far: its earliest moment is ${earliest}`);
  }
  const all = basesOf(source, id);
  // A later primary's log is the true one, and so is a later line of one primary.
  const best = all
    .filter(({ base }) => atMs === undefined || base.timeMs <= atMs)
    .sort((a, b) => a.line.tail.epoch - b.line.tail.epoch || a.line.startedAtMs - b.line.startedAtMs)
    .at(-1);
  if (!best) return {};
  const { node, line, base } = best;
  const choice = { name, folder: node.folder, line, base, atMs };
  if (atMs !== undefined && line.tail.timeMs > atMs) return { choice };
  const later = all.filter((each) => atMs !== undefined && each.base.timeMs > atMs);
  const [next] = later.map((each) => each.base).sort((a, b) => a.timeMs - b.timeMs);
  const last = line.tail.position > base.position ? line.tail : base;
  if (next) {
    if (next.position === last.position || (atMs as number) <= Math.max(last.timeMs, line.checkedAtMs))
      return { choice };
    const gap = `${formatMoment(Math.max(last.timeMs, line.checkedAtMs))} to ${formatMoment(next.timeMs)}`;
    throw new Error(`the archive of database "${name}" has a gap from ${gap}; choose a time outside it`);
  }
  const isLastLine = line === node.lines.get(id)?.at(-1) && (primary ?? node.folder.nodeId) === node.folder.nodeId;
  const completeAtMs = Math.max(last.timeMs, line.checkedAtMs, isLastLine ? node.manifest.completeAtMs : 0);
  if (atMs === undefined ? isLastLine : atMs <= completeAtMs) return { choice };
  return { choice, warning: `${name}: the archive may lack its commits after ${formatMoment(completeAtMs)}` };
}
