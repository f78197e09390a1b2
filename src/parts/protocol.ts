// What the owner of a read and its helpers say to each other. Everything here is plain data.
// 1. Only the owner calls. A helper answers every call within `TURN_MS`, even if its part is not finished.
// 2. A helper does no more work than it has been given CPU for.
// 3. A part has no effects, so whatever goes wrong with one, its owner can run it again.

import type { Actual } from '../executor/frame.ts';
import type { CallFrame } from '../sql/functions/routine.ts';
import type { Era, Excerpt } from '../storage/sharing.ts';
import type { Usage } from '../tenant/backend.ts';
import type { PortablePlan } from './portable.ts';

export const TURN_MS = 200;
/** A helper that has not answered for this long is given up on. */
export const SILENT_MS = 2000;

export type Site =
  { readonly kind: 'executor'; readonly index: number } | { readonly kind: 'replica'; readonly nodeId: string };

/** All that a part's functions can know of the session. */
export type SessionFacts = Pick<
  CallFrame,
  | 'timeZone'
  | 'extraFloatDigits'
  | 'styles'
  | 'transactionStartUs'
  | 'statementStartUs'
  | 'databaseName'
  | 'userName'
  | 'sessionId'
>;

/** The statement that parts belong to, for sys.queries. */
export interface Origin {
  readonly nodeId: string;
  readonly queryNumber: number;
  readonly applicationName: string;
  readonly label: string;
  readonly sql: string;
  readonly clientAddress: string;
  readonly isAdministrator: boolean;
  /** `io_statistics` */
  readonly showsIo: boolean;
}

/** What all the parts of one read have in common. */
export interface Assignment {
  readonly databaseId: string;
  readonly origin: Origin;
  readonly facts: SessionFacts;
  readonly plan: PortablePlan;
  /** For EXPLAIN ANALYZE. */
  readonly measures: boolean;
}

/** The keys `low <= key < high` of one of the plan's driving scans. The bytes are the characters of Latin-1 text. */
export interface Stretch {
  readonly driver: number;
  readonly low: string | undefined;
  readonly high: string | undefined;
}

export interface Part {
  /** From 1 in each statement. */
  readonly number: number;
  readonly stretches: readonly Stretch[];
}

/** Where a helper finds the rows. */
export type Source =
  | { readonly kind: 'pages'; readonly excerpt: Excerpt; readonly weight: number }
  | { readonly kind: 'snapshot'; readonly epoch: number; readonly eras: readonly Era[] };

export interface Start {
  readonly kind: 'start';
  readonly helperId: string;
  /** Only with a helper's first part. */
  readonly assignment: Assignment | undefined;
  readonly part: Part;
  readonly source: Source;
  readonly cpuUs: number;
}

export type PartCall =
  /** A replica is told the epoch that it must be following. */
  | { readonly kind: 'ask'; readonly epoch: number | undefined }
  | Start
  | { readonly kind: 'resume'; readonly helperId: string; readonly cpuUs: number }
  | { readonly kind: 'end'; readonly helperId: string };

export interface Output {
  /** Each is a length, then its stored form. */
  readonly rows: Uint8Array;
  readonly rowCount: number;
  /** For each node of the plan, parents first, if it was measured. */
  readonly actuals: readonly Actual[];
}

export type Progress =
  | { readonly kind: 'done'; readonly output: Output }
  /** `starved` is `unfinished` for want of time to spend its CPU in. `failed` covers every refusal and error. */
  | { readonly kind: 'has room' | 'unfinished' | 'starved' | 'too large' | 'failed' | 'ended' };

export interface PartReply {
  readonly progress: Progress;
  /** Since the last reply. */
  readonly usage: Usage;
}

export interface PartRoutes {
  /** Calls `PartHost.answer` at the site. Rejects if that is gone. A call that reads names its session. */
  callPart(site: Site, databaseId: string, call: PartCall, sessionId?: number): Promise<PartReply>;
}

/** The work must be left to its owner. No client ever sees this. */
export class Unsuitable extends Error {}
