// How one executor asks all the others about what only they know. Everything here is plain data.

export type Question =
  | { readonly kind: 'rows'; readonly view: string }
  | { readonly kind: 'kill'; readonly nodeId: string; readonly queryNumber: number }
  | { readonly kind: 'signal'; readonly sessionId: number; readonly signal: 'cancel' | 'terminate' };

export interface PeerRequest {
  readonly question: Question;
  readonly userName: string;
  /** What the user may see and signal. Absent for an administrator. */
  readonly databaseIds?: readonly string[];
}

export interface PeerReply {
  /** Each is a short JSON array of rows, so that the asker can pause between them. */
  readonly chunks: readonly string[];
  /** The databases that it answered for. */
  readonly databaseIds: readonly string[];
  readonly isOverLimit: boolean;
  /** What answering took, which the asker pays. */
  readonly cpuUs: number;
}

export interface Peers {
  /** Calls `Executor.answer` on every executor, the asker too, and gives all the replies. */
  ask(request: PeerRequest): Promise<PeerReply[]>;
}
