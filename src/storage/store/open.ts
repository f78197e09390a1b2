import type { Condition } from '../../base/condition.ts';
import { invariant, SqlError, SqlState } from '../../base/errors.ts';
import { awaited, FINISHED, type Task } from '../../base/task.ts';
import { checkVersion } from '../check/store.ts';
import type { IoCounters, Isolation, PageUsage, Store, StoreHost, Transaction, Tree, TreeSize } from '../contract.ts';
import { SCHEMA_TREE_ID } from '../contract.ts';
import { Disk, SPARE_BYTES } from '../disk/disk.ts';
import { Past } from '../history/past.ts';
import { LockTable } from '../locks/table.ts';
import { Committer, LONGEST_SKEW_MS } from '../log/committer.ts';
import { StoreLog } from '../log/copy-log.ts';
import { Log } from '../log/log.ts';
import { loadManifest, Replay } from '../log/recovery.ts';
import { makeRoom, type StoreState, stateOf } from '../log/store-state.ts';
import { Traffic } from '../log/traffic.ts';
import { Upkeep } from '../log/upkeep.ts';
import type { PageCache } from '../pages/cache.ts';
import { type Commit, type SharedState, StoreTransaction } from '../transaction/transaction.ts';
import { preloadTree } from '../tree/look-ahead.ts';
import { Lookup } from '../tree/lookup.ts';
import type { Version } from '../tree/versions.ts';
import { Difference, type Side } from './difference.ts';

export { openSeed } from '../history/transfer.ts';
export { PageCache } from '../pages/cache.ts';

const NO_OWNER = 0;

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
  const state = stateOf(disk, cache, host, yield* loadManifest(disk));
  const { pager } = state;
  const upkeep = new Upkeep(state, host);
  upkeep.isRecovering = host.history !== undefined;
  try {
    yield* preloadTree(pager, state.versions.published, SCHEMA_TREE_ID);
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
    const copyLog: StoreLog = new StoreLog(state, log, committer, upkeep, (snapshot) => past.addTo(snapshot));
    const past = new Past(state, copyLog, upkeep);
    const shared = { ...state, commit, verify, reserved, lookup: new Lookup(pager), locks, traffic };
    yield* awaited(past.keeper.open(), 'io');
    upkeep.resume(past.keeper);
    return new OpenStore(shared, committer, upkeep, copyLog, past);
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
    private readonly committer: Committer,
    private readonly upkeep: Upkeep,
    readonly log: StoreLog,
    readonly past: Past,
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

  *imitate(other: Store, sharedUpTo: number, check: () => void): Task<number> {
    check();
    const { versions, timeline, counters, disk } = this.state;
    // The commits that follow would be dated before this one, so no time would undo it.
    if (versions.published.timeMs - Date.now() >= LONGEST_SKEW_MS) {
      const message = "the database's last commit is dated ahead of the clock, so a rewind could not be undone";
      const hint = 'Nothing was done. Commit any change in the database, and try again.';
      throw new SqlError(SqlState.objectNotInPrerequisiteState, message, { hint });
    }
    const stores = [this, other as OpenStore];
    const readers = stores.map((store) => store.begin('read committed', NO_OWNER));
    const { position, timeMs } = versions.published;
    // The last commit may be ahead of this node's clock, as after a failover.
    const foundMs = Math.max(Date.now(), timeMs);
    let before: typeof counters.values | undefined;
    try {
      const [present, wanted] = stores.map(
        ({ state }, at): Side => ({ reader: readers[at].openView(), directory: state.versions.published.directory }),
      );
      const validate = (base: Version): Task => {
        // A store that has become a replica's must not start to build a version.
        check();
        invariant(base.position === position, 'nothing else commits while a store imitates another');
        return FINISHED;
      };
      const changes = new Difference(present, wanted, sharedUpTo, () => {
        check();
        disk.requireRoom(SPARE_BYTES.growth);
      });
      // Counters have no versions, so they change at the last moment, when only the write to the log can still fail.
      const reservation = {
        settle() {
          before = new Map(counters.values);
          counters.replace(stores[1].state.counters.values);
        },
      };
      const proposal = { begunAt: position, sizeBytes: 0, reads: { validate }, changes, reservation };
      yield* this.committer.commit({ ...proposal, earliestMs: foundMs + 1 });
      return foundMs;
    } catch (error) {
      if (before && timeline.position === position) counters.replace(before);
      throw error;
    } finally {
      for (const reader of readers) reader.rollback();
    }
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
      yield* this.past.close();
      yield* this.state.pager.close();
      yield* awaited(this.state.disk.close(), 'io');
    }
  }
}
