// Has a saturated executor finish the transaction blocks that it has begun before it begins more. Taking turns among
// hundreds of them, it finds each one's data gone from the processor's caches, and a statement costs twice as much.
// 1. It holds a block back only while the executor is busy with short blocks, so it never leaves the executor idle.
// 2. The database with the least weighted CPU time is let in first, and at once if another gets far ahead of it.
// 3. A block that waits here holds no locks.

import { without } from '../base/churn.ts';
import { Wait } from '../base/task.ts';
import type { Ticket } from './admission.ts';
import { type Lane, LaneHeap } from './lane.ts';

const FEW_BLOCKS = 16;
/** A block that has used more CPU is no longer about to end, so nobody waits for it. */
const SHORT_BLOCK_US = 5000;
/** How far a database may get ahead of one that waits: one short block's CPU, at the default weight. */
const LONGEST_LEAD_US = 50;

export class BlockQueue {
  private shortBlocks = 0;
  private readonly lanes = new LaneHeap();
  /** The waiting blocks of each lane in the heap, and of no other. A queue may be empty. */
  private queues = new Map<Lane, Ticket[]>();
  private wasBusy = false;
  private wasOvertaken = false;

  get isEmpty(): boolean {
    return this.lanes.isEmpty;
  }

  get isCrowded(): boolean {
    return this.shortBlocks >= FEW_BLOCKS;
  }

  /** The weighted CPU time of the database that is next. Infinite if nobody waits. */
  get leastVirtualUs(): number {
    return this.lanes.first?.virtualUs ?? Number.POSITIVE_INFINITY;
  }

  holds(lane: Lane): boolean {
    return !this.isEmpty && this.queues.has(lane);
  }

  holdsOtherThan(lane: Lane): boolean {
    return this.lanes.size > (this.holds(lane) ? 1 : 0);
  }

  enter(ticket: Ticket): void {
    ticket.isShortBlock = true;
    this.shortBlocks++;
  }

  /** Woken once the block has entered. */
  queue(lane: Lane, ticket: Ticket): Wait {
    const queue = this.queues.get(lane) ?? [];
    if (!this.queues.has(lane)) this.lanes.push(lane);
    this.queues.set(lane, queue);
    queue.push(ticket);
    ticket.turn = new Wait('turn');
    return ticket.turn;
  }

  /** Ends a block's part in the queue, whether it has entered or is still waiting. */
  leave(lane: Lane, ticket: Ticket): void {
    const queue = ticket.turn?.woken === false ? this.queues.get(lane) : undefined;
    const at = queue?.indexOf(ticket) ?? -1;
    if (at >= 0) queue?.splice(at, 1);
    this.forget(ticket);
  }

  /** Called after each slice. */
  noteSlice(lane: Lane, ticket: Ticket | undefined): void {
    this.wasOvertaken ||= lane.virtualUs > this.lanes.firstVirtualUs + LONGEST_LEAD_US;
    if (!ticket?.isShortBlock) return;
    if (ticket.usedUs > SHORT_BLOCK_US) this.forget(ticket);
    else this.wasBusy = true;
  }

  /** Called after each turn of the scheduler, to let waiting blocks in. */
  release(): void {
    if (!this.wasBusy || this.wasOvertaken) this.letOneIn();
    while (!this.isCrowded && !this.isEmpty) this.letOneIn();
    this.wasBusy = this.wasOvertaken = false;
  }

  private letOneIn(): void {
    const lane = this.lanes.pop();
    const queue = lane && this.queues.get(lane);
    if (!lane || !queue) return;
    const ticket = queue.shift();
    if (queue.length > 0) this.lanes.push(lane);
    else this.queues = without(this.queues, lane);
    if (!ticket) return;
    this.enter(ticket);
    ticket.turn?.wake();
  }

  private forget(ticket: Ticket): void {
    if (ticket.isShortBlock) this.shortBlocks--;
    ticket.isShortBlock = false;
  }
}
