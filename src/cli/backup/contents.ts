// Reads a backup file.

import { createReadStream } from 'node:fs';
import { formatMoment } from '../../base/moments.ts';
import { SYSTEM_DATABASE } from '../../catalog/databases.ts';
import type { Description } from '../../catalog/description.ts';
import { formatBytes } from '../../governor/quantity.ts';
import { counted, Progress } from '../terminal/progress.ts';
import { printable } from '../terminal/table.ts';
import { type Block, decodeBackup, Intake, type Omission } from './format.ts';

export interface Contents {
  /** By name. `bytes` are those of its records. */
  readonly databases: ReadonlyMap<string, Description & { bytes: number }>;
  /** In a backup of everything. */
  readonly system: Description | undefined;
  /** The databases that could not be saved. */
  readonly failures: readonly Omission[];
}

export async function* blocksOf(file: string): AsyncIterable<Block> {
  const stream = createReadStream(file, { highWaterMark: 1024 * 1024 });
  try {
    yield* decodeBackup(new Intake(stream[Symbol.asyncIterator]()));
  } finally {
    stream.destroy();
  }
}

/** Verifies the whole file. */
export async function readContents(file: string, isQuiet?: boolean): Promise<Contents> {
  const progress = new Progress(isQuiet);
  const databases = new Map<string, Description & { bytes: number }>();
  const failures: Omission[] = [];
  let current = { name: '', bytes: 0 };
  try {
    for await (const block of blocksOf(file)) {
      if (block.kind === 'database') {
        const database = { ...block.description, bytes: 0 };
        databases.set(database.name, database);
        current = database;
      } else if (block.kind === 'omission') {
        databases.delete(block.omission.name);
        if (block.omission.failure !== null) failures.push(block.omission);
      } else {
        current.bytes += block.records.length;
      }
      progress.update(`${current.name}: verified ${formatBytes(current.bytes)}`);
    }
  } finally {
    progress.clear();
  }
  const system = databases.get(SYSTEM_DATABASE);
  databases.delete(SYSTEM_DATABASE);
  return { databases, system, failures };
}

export function describeFailure({ name, failure }: Omission): string {
  return `${name}: NOT SAVED: ${failure}`;
}

export function listing({ databases, system, failures }: Contents): string {
  const lines = [...databases.values()].map(
    ({ name, owner, bytes, savedAtMs }) =>
      `${name}: ${formatBytes(bytes)}, owned by ${owner}${savedAtMs ? `, as of ${formatMoment(savedAtMs)}` : ''}`,
  );
  lines.push(...failures.map(describeFailure));
  if (system) lines.push(`${counted(system.users.length, 'user')}, and the system's settings`);
  return lines.map((line) => `${printable(line)}\n`).join('');
}
