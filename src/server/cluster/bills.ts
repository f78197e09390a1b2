// A node that relays for a database sends its bills to the primary, which has the database's one account.
import type { Service } from '../../cluster/contract.ts';
import type { DoorBill } from '../../governor/door-bill.ts';
import type { Payers } from '../pacing/payers.ts';
import type { ClusterNode } from './join.ts';

const BILL: Service<{ databaseId: string; bill: DoorBill }> = { name: 'bill' };

export function exchangeBills({ links, placements, membership }: ClusterNode, payers: Payers): void {
  links.serve(BILL, ({ databaseId, bill }) => payers.payHere(databaseId, bill));
  payers.sendToPrimary = (databaseId, bill) => {
    const primary = placements.get(databaseId)?.primary;
    if (primary === undefined || primary === membership.self.id) return undefined;
    return links.call(primary, BILL, { databaseId, bill }, Number.POSITIVE_INFINITY);
  };
}
