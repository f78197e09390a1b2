// What one node's main thread asks of the others on behalf of its executors.
import { isIPv6 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { UserRecord } from '../../cluster/catalog.ts';
import { LinkError, type Service } from '../../cluster/contract.ts';
import { PING } from '../../cluster/links/links.ts';
import { type PartCall, type PartReply, SILENT_MS } from '../../executor/parts/protocol.ts';
import type { Gathering, Inquiry, NodeSummary, PeerReply, Question } from '../../executor/peers.ts';
import { answerHere } from '../inquiries.ts';
import { slotOfSession } from '../router.ts';
import type { ServiceParts } from '../services.ts';
import type { ClusterNode } from './join.ts';
import { accept, type Vouched, vouch } from './vouch.ts';

interface Asking {
  readonly question: Question;
  readonly user: UserRecord;
}

const DROP: Service<{ databaseId: string; force: boolean }, boolean> = { name: 'drop' };
/** Vouched for, so that a node that has missed a change of password cannot ask in that user's name. */
const VIEW: Service<Vouched<Asking>, PeerReply[]> = { name: 'view' };
/** Apart from views, so that a KILL never queues behind a large answer. */
const SIGNAL: typeof VIEW = { name: 'signal' };
const PART: Service<{ databaseId: string; call: PartCall }, PartReply> = { name: 'part' };

const PING_MS = 200;
/** A read has no other help until every site has said whether it has room. */
const ROOM_ANSWER_MS = 100;

export class Neighbours {
  constructor(private readonly cluster: ClusterNode) {}

  serve(parts: ServiceParts): void {
    const { links } = this.cluster;
    const answer = (vouched: Vouched<Asking>): Promise<PeerReply[]> => {
      const { question, user } = accept<Asking>(parts.catalog, vouched);
      return answerHere(parts, { question, userName: user.name });
    };
    for (const service of [VIEW, SIGNAL]) links.serve(service, answer);
    links.serve(PART, ({ databaseId, call }) => {
      const owner = parts.executors.ownerOf({ id: databaseId });
      if (!owner) throw new SqlError(SqlState.objectNotInPrerequisiteState, 'this node is not following the database');
      return owner.call('answerPart', databaseId, call);
    });
    links.serve(DROP, ({ databaseId, force }) => {
      const database = parts.catalog.databaseById(databaseId);
      return database ? parts.router.drop(database, force) : true;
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
    const answers = await Promise.all(
      nodeIds.map((id) => (id === here ? answerHere(parts, inquiry) : this.askNode(id, inquiry))),
    );
    const silentNodeIds = nodeIds.filter((_, index) => !answers[index]);
    return { replies: answers.flatMap((replies) => replies ?? []), silentNodeIds };
  }

  /** Only the primary knows whether a database is in use. Gives nothing if that is this node, or is lost. */
  async dropOnPrimary(databaseId: string, force: boolean): Promise<boolean | undefined> {
    const { placements, links, membership } = this.cluster;
    const primary = placements.get(databaseId)?.primary;
    if (primary === undefined || primary === membership.self.id) return undefined;
    try {
      return await links.call(primary, DROP, { databaseId, force }, Number.POSITIVE_INFINITY);
    } catch (error) {
      if (!(error instanceof LinkError)) throw error;
      if (force || !membership.member(primary)) return undefined;
      const hint = 'Retry, or use DROP DATABASE ... WITH (FORCE).';
      const message = `cannot learn whether the database is in use: ${error.message}`;
      throw new SqlError(SqlState.cannotConnectNow, message, { reason: 'no_primary', hint });
    }
  }

  /** A failure is no bug of this node's: the read that called does the part itself. */
  callPart(nodeId: string, databaseId: string, call: PartCall): Promise<PartReply> {
    const timeoutMs = call.kind === 'ask' ? ROOM_ANSWER_MS : SILENT_MS;
    return this.cluster.links.call(nodeId, PART, { databaseId, call }, timeoutMs).catch((error: unknown) => {
      throw error instanceof LinkError ? new SqlError(SqlState.cannotConnectNow, error.message) : error;
    });
  }

  hasCopy(databaseId: string): boolean {
    const { placements, membership } = this.cluster;
    return placements.get(databaseId)?.copies.includes(membership.self.id) ?? false;
  }

  /** Whether this node is the primary or, while that is down, the first copy that could be. */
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
  private async askNode(nodeId: string, { question, userName }: Inquiry): Promise<PeerReply[] | undefined> {
    const { links, catalog } = this.cluster;
    const user = catalog.user(userName);
    if (!user) return undefined;
    const service = question.kind === 'kill' || question.kind === 'signal' ? SIGNAL : VIEW;
    let isWaiting = true;
    const watch = async (): Promise<undefined> => {
      while (await sleep(PING_MS).then(() => isWaiting)) await links.call(nodeId, PING, null, LIMITS.silentNodeMs);
    };
    try {
      return await Promise.race([links.call(nodeId, service, vouch({ question, user }), LIMITS.gatherMs), watch()]);
    } catch (error) {
      // The node's own failures, such as an executor that has died, are not those of the reader's session.
      if (error instanceof SqlError && error.code === SqlState.programLimitExceeded) throw error;
      return undefined;
    } finally {
      isWaiting = false;
    }
  }
}
