// A node that relays for a database sends its bills to the primary, which has the database's one account.
import { LinkError, type Service } from '../../cluster/contract.ts';
import type { DoorBill } from '../../governor/meter.ts';
import type { Payers } from '../pacing/payers.ts';
import type { ClusterNode } from './join.ts';

const BILL: Service<{ databaseId: string; bill: DoorBill }> = { name: 'bill' };

export function exchangeBills({ links, placements, membership }: ClusterNode, payers: Payers): void {
  links.serve(BILL, ({ databaseId, bill }) => payers.payHere(databaseId, bill));
  payers.sendToPrimary = (databaseId, bill) => {
    const primary = placements.get(databaseId)?.primary;
    if (primary === undefined || primary === membership.self.id) return undefined;
    // A bill sums up many users, so its receiver cannot judge them, and this node may have missed a REVOKE.
    if (!membership.holdsLease()) return Promise.reject(new LinkError('this node has no lease', false));
    return links.call(primary, BILL, { databaseId, bill }, Number.POSITIVE_INFINITY);
  };
}
