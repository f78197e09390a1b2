// What the executors of one node have in common. The main thread makes it, and sends it to each.

import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { createTempBoard } from '../executor/temp/pool.ts';
import type { ThrottlerSettings } from '../governor/lag-throttler.ts';
import type { Machine, MemoryBudgets } from '../governor/machine.ts';
import { createLedger } from '../governor/meter.ts';
import { openQueryCounter, type QueryCounter } from '../monitor/numbers.ts';

export interface NodeDescription {
  readonly id: string;
  readonly address: string;
  readonly dataDirectory: string;
  readonly executors: number;
  readonly machine: Machine;
  readonly memory: MemoryBudgets;
  /** How long each executor runs statements of its own before it serves. */
  readonly warmUpMs: number;
  /** For `new Lease`. Absent on a lone node. */
  readonly lease?: SharedArrayBuffer;
  readonly hasArchive?: boolean;
  /** Absent unless the lag throttler is on. */
  readonly throttling?: ThrottlerSettings;
}

export interface NodeShare extends NodeDescription {
  readonly startedAtUnixMs: number;
  /** The node's overhead is the process's CPU less `billedCpuUs(ledger)`. */
  readonly ledger: SharedArrayBuffer;
  readonly queryCounter: QueryCounter;
  readonly tempBoard: Float64Array;
}

/** Once per start, with the data folder locked. */
export function createNodeShare(node: NodeDescription): NodeShare {
  const queryCounter = openQueryCounter(node.dataDirectory);
  const tempBoard = createTempBoard(node.executors);
  return { ...node, startedAtUnixMs: Date.now(), ledger: createLedger(node.executors), queryCounter, tempBoard };
}

/** Holds all that the node stores of one database. */
export function databaseDirectory(dataDirectory: string, databaseId: string): string {
  return join(dataDirectory, 'databases', databaseId);
}

/** An empty file which says that the database has had a store here. It lies apart, so as to outlast a stray `rm`. */
export function openedMarker(dataDirectory: string, databaseId: string): string {
  return join(dataDirectory, 'opened', databaseId);
}

/** Holds stores that were replaced while they may have had commits that no other copy has. */
export function displacedDirectory(dataDirectory: string, databaseId: string): string {
  return join(dataDirectory, 'displaced', databaseId);
}

export async function removeDatabaseFiles(dataDirectory: string, databaseId: string): Promise<void> {
  await rm(openedMarker(dataDirectory, databaseId), { force: true });
  await rm(databaseDirectory(dataDirectory, databaseId), { recursive: true, force: true });
}
