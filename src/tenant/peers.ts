// How one executor asks all the others, on every node, about what only they know. Everything here is plain data.

import type { DatabaseRecord } from '../catalog/databases.ts';
import type { HistoryFilter, HistoryPosition } from '../monitor/history.ts';

/** Stored code, and a session that has taken another role, reach no further than this, whoever has logged in. */
export interface Confinement {
  readonly databaseId: string;
  /** For a role without the owner's rights, the one session that it may see. */
  readonly sessionId?: number;
}

export type Question = Subject & { readonly confinement?: Confinement };

type Subject =
  | {
      readonly kind: 'rows';
      readonly view: string;
      /** Whether the databases that no executor has open have rows too. */
      readonly withClosed: boolean;
      /** Whether only one of a database's copies answers for it. */
      readonly oncePerDatabase: boolean;
    }
  /** A node asks this of one of its own executors, to complete its `rows`. */
  | { readonly kind: 'closed'; readonly view: string; readonly databases: readonly DatabaseRecord[] }
  /** One page of a node's files, which any one executor can read. */
  | { readonly kind: 'history'; readonly from?: HistoryPosition; readonly filter: HistoryFilter }
  | { readonly kind: 'kill'; readonly nodeId: string; readonly queryNumber: number }
  | { readonly kind: 'signal'; readonly sessionId: number; readonly signal: 'cancel' | 'terminate' };

export interface Inquiry {
  readonly question: Question;
  /** The session that asks. */
  readonly sessionId: number;
  /** By default, every node that the question concerns. */
  readonly nodeIds?: readonly string[];
}

/** An inquiry, as a node puts it to its executors. */
export interface PeerRequest {
  readonly question: Question;
  readonly userName: string;
  /** Nobody else may see or signal what administrators do, which can name other tenants. */
  readonly isAdministrator: boolean;
  /** What the user may see and signal. Absent if that is everything. */
  readonly databaseIds?: readonly string[];
  /** The databases that the user may only enter, and where they see only their own sessions. */
  readonly enteredIds?: readonly string[];
}

export interface PeerReply {
  readonly nodeId: string;
  /** Each is a short JSON array of rows, so that the asker can pause between them. */
  readonly chunks: readonly string[];
  /** The databases that it answered for. */
  readonly databaseIds: readonly string[];
  readonly isOverLimit: boolean;
  /** Where the next page of history starts, if there is one. */
  readonly next?: HistoryPosition;
  /** What answering took, which the asker pays. */
  readonly cpuUs: number;
}

export interface Gathering {
  readonly replies: readonly PeerReply[];
  /** Those that are down, did not answer in time, or cannot judge the user's rights now. */
  readonly silentNodeIds: readonly string[];
}

export interface NodeSummary {
  readonly id: string;
  readonly address: string;
  readonly cell: string;
  readonly role: string;
  readonly state: 'serving' | 'draining' | 'unreachable' | 'down';
  readonly startedAtUnixMs: number;
  readonly executors: number;
}

export interface Peers {
  /** Calls `Executor.answer` on the executors, the asker too. */
  ask(inquiry: Inquiry): Promise<Gathering>;
  nodes(): Promise<NodeSummary[]>;
}
