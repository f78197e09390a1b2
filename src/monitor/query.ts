import { LIMITS } from '../base/limits.ts';
import type { WaitReason } from '../base/task.ts';

export type Outcome = 'success' | 'failure' | 'cancellation';

/** One statement, from its arrival, with what it has used. The figures are final once it has ended. */
export class Query {
  /** The statement of a routine that is running within it. */
  nestedSql: string | undefined = undefined;
  timeMs = 0;
  cpuUs = 0;
  waitCpuMs = 0;
  waitLockMs = 0;
  waitLagMs = 0;
  logicalReads = 0;
  physicalReads = 0;
  pageWrites = 0;

  constructor(
    readonly number: number,
    /** May be replaced, as when it turns out to hold a password. */
    public sql: string,
    /** By the monotonic clock. */
    readonly startedAtMs: number,
  ) {}

  addWait(reason: WaitReason, waitedMs: number): void {
    if (reason === 'cpu' || reason === 'turn') this.waitCpuMs += waitedMs;
    else if (reason === 'lock') this.waitLockMs += waitedMs;
    else if (reason === 'replication') this.waitLagMs += waitedMs;
  }
}

export function queryId(nodeId: string, queryNumber: number): string {
  return `${nodeId}_${queryNumber}`;
}

/** A bounded copy. A slice alone would keep the whole of a long text alive. */
export function clip(text: string): string {
  return Buffer.from(text.slice(0, LIMITS.monitoredSqlChars)).toString();
}
