// An executor's side of replication: it makes each database's copy, and passes on what the main thread has for it.
import type { Lease } from '../../base/lease.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Incarnation, Message, Situation } from '../../cluster/replication/contract.ts';
import { Copy, type Service } from '../../cluster/replication/copy.ts';
import { chargeMessage, DatabaseHost, type MainThread } from '../../cluster/replication/host.ts';
import type { Mark } from '../../storage/contract.ts';
import type { Database } from '../../tenant/database.ts';
import type { PlacedCopy, Replication } from '../../tenant/replication.ts';
import { log } from '../reporting/log.ts';
import type { Link } from './link.ts';
import type { MainApi } from './protocol.ts';

/** What the executors ask of the main thread. */
export interface ReplicationServices {
  sendToCopy: MainThread['send'];
  watchCopy: MainThread['watch'];
  proposePlacement: MainThread['propose'];
  placedCopies(databaseIds: readonly string[]): PlacedCopy[];
  widthsOf(databaseIds: readonly string[]): number[];
  promote: Replication['promote'];
}

export type CopyOrder =
  | { readonly kind: 'observe' | 'mend' | 'examine' | 'tail' | 'retire' }
  | { readonly kind: 'yield'; readonly successor: Incarnation };

/** `examine` is answered with a service, `tail` with a mark unless the files are damaged, and `retire` with `retired`. */
export type CopyAnswer = Service | Mark | 'retired' | undefined;

export function reportOn(databaseId: string, what: string, error?: unknown): void {
  log[error ? 'warn' : 'info']({ databaseId, err: error }, what);
}

export function replicationOver(link: Link<MainApi>, lease: Lease): Replication {
  let floorTurnAtMs = 0;
  const mainThread: MainThread = {
    send: (...args) => link.tell('sendToCopy', ...args),
    watch: (databaseId) => link.tell('watchCopy', databaseId),
    propose: (...args) => link.call('proposePlacement', ...args),
    takeFloorTurn() {
      const nowMs = performance.now();
      floorTurnAtMs = Math.max(nowMs, floorTurnAtMs + 1000 / LIMITS.floorsPerSecond);
      return floorTurnAtMs - nowMs;
    },
    report: reportOn,
  };
  return {
    copyOf: (database) => new Copy(new DatabaseHost(database, lease, mainThread)),
    placedCopies: (databaseIds) => link.call('placedCopies', databaseIds),
    widthsOf: (databaseIds) => link.call('widthsOf', databaseIds),
    promote: (...args) => link.call('promote', ...args),
  };
}

export async function carryOut(database: Database, situation: Situation, order: CopyOrder): Promise<CopyAnswer> {
  const copy = database.copy as Copy;
  copy.observe(situation);
  const { governor } = database;
  if (order.kind === 'examine') return governor.perform(copy.examine());
  if (order.kind === 'tail') return governor.perform(copy.tail());
  if (order.kind === 'retire') return governor.perform(copy.retire()).then(() => 'retired');
  if (order.kind === 'mend') await governor.perform(copy.mend());
  if (order.kind === 'yield') await governor.perform(copy.yieldTo(order.successor));
  return undefined;
}

export function deliverTo(database: Database | undefined, from: string, message: Message): void {
  if (!database) return;
  chargeMessage(database, message);
  database.handle.usedAtMs = database.scheduler.clock.nowMs();
  (database.copy as Copy).receive(from, message);
}
