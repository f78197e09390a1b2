// How tables and indexes have been used, for pg_stat_user_tables and its kin.
// 1. An operator finds its counters when it is compiled, so counting costs a run no lookup.
// 2. They hang on a definition's `Storage`, which altering it keeps. So they start again when a table is rewritten or the
//    schema is decoded afresh, and a dropped table leaves nothing behind.

import type { Scan } from '../../sql/plan/plan.ts';
import type { Storage } from '../../sql/schema/objects.ts';

export class ScanUsage {
  scans = 0;
  rows = 0;
  /** A timestamptz. */
  lastUs: number | undefined = undefined;

  begin(statementStartUs: number): void {
    this.scans++;
    this.lastUs = statementStartUs;
  }
}

export class TreeUsage {
  /** Of a whole table, in no particular order. */
  readonly sequential = new ScanUsage();
  /** Through an index, or through the primary key that orders a table. */
  readonly keyed = new ScanUsage();
  inserts = 0;
  updates = 0;
  deletes = 0;
  /** The pages that scans have looked at, and those that they had to fetch from disk. */
  pagesUsed = 0;
  pagesFetched = 0;
}

const usages = new WeakMap<Storage, TreeUsage>();
const UNUSED = new TreeUsage();

export function usageFor(storage: Storage): TreeUsage {
  const usage = usages.get(storage) ?? new TreeUsage();
  usages.set(storage, usage);
  return usage;
}

/** For reading only. */
export function usageOf(storage: Storage): Readonly<TreeUsage> {
  return usages.get(storage) ?? UNUSED;
}

export function scanUsageFor({ table, index, ranges }: Scan): ScanUsage {
  const usage = usageFor(index?.storage ?? table.storage);
  return index || ranges ? usage.keyed : usage.sequential;
}

/** In place, since compiled plans hold the counters. */
export function resetUsage(storage: Storage): void {
  const usage = usages.get(storage);
  if (!usage) return;
  const { sequential, keyed } = usage;
  for (const scans of [sequential, keyed]) Object.assign(scans, new ScanUsage());
  Object.assign(usage, new TreeUsage(), { sequential, keyed });
}
