// Requests that found their database at `max_connections`. A request is short, so it waits for a connection to end.
// 1. They go in by order of arrival, and a newcomer does not pass those that wait.
// 2. Those that wait give up together once no connection has ended for `connectionWaitMs`.
import { LIMITS } from '../../base/limits.ts';
import type { Router } from '../threads/router.ts';

interface Queue {
  readonly turns: Set<() => void>;
  readonly stalled: NodeJS.Timeout;
}

export class ConnectionQueues {
  private readonly queues = new Map<string, Queue>();

  constructor(private readonly router: Router) {
    router.onLeave = (databaseId) => {
      this.queues.get(databaseId)?.stalled.refresh();
      this.advance(databaseId);
    };
  }

  /**
   * Gives nothing if the request may go on at once. When the wait ends there may still be no room, and the executor
   * then refuses it. Its caller must `advance` the queue once it has been registered, or has failed to.
   */
  join(databaseId: string, waiter: { onHangUp: (() => void) | undefined }): Promise<void> | undefined {
    if (!this.queues.has(databaseId) && this.router.hasRoomIn(databaseId)) return undefined;
    const { turns } = this.queues.get(databaseId) ?? this.start(databaseId);
    if (turns.size >= LIMITS.heldClients) return undefined;
    return new Promise((resolve) => {
      const turn = (): void => {
        turns.delete(turn);
        waiter.onHangUp = undefined;
        resolve();
      };
      turns.add(turn);
      waiter.onHangUp = turn;
    });
  }

  advance(databaseId: string): void {
    const queue = this.queues.get(databaseId);
    if (!queue || !this.router.hasRoomIn(databaseId)) return;
    const [first] = queue.turns;
    first?.();
    if (!first) this.end(databaseId);
  }

  private start(databaseId: string): Queue {
    const stalled = setTimeout(() => this.end(databaseId), LIMITS.connectionWaitMs).unref();
    const queue = { turns: new Set<() => void>(), stalled };
    this.queues.set(databaseId, queue);
    return queue;
  }

  private end(databaseId: string): void {
    const { turns, stalled } = this.queues.get(databaseId) as Queue;
    clearTimeout(stalled);
    this.queues.delete(databaseId);
    for (const turn of turns) turn();
  }
}
