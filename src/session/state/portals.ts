// The portals and cursors of one session, which share one set of names and end with their transaction.

import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import type { Value } from '../../sql/types/type.ts';
import type { ResultShape } from '../protocol/contract.ts';
import type { Result } from '../protocol/result.ts';
import type { Statement } from '../statements/statement.ts';

/** What a portal costs apart from its values. */
export const PORTAL_BYTES = 2048;

export interface Portal {
  /** Absent for an empty query. */
  readonly statement: Statement | undefined;
  readonly parameters: readonly Value[];
  readonly shape: ResultShape | undefined;
  /** Absent until it is first executed. */
  result: Result | undefined;
  /** Orders it among savepoints, by when it was made or, once it has been, started. */
  serial: number;
  readonly reservedBytes: number;
}

export class Portals {
  nextSerial = 0;
  private unnamed: Portal | undefined = undefined;
  private readonly named = new Map<string, Portal>();

  constructor(private readonly memory: MemoryBudget) {}

  find(name: string): Portal | undefined {
    return name === '' ? this.unnamed : this.named.get(name);
  }

  get(name: string, noun: 'portal' | 'cursor'): Portal {
    const portal = this.find(name);
    if (!portal) throw new SqlError(SqlState.invalidCursorName, `${noun} "${name}" does not exist`);
    return portal;
  }

  add(name: string, portal: Portal): void {
    if (name === '') this.close(name);
    else this.checkRoom(name);
    if (portal.reservedBytes > 0) this.memory.reserve(portal.reservedBytes);
    if (name === '') this.unnamed = portal;
    else this.named.set(name, portal);
  }

  /** Makes the result of its first execution the portal's own, to be closed with it. */
  attach(portal: Portal, result: Result): Result {
    portal.serial = this.nextSerial++;
    portal.result = result;
    return result;
  }

  close(name: string): void {
    const portal = this.find(name);
    if (!portal) return;
    if (name === '') this.unnamed = undefined;
    else this.named.delete(name);
    this.memory.release(portal.reservedBytes);
    portal.result?.close();
  }

  closeNamed(): void {
    for (const name of this.named.keys()) this.close(name);
  }

  closeFrom(serial: number): void {
    if (this.unnamed && this.unnamed.serial >= serial) this.close('');
    if (this.named.size === 0) return;
    for (const [name, portal] of this.named) if (portal.serial >= serial) this.close(name);
  }

  private checkRoom(name: string): void {
    if (this.named.has(name)) throw new SqlError(SqlState.duplicateCursor, `cursor "${name}" already exists`);
    if (this.named.size >= LIMITS.portals) {
      throw overLimit('the number of open portals and cursors', this.named.size + 1, LIMITS.portals, 'Close some.');
    }
  }
}
