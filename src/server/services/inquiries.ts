// This node's answer to an inquiry from an executor of any node. It judges by its own catalog what the user may see.
// A node without a lease may have missed a change of rights. It signals nothing, and shows nothing that tenants wrote.

import type { ClusterCatalog, UserRecord } from '../../catalog/contract.ts';
import { type DatabaseRecord, SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { denied, hasEveryRight, mayUse } from '../../catalog/rights.ts';
import type { PeerReply, PeerRequest, Question } from '../../tenant/peers.ts';
import type { ServiceParts } from './parts.ts';

/** What an operator needs to look into an outage. */
const VIEWS_WITHOUT_LEASE = new Set(['database_usage', 'events', 'replication', 'sessions', 'usage_history']);

export function usableBy(catalog: ClusterCatalog, user: UserRecord): DatabaseRecord[] {
  return catalog.databases().filter((record) => mayUse(user, record));
}

/** Whether every change of rights that has been acknowledged is in force on this node. */
export function knowsRights({ cluster }: ServiceParts): boolean {
  return cluster?.membership.holdsLease() ?? true;
}

/** Nothing if the node must not answer now. */
export async function answerHere(
  parts: ServiceParts,
  question: Question,
  user: UserRecord,
): Promise<PeerReply[] | undefined> {
  if (user.token?.isReadOnly && (question.kind === 'kill' || question.kind === 'signal'))
    throw denied(': a read-only token cannot end statements');
  const isHarmless =
    question.kind === 'history' || (question.kind === 'rows' && VIEWS_WITHOUT_LEASE.has(question.view));
  if (!isHarmless && !knowsRights(parts)) return undefined;
  const { catalog, cluster } = parts;
  const asker = { userName: user.name, isAdministrator: user.isAdministrator };
  const executors = parts.executors.all();
  const isOnce = question.kind === 'rows' && question.oncePerDatabase;
  const answersFor = ({ id, name }: DatabaseRecord): boolean =>
    !cluster ||
    name === SYSTEM_DATABASE ||
    (isOnce ? cluster.otherNodes.speaksFor(id) : cluster.otherNodes.hasCopy(id));
  const visible = (): DatabaseRecord[] => usableBy(catalog, user).filter((record) => !isOnce || answersFor(record));
  const seesAll = user.isAdministrator && !isOnce;
  const usable = seesAll ? undefined : visible();
  const idsOf = (isHeld: boolean): string[] | undefined =>
    usable?.filter((record) => hasEveryRight(user, record) === isHeld).map(({ id }) => id);
  const request: PeerRequest = { question, ...asker, databaseIds: idsOf(true), enteredIds: idsOf(false) };
  // The administrator's database is on the last, which tenants fill last.
  const last = executors[executors.length - 1];
  if (question.kind === 'history') return [await last.call('answer', request)];
  const replies = await Promise.all(executors.map((executor) => executor.call('answer', request)));
  if (question.kind !== 'rows' || !question.withClosed) return replies;
  const open = new Set(replies.flatMap((reply) => reply.databaseIds));
  // A confined reader's own database is open.
  const others = question.confinement ? [] : visible().filter((record) => hasEveryRight(user, record));
  const databases = others.filter((record) => !open.has(record.id) && answersFor(record));
  const closed = { kind: 'closed', view: question.view, databases } as const;
  return [...replies, await last.call('answer', { question: closed, ...asker })];
}
