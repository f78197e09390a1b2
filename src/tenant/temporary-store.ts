// Opens the store of one session's temporary tables, at the expense of its database.

import type { SqlError } from '../base/errors.ts';
import { PageFile } from '../executor/temp/page-file.ts';
import type { StoreHost, TemporaryStore } from '../storage/contract.ts';
import type { PageCache } from '../storage/pages/cache.ts';
import type { Pager } from '../storage/pages/pager.ts';
import { UnloggedStore } from '../storage/store/temporary.ts';
import type { Database } from './database.ts';

const pagersByDatabase = new WeakMap<Database, Set<Pager>>();

/** `lost` is told if the node takes its file away to make room for stored data. */
export function openTemporaryStore(
  database: Database,
  cache: PageCache,
  lost: (error: SqlError) => void,
): TemporaryStore {
  const file = new PageFile(database.temp, lost);
  const host: StoreHost = {
    transactionMemory: database.transactionMemory,
    checkPages: (_, pages) => file.reserve(pages),
    checkTransactionBytes: (bytes) => database.checkTransactionBytes(bytes),
    runInBackground: (task) => database.runInBackground(task),
    read: (likelyBytes, start, bytesOf) => database.read(likelyBytes, start, bytesOf),
    chargeWrite: (bytes) => database.chargeWrite(bytes),
  };
  const siblings = pagersByDatabase.get(database) ?? new Set();
  pagersByDatabase.set(database, siblings);
  return new UnloggedStore(cache, file, host, siblings);
}
