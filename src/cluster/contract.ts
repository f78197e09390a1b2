// What a node knows of its cluster, and how it reaches the other nodes. All of it lives on the main thread.
// Members and placements mirror etcd. They change in etcd's order, and a listener runs once its change can be read.
import type { DatabaseRecord } from '../catalog/databases.ts';
import type { Mark } from '../storage/contract.ts';

export const NODE_ROLES = ['replica', 'rdonly'] as const;
export type NodeRole = (typeof NODE_ROLES)[number];

/** A node that holds a lease. */
export interface Member {
  readonly id: string;
  /** The address of its cluster port. */
  readonly host: string;
  readonly port: number;
  readonly cell: string;
  readonly role: NodeRole;
  /** A draining node is handing its primaries over, and takes no new ones. */
  readonly state: 'serving' | 'draining';
  readonly startedAtUnixMs: number;
  readonly executors: number;
  /** Grows with each lease that the node takes: at a start, and after losing one. */
  readonly incarnation: number;
}

export interface Membership {
  /** This node, under its latest lease. */
  readonly self: Member;
  member(nodeId: string): Member | undefined;
  members(): Member[];
  /** Every node that has joined and has not been dropped, whether it runs or not. */
  known(): Pick<Member, 'id' | 'role'>[];
  onDrop(listener: () => void): void;
  /** `member` is absent once the node's lease has ended. */
  onChange(listener: (nodeId: string, member: Member | undefined) => void): void;
  /**
   * Whether this node's lease is sure to be alive; executors ask `Lease.isHeld`. It can turn true again under the same
   * incarnation if etcd was only slow, and under a new one only after the mirrors have caught up.
   */
  holdsLease(): boolean;
}

/** Stored as JSON. */
export interface Placement {
  readonly primary: string;
  /** The lease under which it serves. Without that one, the database has no primary until it is given a new epoch. */
  readonly incarnation: number;
  readonly epoch: number;
  /** Every node that holds the database or is being given it, the primary too. */
  readonly copies: readonly string[];
  /** The nodes whose copies have every acknowledged commit, or with `async` are being sent them. */
  readonly inSync: readonly string[];
  /** The nodes whose copies are never waited for or promoted. */
  readonly rdonly: readonly string[];
  /** Nodes whose copies have been removed from it, and which may delete their files. */
  readonly retired: readonly string[];
  /**
   * How many copies could be promoted, counting each once it has been made. By default `min_copies` is most of them.
   */
  readonly width?: number;
  /** Absent until a primary has written one. */
  readonly lineage?: Lineage;
  /**
   * Set by a primary that lacks `min_copies` because copies that hold their leases are silent. A copy in sync that
   * reaches enough others, and not the primary, names itself as the replacement.
   */
  readonly appeal?: { readonly minCopies: number; readonly replacement?: string };
}

/** What a copy's files are checked against, before they serve and before they are replaced. */
export interface Lineage {
  /** A commit that every copy in sync has. It lags the newest by a moment. */
  readonly floor: Mark;
  /** The node that last began a term as the primary, and the placement's epoch at the time. */
  readonly writer: string;
  readonly epoch: number;
  /** A commit that the writer has acknowledged. With `async` it may be past the floor. */
  readonly reach: Mark;
  /** Whether every copy in sync has all that the writer has acknowledged. */
  readonly isSync: boolean;
  /**
   * Absent while no commit past `reach` can have been acknowledged. Otherwise, by node, the leases under which copies
   * were seen to follow the writer. A node under a later lease may have been started on older files.
   */
  readonly witnesses?: Readonly<Record<string, number>>;
  /** The latest terms, oldest first. A log that ends in one, at or before its position, has nothing worth keeping. */
  readonly terms: readonly Mark[];
  /** Copies with damaged pages, which are to be rebuilt whatever their logs say. */
  readonly damaged?: readonly string[];
  /** A copy with commits of a term that this record never had. Nothing is served until an administrator has chosen. */
  readonly rival?: { readonly nodeId: string; readonly tail: Mark };
}

export interface StoredPlacement extends Placement {
  /** Grows with each change. */
  readonly version: number;
}

export interface Placements {
  get(databaseId: string): StoredPlacement | undefined;
  all(): ReadonlyMap<string, StoredPlacement>;
  /** `placement` is absent once the database has been purged. After an outage, changes may have been merged. */
  onChange(listener: (databaseId: string, placement: StoredPlacement | undefined) => void): void;
  /**
   * Replaces the record if it still has `version` (0: there is none) and the database exists.
   * Either way the mirrors have then caught up. If it rejects, etcd did not answer, and the swap may yet happen.
   */
  swap(databaseId: string, version: number, next: Placement): Promise<boolean>;
  /** Settles once the mirrors hold all that etcd held at the call. Rejects if etcd does not answer. */
  catchUp(): Promise<void>;
}

/** A name, and the types of what it takes and gives: plain data, which may hold bigints and Uint8Arrays. */
export interface Service<Request, Reply = void> {
  readonly name: string;
  readonly types?: (request: Request) => Reply;
}

/** The other node could not be reached, or did not answer in time. */
export class LinkError extends Error {
  override readonly name = 'LinkError';

  constructor(
    message: string,
    /** Whether the other node may have received the request despite the failure. */
    readonly wasSent = true,
  ) {
    super(message);
  }
}

/**
 * Each service has a connection of its own to each node, so that bulk does not delay what is urgent. Its calls and
 * messages arrive in the order sent, at most once. Some are lost only when the connection breaks.
 * A request or reply has at most `LIMITS.linkFrameBytes`. A node can be its own peer.
 */
export interface Links {
  /** Handlers start in order, and do not wait for each other. A SqlError that one throws reaches the caller. */
  serve<Request, Reply>(
    service: Service<Request, Reply>,
    handler: (request: Request, from: string) => Reply | Promise<Reply>,
  ): void;
  /** Rejects with a LinkError on the deadline, when the connection breaks, and when the node's lease ends. */
  call<Request, Reply>(
    nodeId: string,
    service: Service<Request, Reply>,
    request: Request,
    timeoutMs: number,
  ): Promise<Reply>;
  /** Wants no answer. Settles when there is room for more, and gives false if the connection broke first. */
  send<Request>(nodeId: string, service: Service<Request, unknown>, message: Request): Promise<boolean>;
}

export interface Cluster {
  readonly membership: Membership;
  readonly placements: Placements;
  readonly links: Links;
}

/** What the doors need of replication. */
export interface Primaries {
  /**
   * The id of the node that serves the database, placing or promoting it if need be, or a `no_primary` error.
   * If that is this node, sessions may be opened. A node that is relayed a client asks again for itself.
   */
  primaryOf(database: DatabaseRecord): Promise<string>;
  /** The database has been dropped. Settles when nothing will open its files again. */
  forget(databaseId: string, keepsFiles: boolean): Promise<void>;
  /** Moves this node's primaries to others, before it stops. The node is already draining, and still serves. */
  handOver(): Promise<void>;
}

/** What the cluster needs of the node's log. */
export type Log = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;
