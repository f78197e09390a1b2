// The portals and cursors of one session, which share one set of names and end with their transaction,
// unless they are cursors WITH HOLD and it commits.

import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { LIMITS, overLimit } from '../../base/limits.ts';
import type { MemoryBudget } from '../../base/memory.ts';
import { spend, type Task } from '../../base/task.ts';
import type { CursorKeyPart } from '../../sql/functions/routine.ts';
import type { Value } from '../../sql/types/type.ts';
import type { ResultShape } from '../protocol/contract.ts';
import type { Result } from '../protocol/result.ts';
import type { Statement } from '../statements/statement.ts';
import { Cursor } from './cursor.ts';

/** What a portal costs apart from its values. */
export const PORTAL_BYTES = 2048;

/** The serial number of a cursor whose transaction has committed, which no rollback reaches. */
export const HELD = -1;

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
  readonly createdUs: number;
}

export class Portals {
  nextSerial = 0;
  /** Whether the transaction has declared a cursor WITH HOLD. */
  mustHold = false;
  /** While it is set, only the cursors in it can be named, and new ones join it. */
  reachable: WeakSet<Portal> | undefined = undefined;
  private unnamed: Portal | undefined = undefined;
  private readonly named = new Map<string, Portal>();

  constructor(private readonly memory: MemoryBudget) {}

  find(name: string): Portal | undefined {
    const portal = name === '' ? this.unnamed : this.named.get(name);
    return portal && this.reachable && !this.reachable.has(portal) ? undefined : portal;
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
    this.reachable?.add(portal);
    if (portal.result) this.mustHold ||= isHoldable(portal);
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

  /** For CLOSE, which a function of the cursor's own query could run. */
  closeCursor(name: string): void {
    if (isActive(this.get(name, 'cursor')))
      throw new SqlError(SqlState.invalidCursorState, `cannot drop active portal "${name}"`);
    this.close(name);
  }

  closeNamed(): void {
    for (const [name, portal] of this.named) if (!isActive(portal)) this.close(name);
  }

  keyOf(name: string, part: CursorKeyPart, replacement: Value | undefined): Value {
    const { result } = this.get(name, 'cursor');
    if (!(result instanceof Cursor)) throw unsupported('WHERE CURRENT OF a portal that is not a cursor');
    if (replacement !== undefined) result.changeKey(part, replacement, this.nextSerial++);
    return result.keyOf(part);
  }

  get isEmpty(): boolean {
    return this.named.size === 0;
  }

  /** Before a commit, reads the cursors WITH HOLD to their ends and closes the rest. */
  *hold(): Task {
    for (const [name, portal] of this.named) {
      if (portal.serial === HELD || !isHoldable(portal)) continue;
      const cursor = portal.result as Cursor;
      if (cursor.state === 'failed') this.close(name);
      else yield* cursor.hold();
    }
    this.close('');
    for (const [name, portal] of this.named) if (!isHoldable(portal)) this.close(name);
  }

  committed(): void {
    if (!this.mustHold) return;
    this.mustHold = false;
    for (const [name, portal] of this.named) {
      // A deferred trigger has opened it since the others were read.
      if (!(portal.result instanceof Cursor && portal.result.isHeld)) this.close(name);
      portal.serial = HELD;
    }
  }

  /** The rows of pg_cursors. */
  describe(): Record<string, Value | undefined>[] {
    spend(this.named.size);
    return Array.from(this.named, ([name, { statement, result, createdUs }]) => {
      const { isHoldable = false, isBinary = false, scroll = 'never' } = result instanceof Cursor ? result.options : {};
      const traits = { is_holdable: isHoldable, is_binary: isBinary, is_scrollable: scroll !== 'never' };
      return { name, statement: statement?.source.request, ...traits, creation_time: createdUs };
    });
  }

  closeFrom(serial: number): void {
    if (this.unnamed && this.unnamed.serial >= serial) this.close('');
    if (this.named.size === 0) return;
    for (const [name, portal] of this.named) {
      if (portal.serial >= serial) this.close(name);
      else if (portal.result instanceof Cursor) portal.result.undoKeyChangesFrom(serial);
    }
  }

  private checkRoom(name: string): void {
    if (this.named.has(name)) throw new SqlError(SqlState.duplicateCursor, `cursor "${name}" already exists`);
    if (this.named.size >= LIMITS.portals) {
      throw overLimit('the number of open portals and cursors', this.named.size + 1, LIMITS.portals, 'Close some.');
    }
  }
}

function isHoldable({ result }: Portal): boolean {
  return result instanceof Cursor && result.options.isHoldable;
}

function isActive({ result }: Portal): boolean {
  return result instanceof Cursor && result.state === 'active';
}
