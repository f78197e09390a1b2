// Turns a cluster's keys from format 1 into format 2, before this node joins.
// 1. It starts only when no node holds a lease, and its first write marks the cluster as format 2.
// 2. Each step is one transaction, and whichever node starts next does the steps that remain.
// 3. A node of format 1 that was cut off meanwhile finds no users and no `clusterId`. So it lets nobody in, and exits.
import { setTimeout as sleep } from 'node:timers/promises';
import { FORMAT_VERSION } from '../../catalog/contract.ts';
import { type Conversion, conversionsOf, OLD_FORMAT } from '../../catalog/migrate-catalog-1.ts';
import { keyOf } from '../../catalog/mirrored-catalog.ts';
import type { Answer, RangeAnswer } from './client.ts';
import { HEAD, type Head, type Keys } from './keys.ts';
import type { Mirror } from './mirror.ts';
import type { Comparison } from './transaction.ts';

const RETRY_MS = 200;
const STEP_ENTRIES = 50;
const STEP_BYTES = 256 * 1024;

/** The cluster's id, in either format. */
export function idOf(head: Head): string {
  return head.format === OLD_FORMAT ? (head as unknown as { clusterId: string }).clusterId : head.id;
}

/** It leaves alone a cluster that the folder does not belong to, and one of a later format. */
export async function migrateCluster(mirror: Mirror, keys: Keys, folderClusterId: string | undefined): Promise<void> {
  const { cluster, catalog, members } = keys;
  for (;;) {
    const stored = cluster.rows.get(HEAD);
    if (!stored || stored.format > FORMAT_VERSION) return;
    const head: Head = { format: FORMAT_VERSION, id: idOf(stored) };
    if (folderClusterId !== undefined && folderClusterId !== head.id) return;
    const step = firstStep(conversionsOf([...catalog.rows.values()]));
    const isUntouched = stored.format === OLD_FORMAT;
    if (!isUntouched && step.length === 0) return;
    const [running] = isUntouched ? members.rows.values() : [];
    if (running) {
      if (await isKeptAlive(mirror, members.key(running.id))) throw stillRunning(`${running.host}:${running.port}`);
      await mirror.catchUp();
      continue;
    }
    const conditions = [cluster.hasVersion(HEAD, stored.version), ...(isUntouched ? [hasNoMembers(keys)] : [])];
    const operations = step.flatMap(({ entry, oldKey }) => [
      catalog.put(keyOf(entry), entry),
      ...(oldKey === undefined ? [] : [catalog.delete(oldKey)]),
    ]);
    await mirror.transact(conditions, [cluster.put(HEAD, head), ...operations]);
  }
}

/** Waits until the key has gone with its lease, as a killed node's does, or until that lease is seen to be renewed. */
async function isKeptAlive({ client }: Mirror, key: string): Promise<boolean> {
  let due = { atMs: Number.POSITIVE_INFINITY, term: '' };
  for (; ; await sleep(RETRY_MS)) {
    const { kvs } = await client.callAny<RangeAnswer>('kv/range', { key, keys_only: true });
    if (!kvs?.[0].lease) return kvs !== undefined;
    const askedAtMs = performance.now();
    const { header, TTL } = await client.callAny<Answer & { TTL?: string }>('kv/lease/timetolive', {
      ID: kvs[0].lease,
    });
    const leftMs = Math.max(0, Number(TTL ?? 0)) * 1000;
    // A new leader gives every lease its full time again. etcd rounds the time that is left down to seconds.
    if (header.raft_term !== due.term) due = { atMs: performance.now() + leftMs + 1000, term: header.raft_term };
    if (leftMs > 0 && askedAtMs + leftMs > due.atMs) return true;
  }
}

function firstStep(conversions: readonly Conversion[]): Conversion[] {
  const step: Conversion[] = [];
  let bytes = 0;
  for (const conversion of conversions) {
    bytes += Buffer.byteLength(JSON.stringify(conversion));
    if (step.length === STEP_ENTRIES || (step.length > 0 && bytes > STEP_BYTES)) break;
    step.push(conversion);
  }
  return step;
}

function hasNoMembers({ members }: Keys): Comparison {
  return { ...members.wasCreated('', 0), range_end: members.key('\u{10ffff}') };
}

function stillRunning(address: string): Error {
  const formats = `the cluster has format ${OLD_FORMAT}, and this version of Stint writes format ${FORMAT_VERSION}`;
  return new Error(`${formats}. The node at ${address} still runs the old version; stop every node, then start them`);
}
