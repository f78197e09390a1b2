import type { Condition } from '../../base/condition.ts';
import { awaited, type Task } from '../../base/task.ts';
import { checkVersion } from '../check/store.ts';
import type { IoCounters, Isolation, PageUsage, Store, StoreHost, Transaction, Tree, TreeSize } from '../contract.ts';
import { SCHEMA_TREE_ID } from '../contract.ts';
import { Disk, SPARE_BYTES } from '../disk/disk.ts';
import { LockTable } from '../locks/table.ts';
import { Committer } from '../log/committer.ts';
import { StoreLog } from '../log/copy-log.ts';
import { Log } from '../log/log.ts';
import { loadManifest, Replay } from '../log/recovery.ts';
import { makeRoom, type StoreState } from '../log/store-state.ts';
import { Traffic } from '../log/traffic.ts';
import { Upkeep } from '../log/upkeep.ts';
import type { PageCache } from '../pages/cache.ts';
import { Pager } from '../pages/pager.ts';
import { type Commit, type SharedState, StoreTransaction } from '../transaction/transaction.ts';
import { preloadTree } from '../tree/look-ahead.ts';
import { Lookup } from '../tree/lookup.ts';
import { Versions } from '../tree/versions.ts';

export { openSeed } from '../log/snapshot.ts';
export { PageCache } from '../pages/cache.ts';

/** Creates the store, or recovers it, as background work of the host. A directory must not be opened twice at once. */
export async function openStore(
  directory: string,
  cache: PageCache,
  host: StoreHost,
  locks = new LockTable(),
): Promise<Store> {
  const disk = await Disk.open(directory, (bytes) => host.chargeWrite(bytes));
  return new Promise((resolve, reject) => {
    function* open(): Task {
      try {
        resolve(yield* recover(disk, cache, host, locks));
      } catch (error) {
        void disk.close().then(() => reject(error), reject);
      }
    }
    host.runInBackground(open());
  });
}

function* recover(disk: Disk, cache: PageCache, host: StoreHost, locks: LockTable): Task<Store> {
  const { history, version, counters, orphans } = yield* loadManifest(disk);
  const pager = new Pager(cache, disk, host, version.nextPageId);
  const versions = new Versions(pager, version);
  const state: StoreState = { host, history, disk, pager, versions, counters };
  const upkeep = new Upkeep(state, host);
  pager.garbage = orphans.pages;
  for (const id of orphans.subtrees) versions.unreachable.subtrees.push(id);
  try {
    yield* preloadTree(pager, version, SCHEMA_TREE_ID);
    const traffic = new Traffic(locks);
    const log = new Log(state, host, traffic, yield* new Replay(state, upkeep).run());
    const committer = new Committer(state, log, upkeep);
    const reserved = { disk: 0, memory: 0 };
    function* commit(proposal: Commit): Task {
      const neededBytes = proposal.sizeBytes + SPARE_BYTES[proposal.reservation?.addsData ? 'growth' : 'deletion'];
      yield* makeRoom(state, neededBytes);
      disk.requireRoom(neededBytes);
      yield* committer.commit(proposal);
    }
    const verify: SharedState['verify'] = (checked, inspection) => checkVersion(state, checked, inspection);
    return new OpenStore(
      { ...state, commit, verify, reserved, lookup: new Lookup(pager), locks, traffic },
      upkeep,
      new StoreLog(state, log, committer, upkeep),
    );
  } catch (error) {
    yield* upkeep.stop();
    yield* pager.close();
    throw error;
  }
}

class OpenStore implements Store {
  readonly io: Readonly<IoCounters>;

  constructor(
    private readonly state: SharedState & StoreState,
    private readonly upkeep: Upkeep,
    readonly log: StoreLog,
  ) {
    this.io = state.pager.io;
  }

  get transactionEnded(): Condition {
    return this.state.traffic.transactionEnded;
  }

  get openTransactions(): number {
    return this.state.traffic.openTransactions;
  }

  begin(isolation: Isolation, owner: number): Transaction {
    return new StoreTransaction(this.state, isolation, owner);
  }

  sizeOf(tree: Tree): TreeSize {
    const root = this.state.versions.published.directory.find(tree.id);
    return { entries: root?.entries ?? 0, pages: root?.pages ?? 0 };
  }

  usage(): PageUsage {
    const { memoryPages, diskPages } = this.state.versions.published.directory;
    const { clean, dirty } = this.state.pager;
    return { memoryPages, diskPages, cachePages: clean.size + dirty.size };
  }

  /** If the checkpoint fails, the store still closes, and the log still has every commit. */
  *close(): Task {
    try {
      this.log.stopFollowing();
      yield* this.upkeep.finish();
    } finally {
      yield* this.upkeep.stop();
      yield* this.state.pager.close();
      yield* awaited(this.state.disk.close(), 'io');
    }
  }
}
