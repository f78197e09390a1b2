// Notices that etcd has been restored from a snapshot or lost, and rebuilds it from the nodes' images.
//
//   sound --(a node doubts etcd, and files a report)--> recovering --(the node with the newest image writes it)--> sound
//
// 1. While any report is in etcd, no node adopts etcd's keys or renews its lease, and each files a report of its own.
// 2. A node saves a change before it acts on it, so the newest image holds every change that was acted on. Which is the
//    newest is known only once every node has reported, or the operator has given it up.
// 3. The reports go in the same transaction that starts the next era. Until then the work can be done again.
// 4. An image of an earlier era is not compared with etcd: its node has reported already, or has been given up.
//    The exception is a node that none of the others knew of. If it knows more, the operator must choose again.
import type { Log, Placement } from '../contract.ts';
import { type Answer, type EtcdClient, EtcdError, type Route } from './client.ts';
import { follows, type Image, type Item, itemsIn, keyNamed } from './image.ts';
import type { ImageFile } from './image-file.ts';
import type { Head } from './keys.ts';
import { idOf } from './migrate-cluster-1.ts';
import {
  bytesOf,
  type Comparison,
  hasVersion,
  inRuns,
  type Operation,
  put,
  remove,
  TICK,
  transaction,
} from './transaction.ts';

const HEAD = 'cluster/head';
const ERA = 'era';
export const REPORTS = 'reports';
/** The tables that a recovery writes. Members take their leases again by themselves. */
const KEPT = ['cluster', 'catalog', 'nodes', 'placements'];

/** What the operator allows. */
export interface RecoverySettings {
  /** An etcd that is empty, or has been used since it was restored, may be overwritten. */
  readonly mayRefound: boolean;
  /** Nodes that are not waited for, and whose images do not count. */
  readonly lostNodes: readonly string[];
}

interface Report extends RecoverySettings {
  readonly nodeId: string;
  readonly clusterId: string;
  readonly era: number;
  readonly revision: number;
  /** Whether the node's image has changes that etcd lacks. */
  readonly isAhead: boolean;
  /** Whether etcd also has changes that the image lacks. */
  readonly hasForked: boolean;
  /** The nodes of the cluster, by that image. */
  readonly nodeIds: readonly string[];
}

/** What a rebuild went by. etcd keeps a list of them, oldest first. */
interface Rebuild {
  /** The era that it began. */
  readonly era: number;
  /** Of the newest image that was reported. */
  readonly source: Pick<Report, 'era' | 'revision'>;
  /** The nodes that had reported, or were given up. */
  readonly nodeIds: readonly string[];
}

/** Why etcd's keys must not be used. */
export interface Trouble {
  readonly why: string;
  /** This etcd holds another cluster or none, and nobody is recovering it. */
  readonly isForeign?: boolean;
}

function read<Value>(item: Item | undefined): Value | undefined {
  return item?.value === undefined ? undefined : JSON.parse(item.value);
}

function readAll<Value>(image: Image, table: string): Value[] {
  return itemsIn(image, table).map((item) => read(item) as Value);
}

export function clusterIdOf({ items }: Image): string | undefined {
  const head = read<Head>(items.get(HEAD));
  return head && idOf(head);
}

function rebuildsOf({ items }: Image): Rebuild[] {
  return read<Rebuild[]>(items.get(ERA)) ?? [];
}

function eraOf(image: Image): number {
  return rebuildsOf(image).at(-1)?.era ?? 0;
}

/** Whether etcd was rebuilt from an older image than this node's, by nodes that did not know to wait for it. */
function wasOverlooked(nodeId: string, found: Image, known: Image): boolean {
  const since = rebuildsOf(found).filter(({ era }) => era > eraOf(known));
  if (since.length === 0 || since.some(({ nodeIds }) => nodeIds.includes(nodeId))) return false;
  const [{ source }] = since;
  return (eraOf(known) - source.era || known.revision - source.revision) > 0;
}

function nodeIdsOf(image: Image): string[] {
  return readAll<{ id: string }>(image, 'nodes').map(({ id }) => id);
}

function lostIn(reports: readonly Report[]): Set<string> {
  return new Set(reports.flatMap(({ lostNodes }) => lostNodes));
}

/** Whether a change that comes down the watch calls for a look at all of etcd. */
export function isAlarming({ name, value }: Item): boolean {
  return name.startsWith(`${REPORTS}/`) || (name === HEAD && value === undefined);
}

/** Whether nodes that knew no better have changed the catalog, or served a database, since etcd went back. */
function hasForked(found: Image, known: Image): boolean {
  if (eraOf(found) !== eraOf(known)) return eraOf(found) > eraOf(known);
  const decisionsOf = (image: Image): Item[] => itemsIn(image, 'cluster', 'catalog', 'placements');
  const imageOf = (items: Item[], revision: number): Image => ({
    revision,
    items: new Map(items.map((item) => [item.name, item])),
  });
  const decidedAt = decisionsOf(found).reduce((last, { version }) => Math.max(last, version), 0);
  if (!follows(imageOf(decisionsOf(known), known.revision), imageOf(decisionsOf(found), decidedAt))) return true;
  // A node's record is written with each lease that it takes.
  const leases = new Map(itemsIn(known, 'nodes').map((item) => [read<{ id: string }>(item)?.id, item.version]));
  return itemsIn(found, 'placements').some((item) => {
    const { primary, incarnation, epoch } = read(item) as Placement;
    const own = read<Placement>(known.items.get(item.name));
    if (own?.epoch === epoch) return own.primary !== primary || own.incarnation !== incarnation;
    return incarnation > (leases.get(primary) ?? incarnation);
  });
}

/**
 * Sets every lease in a placement to 0, which none has. Leases are numbered by etcd's revisions, and a restored etcd
 * will use those numbers again.
 */
function withoutLeases({ lineage, ...placement }: Placement): Placement {
  const witnesses = lineage?.witnesses && Object.fromEntries(Object.keys(lineage.witnesses).map((id) => [id, 0]));
  return { ...placement, incarnation: 0, lineage: lineage && { ...lineage, witnesses } };
}

function rebuilt(source: Image, found: Image, lost: ReadonlySet<string>): Operation[] {
  const wanted = new Map<string, string>();
  for (const item of itemsIn(source, ...KEPT)) {
    if (item.name.startsWith('nodes/') && lost.has(read<{ id: string }>(item)?.id as string)) continue;
    const isPlacement = item.name.startsWith('placements/');
    wanted.set(
      item.name,
      isPlacement ? JSON.stringify(withoutLeases(read(item) as Placement)) : (item.value as string),
    );
  }
  const unwanted = itemsIn(found, ...KEPT).filter(({ name }) => !wanted.has(name));
  const changed = [...wanted].filter(([name, value]) => name !== HEAD && found.items.get(name)?.value !== value);
  return [...unwanted.map(({ name }) => remove(name)), ...changed.map(([name, value]) => put(name, value))];
}

export class Recovery {
  constructor(
    private readonly client: EtcdClient,
    private readonly nodeId: string,
    private settings: RecoverySettings,
    readonly file: ImageFile,
    private readonly log: Log,
  ) {}

  /** Gives nothing if `found` may be adopted. Otherwise it takes the next step, and should be called again. */
  async examine(found: Image, known: Image): Promise<Trouble | undefined> {
    const reports = readAll<Report>(found, REPORTS);
    const [own, held] = [clusterIdOf(known), clusterIdOf(found) ?? reports[0]?.clusterId];
    if (own !== undefined && own !== held && (held !== undefined || !this.settings.mayRefound)) {
      const advice = held
        ? `cluster ${held}; check --etcd`
        : 'no cluster; check --etcd, restore etcd from a snapshot, or start one node with --refound';
      return { why: `etcd no longer holds this node's cluster, ${own}: this etcd holds ${advice}`, isForeign: true };
    }
    const isComparable = own !== undefined && eraOf(known) >= eraOf(found);
    const isAhead = isComparable
      ? !found.items.has(HEAD) || eraOf(known) > eraOf(found) || !follows(found, known)
      : own !== undefined && wasOverlooked(this.nodeId, found, known);
    if (reports.length === 0 && !isAhead) {
      const { least, most } = await this.measureSurplus();
      if (!isComparable || most >= (this.file.surplus ?? most)) {
        this.file.surplus = least;
        // What the operator allowed was meant for the trouble at hand, and not for one that this process meets later.
        this.settings = { mayRefound: false, lostNodes: [] };
        return undefined;
      }
    }
    const filed = reports.find(({ nodeId }) => nodeId === this.nodeId);
    const report = this.withSettings(filed ?? this.reportOn(found, known, isAhead, own ?? held));
    const isListed = [nodeIdsOf(found), ...reports.map(({ nodeIds }) => nodeIds)].flat().includes(this.nodeId);
    const mustFile = report !== filed && (own !== undefined || isListed);
    const step = mustFile ? this.submit(report, found) : this.conclude(reports, found, known);
    const why = await step.catch((error) => (error instanceof EtcdError ? error.message : Promise.reject(error)));
    return { why: `etcd has been restored or lost, and is being rebuilt from the nodes' folders: ${why}` };
  }

  /** A quick look, on one member's word. */
  async mayHaveBeenRestored(route: Route): Promise<boolean> {
    const { most } = await this.status(route);
    return most < (this.file.surplus ?? most);
  }

  /**
   * Bounds on how many more entries etcd's log has than its keys have revisions. No entry makes two revisions, so the
   * surplus never falls, except that restoring a snapshot keeps the revisions and starts the log afresh. That shows a
   * restore even to a node that stopped before the snapshot was taken.
   */
  private async measureSurplus(): Promise<{ least: number; most: number }> {
    const readTick = (): Promise<Answer> => this.client.callAny('kv/range', { key: keyNamed(TICK) });
    await readTick();
    const { entries, most } = await this.status({});
    return { least: entries - Number((await readTick()).header.revision), most };
  }

  private async status(route: Route): Promise<{ entries: number; most: number }> {
    const { header, raftIndex } = await this.client.call<Answer & { raftIndex: string }>(
      'maintenance/status',
      {},
      route,
    );
    return { entries: Number(raftIndex), most: Number(raftIndex) - Number(header.revision) };
  }

  private reportOn(found: Image, known: Image, isAhead: boolean, clusterId: string): Report {
    return {
      ...{ nodeId: this.nodeId, clusterId, era: eraOf(known), revision: known.revision, nodeIds: nodeIdsOf(known) },
      ...{ isAhead, hasForked: isAhead && hasForked(found, known), mayRefound: false, lostNodes: [] },
    };
  }

  /** A report is otherwise never changed, since etcd may by now be half rewritten. */
  private withSettings(report: Report): Report {
    const mayRefound = report.mayRefound || this.settings.mayRefound;
    const lostNodes = [...new Set([...report.lostNodes, ...this.settings.lostNodes])];
    const isSame = mayRefound === report.mayRefound && lostNodes.length === report.lostNodes.length;
    return isSame ? report : { ...report, mayRefound, lostNodes };
  }

  private async submit(report: Report, found: Image): Promise<string> {
    await this.write(unchanged(found, ERA, HEAD), [put(`${REPORTS}/${this.nodeId}`, JSON.stringify(report))]);
    return 'the nodes are comparing what they know';
  }

  /** Rebuilds etcd if that falls to this node. Gives what is being waited for. */
  private async conclude(filed: readonly Report[], found: Image, known: Image): Promise<string> {
    const lost = lostIn(filed);
    const reports = filed.filter(({ nodeId }) => !lost.has(nodeId));
    const [newest] = reports.toSorted(
      (a, b) => Number(b.isAhead) - Number(a.isAhead) || b.era - a.era || b.revision - a.revision,
    );
    const nodeIds = newest?.isAhead ? newest.nodeIds : nodeIdsOf(found);
    const missing = nodeIds.filter((id) => !lost.has(id) && !reports.some(({ nodeId }) => nodeId === id));
    if (missing.length > 0) {
      const advice = 'Start them or, if they are gone for good, restart one node with --lost-nodes';
      return `waiting for these nodes, which may know of later changes: ${missing.join()}. ${advice}`;
    }
    if (!newest || !(newest.isAhead || found.items.has(HEAD)))
      return 'every node that has the catalog is listed as lost';
    const { nodeId } = newest;
    if (newest.hasForked && !filed.some(({ mayRefound }) => mayRefound)) {
      const ahead = reports.flatMap((report) => (report.isAhead ? report.nodeId : [])).join();
      const advice = `Restart one node with --refound to go back to that, or with --lost-nodes ${ahead} to go on`;
      return `the cluster has been used since, without what node ${nodeId} knows. ${advice}`;
    }
    if (itemsIn(found, 'members').length > 0) return 'waiting for the old leases to end';
    if (nodeId !== this.nodeId) return `waiting for node ${nodeId}, which knows most, to write the catalog`;
    await this.rebuild(newest.isAhead ? known : found, found, newest, filed);
    return 'the nodes are joining again';
  }

  private async rebuild(source: Image, found: Image, newest: Report, filed: readonly Report[]): Promise<void> {
    const lost = lostIn(filed);
    const names = filed.map(({ nodeId }) => `${REPORTS}/${nodeId}`);
    // Holds only if no report has been filed or changed since `found` was read.
    const range = { key: keyNamed(`${REPORTS}/`), range_end: keyNamed(`${REPORTS}0`) };
    const sameReports = { ...range, target: 'MOD', result: 'LESS', mod_revision: found.revision + 1 };
    const conditions = [sameReports, ...unchanged(found, ERA, HEAD)];
    for (const run of inRuns(rebuilt(source, found, lost), bytesOf)) await this.write(conditions, run);
    const era = Math.max(eraOf(found), ...filed.map((report) => report.era)) + 1;
    const head = put(HEAD, source.items.get(HEAD)?.value as string);
    const nodeIds = [...filed.map(({ nodeId }) => nodeId), ...lost];
    const rebuilds = [...rebuildsOf(source), { era, source: { era: newest.era, revision: newest.revision }, nodeIds }];
    await this.write(conditions, [head, put(ERA, JSON.stringify(rebuilds)), ...names.map(remove)]);
    this.log.warn({ era, lostNodes: [...lost] }, "etcd has been rebuilt from this node's copy of the catalog");
  }

  private async write(conditions: readonly Comparison[], operations: readonly Operation[]): Promise<void> {
    const body = transaction(conditions, operations);
    const { succeeded } = await this.client.callOnce<Answer & { succeeded?: boolean }>('kv/txn', body);
    if (!succeeded) throw new EtcdError('etcd changed while it was being rebuilt');
  }
}

function unchanged({ items }: Image, ...names: string[]): Comparison[] {
  return names.map((name) => hasVersion(name, items.get(name)?.version ?? 0));
}
