// What one node's main thread asks of the others on behalf of its executors.
// Each call carries its user, whose rights the receiver judges by its own catalog: the caller's may be out of date.

import { isIPv6 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { UserRecord } from '../../catalog/contract.ts';
import type { DatabaseRecord, DropMode } from '../../catalog/databases.ts';
import type { Recovered, Recovery } from '../../catalog/recovery.ts';
import { asAdministrator, denied, mayUse } from '../../catalog/rights.ts';
import { LinkError, type Service } from '../../cluster/contract.ts';
import { PING } from '../../cluster/links/links.ts';
import { commitUnknown, noPrimary } from '../../cluster/replication/refusals.ts';
import { type PartCall, type PartReply, SILENT_MS } from '../../parts/protocol.ts';
import type { Gathering, Inquiry, NodeSummary, PeerReply, Question } from '../../tenant/peers.ts';
import { answerHere, knowsRights } from '../services/inquiries.ts';
import type { OtherNodes, ServiceParts } from '../services/parts.ts';
import { recover } from '../services/recovery.ts';
import { slotOfSession } from '../threads/router.ts';
import { accept, type WithIdentity, withIdentity } from './identity.ts';
import type { ClusterNode } from './join.ts';

interface Asking {
  readonly question: Question;
  readonly user: UserRecord;
}

interface Dropping {
  readonly databaseId: string;
  /** The database's name as the user wrote it. */
  readonly name: string;
  readonly mode: DropMode;
  readonly user: UserRecord;
}

interface Recovering {
  readonly request: Recovery;
  readonly user: UserRecord;
}

interface Helping {
  readonly databaseId: string;
  readonly call: PartCall;
  /** Absent from the calls that read nothing: asking for room, and ending a helper. */
  readonly reader?: WithIdentity<{ user: UserRecord }>;
}

const DROP: Service<WithIdentity<Dropping>, boolean> = { name: 'drop' };
const RECOVER: Service<WithIdentity<Recovering>, Recovered> = { name: 'recover' };
const VIEW: Service<WithIdentity<Asking>, PeerReply[] | undefined> = { name: 'view' };
/** Signals have a service of their own, so that a KILL never queues behind a view's large answer. */
const SIGNAL: typeof VIEW = { name: 'signal' };
const PART: Service<Helping, PartReply> = { name: 'part' };

const PING_MS = 200;
/** A read has no other help until every site has said whether it has room. */
const ROOM_ANSWER_MS = 100;

function changedUser(userName: string): SqlError {
  return denied(`: user "${userName}" has been changed or dropped`);
}

function checkReader(parts: ServiceParts, databaseId: string, reader: Helping['reader']): void {
  const database = parts.catalog.databaseById(databaseId);
  const user = reader && accept<{ user: UserRecord }>(parts.catalog, reader).user;
  if (!user || !database || !mayUse(user, database) || !knowsRights(parts)) throw denied(' to read a part');
}

export class NodeCalls implements OtherNodes {
  constructor(private readonly cluster: ClusterNode) {}

  serve(parts: ServiceParts): void {
    const { links } = this.cluster;
    const answer = (identified: WithIdentity<Asking>): Promise<PeerReply[] | undefined> => {
      const { question, user } = accept<Asking>(parts.catalog, identified);
      return answerHere(parts, question, user);
    };
    for (const service of [VIEW, SIGNAL]) links.serve(service, answer);
    links.serve(PART, ({ databaseId, call, reader }) => {
      if (call.kind !== 'ask' && call.kind !== 'end') checkReader(parts, databaseId, reader);
      const owner = parts.executors.ownerOf({ id: databaseId });
      if (!owner) throw new SqlError(SqlState.objectNotInPrerequisiteState, 'this node is not following the database');
      return owner.call('answerPart', databaseId, call);
    });
    links.serve(RECOVER, (identified) => {
      const authorize = (): UserRecord =>
        asAdministrator(accept<Recovering>(parts.catalog, identified, changedUser).user);
      return recover(parts, identified.request, authorize, true);
    });
    links.serve(DROP, (identified) => {
      const { databaseId, name, mode } = identified;
      const authorize = (): UserRecord =>
        asAdministrator(accept<Dropping>(parts.catalog, identified, changedUser).user);
      authorize();
      const database = parts.catalog.databaseById(databaseId);
      return database ? parts.router.drop({ ...database, name }, mode, authorize) : true;
    });
  }

  nodes(): NodeSummary[] {
    const { membership, links } = this.cluster;
    return membership.known().map(({ id, host, port, cell, role, startedAtUnixMs, executors }) => {
      const state = links.isUnreachable(id) ? 'unreachable' : (membership.member(id)?.state ?? 'down');
      const address = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
      return { id, address, cell, role, state, startedAtUnixMs, executors };
    });
  }

  async ask(parts: ServiceParts, inquiry: Inquiry): Promise<Gathering> {
    const here = this.cluster.membership.self.id;
    const nodeIds = this.concernedBy(inquiry);
    const { question, sessionId } = inquiry;
    const user = parts.router.userOf(sessionId);
    const answers = await Promise.all(
      nodeIds.map((id) => (id === here ? answerHere(parts, question, user) : this.askNode(id, { question, user }))),
    );
    const silentNodeIds = nodeIds.filter((_, index) => !answers[index]);
    return { replies: answers.flatMap((replies) => replies ?? []), silentNodeIds };
  }

  async dropOnPrimary(
    { id: databaseId, name }: DatabaseRecord,
    mode: DropMode,
    user: UserRecord,
  ): Promise<boolean | undefined> {
    const { placements, links, membership } = this.cluster;
    const primary = placements.get(databaseId)?.primary;
    if (primary === undefined || primary === membership.self.id) return undefined;
    try {
      return await links.call(primary, DROP, withIdentity({ databaseId, name, mode, user }), Number.POSITIVE_INFINITY);
    } catch (error) {
      if (!(error instanceof LinkError)) throw error;
      if (mode === 'force' || !membership.member(primary)) return undefined;
      const hint = 'Retry, or use DROP DATABASE ... WITH (FORCE).';
      const message = `cannot learn whether the database is in use: ${error.message}`;
      throw new SqlError(SqlState.cannotConnectNow, message, { reason: 'no_primary', hint });
    }
  }

  async recoverOn(nodeId: string, request: Recovery, user: UserRecord): Promise<Recovered> {
    try {
      return await this.cluster.links.call(nodeId, RECOVER, withIdentity({ request, user }), Number.POSITIVE_INFINITY);
    } catch (error) {
      if (!(error instanceof LinkError)) throw error;
      throw error.wasSent ? commitUnknown() : noPrimary(error.message);
    }
  }

  /** A failure is no bug of this node's: the read that called does the part itself. */
  callPart(nodeId: string, databaseId: string, call: PartCall, user: UserRecord | undefined): Promise<PartReply> {
    const reader = user && withIdentity({ user });
    const timeoutMs = call.kind === 'ask' ? ROOM_ANSWER_MS : SILENT_MS;
    return this.cluster.links.call(nodeId, PART, { databaseId, call, reader }, timeoutMs).catch((error: unknown) => {
      throw error instanceof LinkError ? new SqlError(SqlState.cannotConnectNow, error.message) : error;
    });
  }

  hasCopy(databaseId: string): boolean {
    const { placements, membership } = this.cluster;
    return placements.get(databaseId)?.copies.includes(membership.self.id) ?? false;
  }

  speaksFor(databaseId: string): boolean {
    const { placements, membership } = this.cluster;
    const placement = placements.get(databaseId);
    const speaker = placement && [placement.primary, ...placement.inSync].find((id) => membership.member(id));
    return speaker === membership.self.id;
  }

  private concernedBy({ question, nodeIds }: Inquiry): readonly string[] {
    if (nodeIds) return nodeIds;
    const { membership } = this.cluster;
    if (question.kind !== 'kill' && question.kind !== 'signal') return membership.known().map(({ id }) => id);
    const id = question.kind === 'kill' ? question.nodeId : membership.nodeInSlot(slotOfSession(question.sessionId));
    // What ran on a node that is down has ended with it.
    return id !== undefined && (id === membership.self.id || membership.member(id)) ? [id] : [];
  }

  /** Nothing if it is silent. A node that is only slow shows so by answering pings, and is given longer. */
  private async askNode(nodeId: string, { question, user }: Asking): Promise<PeerReply[] | undefined> {
    const { links } = this.cluster;
    const service = question.kind === 'kill' || question.kind === 'signal' ? SIGNAL : VIEW;
    let isWaiting = true;
    const watch = async (): Promise<undefined> => {
      while (await sleep(PING_MS).then(() => isWaiting)) await links.call(nodeId, PING, null, LIMITS.silentNodeMs);
    };
    try {
      return await Promise.race([
        links.call(nodeId, service, withIdentity({ question, user }), LIMITS.gatherMs),
        watch(),
      ]);
    } catch (error) {
      // The node's own failures, such as an executor that has died, are not those of the reader's session.
      if (error instanceof SqlError && error.code === SqlState.programLimitExceeded) throw error;
      return undefined;
    } finally {
      isWaiting = false;
    }
  }
}
