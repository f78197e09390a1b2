// An executor's side of replication: it makes each database's copy, and passes on what the main thread has for it.
import type { Lease } from '../../base/lease.ts';
import type { Incarnation, Message, Situation } from '../../cluster/replication/contract.ts';
import { Copy } from '../../cluster/replication/copy.ts';
import { chargeMessage, DatabaseHost, type Switchboard } from '../../cluster/replication/host.ts';
import type { Database } from '../../executor/database.ts';
import type { PlacedCopy, Replication } from '../../executor/replication.ts';
import { log } from '../log.ts';
import type { Link } from './link.ts';
import type { MainApi } from './protocol.ts';

/** What the executors ask of the main thread. */
export interface ReplicationServices {
  sendToCopy: Switchboard['send'];
  watchCopy: Switchboard['watch'];
  proposePlacement: Switchboard['propose'];
  placedCopies(databaseIds: readonly string[]): PlacedCopy[];
}

export type CopyOrder =
  { readonly kind: 'observe' | 'mend' } | { readonly kind: 'yield'; readonly successor: Incarnation };

export function reportOn(databaseId: string, what: string, error?: unknown): void {
  log[error ? 'warn' : 'info']({ databaseId, err: error }, what);
}

export function replicationOver(link: Link<MainApi>, lease: Lease): Replication {
  const switchboard: Switchboard = {
    send: (...args) => link.tell('sendToCopy', ...args),
    watch: (databaseId) => link.tell('watchCopy', databaseId),
    propose: (...args) => link.call('proposePlacement', ...args),
    report: reportOn,
  };
  return {
    copyOf: (database) => new Copy(new DatabaseHost(database, lease, switchboard)),
    placedCopies: (databaseIds) => link.call('placedCopies', databaseIds),
  };
}

export async function carryOut(database: Database, situation: Situation, order: CopyOrder): Promise<void> {
  const copy = database.copy as Copy;
  copy.observe(situation);
  if (order.kind === 'mend') await database.governor.perform(copy.mend());
  if (order.kind === 'yield') await database.governor.perform(copy.yieldTo(order.successor));
}

export function deliverTo(database: Database | undefined, from: string, message: Message): void {
  if (!database) return;
  chargeMessage(database, message);
  database.handle.usedAtMs = database.executor.scheduler.clock.nowMs();
  (database.copy as Copy).receive(from, message);
}
