// PROMOTE NODE ... ALLOW DATA LOSS: an administrator makes one copy's history the database's.
// 1. It gives up commits only when no primary can serve without doing so.
// 2. A primary that holds its lease has first said that it refuses to serve. It cannot begin to without changing the
//    placement, which the promotion's swap would notice.
import { setTimeout as sleep } from 'node:timers/promises';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { UserRecord } from '../../catalog/contract.ts';
import { SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { asAdministrator } from '../../catalog/rights.ts';
import {
  type Cluster,
  LinkError,
  type Member,
  type Placement,
  type Service,
  type StoredPlacement,
} from '../../cluster/contract.ts';
import type { Coordinator } from '../../cluster/replication/coordinator.ts';
import { changed, forcedPromotion, hasPrimary, ledBy } from '../../cluster/replication/placement.ts';
import { noPrimary } from '../../cluster/replication/refusals.ts';
import type { Promoted } from '../../tenant/replication.ts';
import { log } from '../reporting/log.ts';
import type { ServiceParts } from '../services/parts.ts';
import type { CopyAnswer, CopyOrder } from '../threads/copies.ts';
import { accept, type WithIdentity, withIdentity } from './identity.ts';

interface Question {
  readonly databaseId: string;
  readonly kind: 'examine' | 'tail';
  readonly user: UserRecord;
}

const QUESTION: Service<WithIdentity<Question>, CopyAnswer> = { name: 'promote' };
const ANSWER_MS = 2 * LIMITS.primaryWaitMs;
const PATIENCE_MS = 3 * ANSWER_MS;
const RETRY_MS = 100;

export function servePromotions(
  { links, placements }: Cluster,
  { catalog }: ServiceParts,
  coordinator: Coordinator,
  order: (databaseId: string, what: CopyOrder) => Promise<CopyAnswer>,
): void {
  links.serve(QUESTION, async (identified) => {
    await placements.catchUp();
    const { databaseId, kind, user } = accept<Question>(catalog, identified);
    asAdministrator(user);
    if (kind === 'tail' && !coordinator.holds(databaseId)) return undefined;
    coordinator.watch(databaseId);
    return order(databaseId, { kind });
  });
}

export async function promote(parts: ServiceParts, sessionId: number, nodeId: string, name: string): Promise<Promoted> {
  const cluster = parts.cluster as NonNullable<ServiceParts['cluster']>;
  for (const untilMs = performance.now() + PATIENCE_MS; performance.now() < untilMs; await sleep(RETRY_MS)) {
    await cluster.placements.catchUp().catch(() => Promise.reject(noPrimary('etcd does not answer')));
    const user = parts.router.administratorOf(sessionId);
    const database = parts.catalog.database(name);
    if (!database) throw new SqlError(SqlState.invalidCatalogName, `database "${name}" does not exist`);
    if (name === SYSTEM_DATABASE) throw new SqlError(SqlState.wrongObjectType, 'the system database has no primary');
    const attempt = new Promotion(cluster, cluster.primaries as Coordinator, database.id, user);
    const promoted = await attempt.run(candidate(cluster, nodeId)).catch((error) => {
      // The node that was asked may be about to lose its lease.
      if (!(error instanceof LinkError)) throw error;
    });
    if (!promoted) continue;
    log.warn({ database: name, nodeId, user: user.name, ...promoted }, 'node promoted');
    return promoted;
  }
  throw noPrimary(
    'a node that holds its lease does not say whether it can serve',
    'Nothing was done. Stop that node, and try again.',
  );
}

function candidate({ membership }: Cluster, nodeId: string): Member {
  const member = membership.member(nodeId);
  if (member?.role === 'replica' && member.state === 'serving') return member;
  if (!member && !membership.known().some(({ id }) => id === nodeId)) {
    throw new SqlError(SqlState.undefinedObject, `node "${nodeId}" does not exist`);
  }
  const obstacle = member?.role === 'rdonly' ? member.role : (member?.state ?? 'down');
  const hint = 'It must be running, with --role replica.';
  throw new SqlError(SqlState.objectNotInPrerequisiteState, `node "${nodeId}" is ${obstacle}`, { hint });
}

class Promotion {
  constructor(
    private readonly cluster: Cluster,
    private readonly coordinator: Coordinator,
    private readonly databaseId: string,
    private readonly user: UserRecord,
  ) {}

  /** Gives nothing if the placement has changed, and must be looked at again. */
  async run(member: Member): Promise<Promoted | undefined> {
    const placement = this.cluster.placements.get(this.databaseId);
    if (!placement) return undefined;
    if (!hasPrimary(placement, this.coordinator.topology)) {
      if (await this.promoteInSync(placement, member)) return undefined;
    } else {
      const service = await this.ask(placement.primary, 'examine');
      if (service === 'serving' || service === 'short') return this.keepPrimary(placement, member, service);
      if (service !== 'refusing') return undefined;
    }
    const tail = await this.ask(member.id, 'tail');
    const recorded = placement.lineage?.reach.position ?? 0;
    if (typeof tail !== 'object' || (tail.position === 0 && recorded > 0)) {
      const message = `node "${member.id}" has no copy of the database that can be read`;
      const hint = 'Promote a node that has one. If there is none, drop the database and restore a backup.';
      throw new SqlError(SqlState.objectNotInPrerequisiteState, message, { hint });
    }
    const isDone = await this.swap(placement, forcedPromotion(placement, member, tail));
    return isDone ? { kind: 'forced', position: tail.position, recordedPosition: recorded } : undefined;
  }

  /** Gives whether there was a copy that might serve without loss. */
  private async promoteInSync(placement: StoredPlacement, member: Member): Promise<boolean> {
    const { inSync, rdonly } = placement;
    const candidates = inSync
      .filter((id) => !rdonly.includes(id))
      .flatMap((id) => this.coordinator.topology.member(id) ?? []);
    // A primary that was given the lease 0 is the replacement of one that gave way.
    const preferred = placement.incarnation === 0 ? placement.primary : member.id;
    const replacement = candidates.find(({ id }) => id === preferred) ?? candidates[0];
    if (replacement) await this.swap(placement, ledBy(placement, replacement));
    return replacement !== undefined;
  }

  /** One that lacks `min_copies` goes on alone, until its other copies are back. */
  private async keepPrimary(
    before: StoredPlacement,
    { id }: Member,
    service: 'serving' | 'short',
  ): Promise<Promoted | undefined> {
    if (before.primary !== id) {
      const message = `the database is served by node "${before.primary}", which has all its commits`;
      const hint = 'Nothing was done. To move the primary, set primary_node.';
      throw new SqlError(SqlState.objectNotInPrerequisiteState, message, { hint });
    }
    if (service === 'serving') return { kind: 'unneeded' };
    await this.cluster.placements.catchUp().catch(() => Promise.reject(noPrimary('etcd does not answer')));
    const placement = this.cluster.placements.get(this.databaseId);
    if (placement?.epoch !== before.epoch) return undefined;
    const isDone = await this.swap(placement, changed(placement, { inSync: [id], width: 1 }));
    if (isDone) await this.ask(id, 'examine').catch(() => {});
    return isDone ? { kind: 'alone' } : undefined;
  }

  private ask(nodeId: string, kind: Question['kind']): Promise<CopyAnswer> {
    const { databaseId, user } = this;
    return this.cluster.links.call(nodeId, QUESTION, withIdentity({ databaseId, kind, user }), ANSWER_MS);
  }

  private swap({ version }: StoredPlacement, next: Placement): Promise<boolean> {
    return this.cluster.placements.swap(this.databaseId, version, next).catch(() => {
      const message = 'the node may or may not have been promoted: etcd does not answer';
      throw new SqlError(SqlState.transactionResolutionUnknown, message, { reason: 'commit_unknown' });
    });
  }
}
