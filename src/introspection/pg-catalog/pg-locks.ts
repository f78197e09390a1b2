// pg_locks, for the reader's own database: locks on tables, advisory locks, and the rows that somebody is waiting for.

import { spanOf } from '../../base/bytes.ts';
import { sliceOver } from '../../base/task.ts';
import { ADVISORY_TREE_ID } from '../../executor/schema/table-locks.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import { timestampOfUnixMs } from '../../sql/types/datetime/timestamp.ts';
import type { LockMode } from '../../storage/contract.ts';
import type { Claim } from '../../storage/locks/table.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entries, type Entry } from './relation.ts';

type ModeNames = Readonly<Record<LockMode, string>>;

const TABLE_MODES: ModeNames = {
  keyShare: 'RowExclusiveLock',
  share: 'ShareLock',
  noKeyUpdate: 'ShareUpdateExclusiveLock',
  update: 'AccessExclusiveLock',
};
const ROW_MODES: ModeNames = {
  keyShare: 'AccessShareLock',
  share: 'RowShareLock',
  noKeyUpdate: 'ExclusiveLock',
  update: 'AccessExclusiveLock',
};
const ADVISORY_MODES: ModeNames = { ...TABLE_MODES, update: 'ExclusiveLock' };
const WHOLE_TABLE = spanOf(Buffer.alloc(0));
const ENTRY_BYTES = 80;

/** A bigint shows as its two halves, and a pair of integers as it is. */
function advisoryName(key: string): Entry {
  const parts = key.split(',').map(BigInt);
  const [classid, objid] = (parts.length === 1 ? [parts[0] >> 32n, parts[0]] : parts).map((half) =>
    Number(BigInt.asUintN(32, half)),
  );
  return { locktype: 'advisory', classid, objid, objsubid: parts.length };
}

function* locks({ frame, schema }: CatalogReader): Entries {
  const { record, handle, backends } = frame.backend.database;
  const database = derivedOid(record.id);
  function* rowsOf(name: Entry, claims: readonly Claim[], modes: ModeNames): Entries {
    for (const { owner, mode, waitingSinceUnixMs: since } of claims) {
      const state = { mode: modes[mode], granted: since === undefined, waitstart: since && timestampOfUnixMs(since) };
      yield { ...name, ...state, database, pid: owner, virtualtransaction: `${owner}/0`, fastpath: false };
    }
    if (sliceOver(5)) yield;
  }

  const tablesByTree = new Map<number, Oid>();
  for (const object of schema.objects.values()) {
    if (object.kind === 'index' && object.storage) tablesByTree.set(object.storage.id, object.table);
    if (sliceOver()) yield;
    if (object.kind !== 'table') continue;
    tablesByTree.set(object.storage.id, object.oid);
    yield* rowsOf(
      { locktype: 'relation', relation: object.oid },
      handle.locks.claimsOn(object.oid, WHOLE_TABLE),
      TABLE_MODES,
    );
  }
  // Rows have no places, so `page` has a number that is the same for all who want one row.
  for (const { lock, tree, claims } of handle.locks.contestedKeys()) {
    if (tree !== ADVISORY_TREE_ID)
      yield* rowsOf({ locktype: 'tuple', relation: tablesByTree.get(tree), page: lock, tuple: 1 }, claims, ROW_MODES);
  }
  const listed = new Set<string>();
  for (const { session } of [...backends]) {
    for (const key of session.advisoryLocks?.keys() ?? []) {
      if (sliceOver()) yield;
      if (listed.has(key)) continue;
      frame.memory.reserve(ENTRY_BYTES);
      listed.add(key);
      yield* rowsOf(
        advisoryName(key),
        handle.locks.claimsOn(ADVISORY_TREE_ID, spanOf(Buffer.from(key))),
        ADVISORY_MODES,
      );
    }
  }
}

export const pgLocks = catalogRelation(
  12_073,
  'pg_locks',
  `locktype text, database oid, relation, page int4, tuple int2, virtualxid text, transactionid xid, classid oid, objid,
   objsubid int2, virtualtransaction text, pid int4, mode text, granted bool, fastpath, waitstart timestamptz`,
  locks,
);
