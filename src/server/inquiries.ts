// This node's answer to an inquiry from an executor of any node. It judges by its own catalog what the user may see.
import { mayUse } from '../cluster/access.ts';
import type { ClusterCatalog } from '../cluster/catalog.ts';
import { type DatabaseRecord, SYSTEM_DATABASE } from '../executor/catalog.ts';
import type { Inquiry, PeerReply, PeerRequest } from '../executor/peers.ts';
import type { ServiceParts } from './services.ts';

export function usableBy(catalog: ClusterCatalog, userName: string | undefined): DatabaseRecord[] {
  if (userName === undefined) return catalog.databases();
  const user = catalog.user(userName);
  return user ? catalog.databases().filter((record) => mayUse(user, record)) : [];
}

export async function answerHere(parts: ServiceParts, { question, userName }: Inquiry): Promise<PeerReply[]> {
  const { catalog, cluster } = parts;
  const executors = parts.executors.all();
  const isOnce = question.kind === 'rows' && question.oncePerDatabase;
  const answersFor = ({ id, name }: DatabaseRecord): boolean =>
    !cluster ||
    name === SYSTEM_DATABASE ||
    (isOnce ? cluster.neighbours.speaksFor(id) : cluster.neighbours.hasCopy(id));
  const visible = (): DatabaseRecord[] => usableBy(catalog, userName).filter((record) => !isOnce || answersFor(record));
  const seesAll = catalog.user(userName)?.isAdministrator && !isOnce;
  const request: PeerRequest = { question, userName, databaseIds: seesAll ? undefined : visible().map(({ id }) => id) };
  // The administrator's database is on the last, which tenants fill last.
  const last = executors[executors.length - 1];
  if (question.kind === 'history') return [await last.call('answer', request)];
  const replies = await Promise.all(executors.map((executor) => executor.call('answer', request)));
  if (question.kind !== 'rows' || !question.withClosed) return replies;
  const open = new Set(replies.flatMap((reply) => reply.databaseIds));
  const databases = visible().filter((record) => !open.has(record.id) && answersFor(record));
  const closed = { kind: 'closed', view: question.view, databases } as const;
  return [...replies, await last.call('answer', { question: closed, userName })];
}
