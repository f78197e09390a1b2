// Whoever pays for work of the main thread, with the clients that are held until theirs has been paid for.
// 1. Clients go on in order of arrival. Each one's cost is taken as it goes on, so that they are spaced evenly.
// 2. No client is held for longer than `heldMs`, and no more than `heldClients` for one payer.
// 3. The cost of a client that does not wait is still taken, but only up to a bounded debt.
import type { Socket } from 'node:net';
import { LIMITS } from '../../base/limits.ts';
import type { DoorMeter } from './meter.ts';

/** `overdue` is a wait that was too long, or for which there was no room. */
export type Payment = 'paid' | 'overdue' | 'hung up';

/** How long a payer remembers that a client has hung up on it. */
const HANG_UP_MEMORY_MS = 2000;

export abstract class Payer {
  private readonly held = new Set<(payment: Payment) => void>();
  private hungUpAtMs = Number.NEGATIVE_INFINITY;

  constructor(readonly meter: DoorMeter) {}

  /** Whether a client that arrived now would be held. */
  get isHolding(): boolean {
    return this.held.size > 0 || !this.hasRoom;
  }

  get hasHangUps(): boolean {
    return this.isHolding && this.meter.clock.nowMs() - this.hungUpAtMs < HANG_UP_MEMORY_MS;
  }

  /** For work that is paced by other means, such as the admission of the statement that it carries. */
  abstract charge(cpuUs: number): void;

  /** Gives nothing if the client may go on at once. */
  pay(cpuUs: number, client: Socket, longestMs: number = LIMITS.heldMs): Promise<Payment> | undefined {
    if (!this.isHolding) {
      this.take(cpuUs);
      return undefined;
    }
    if (client.destroyed) return Promise.resolve(this.settle(cpuUs, 'hung up'));
    if (this.held.size >= LIMITS.heldClients) return Promise.resolve(this.settle(cpuUs, 'overdue'));
    return new Promise((resolve) => {
      const end = (payment: Payment): void => {
        clearTimeout(timer);
        client.off('close', hungUp);
        this.held.delete(end);
        resolve(this.settle(cpuUs, payment));
      };
      const hungUp = (): void => end('hung up');
      const timer = setTimeout(end, longestMs, 'overdue').unref();
      client.on('close', hungUp);
      this.held.add(end);
      this.awaitRoom();
    });
  }

  /** For further work of a client that has been let through. Those behind it wait for longer. */
  abstract take(cpuUs: number): void;

  /** For work whose client cannot be held. A negative amount is a refund. */
  owe(cpuUs: number): void {
    if (cpuUs < 0 || !this.isAtDebtLimit) this.take(cpuUs);
    if (cpuUs < 0) this.release();
  }

  protected abstract get hasRoom(): boolean;
  protected abstract get isAtDebtLimit(): boolean;
  /** Sees to it that `release` is called once there may be room. */
  protected abstract awaitRoom(): void;

  protected release(): void {
    for (const end of this.held) {
      if (!this.hasRoom) break;
      end('paid');
    }
    if (this.held.size > 0) this.awaitRoom();
  }

  private settle(cpuUs: number, payment: Payment): Payment {
    if (payment === 'paid') this.take(cpuUs);
    else this.owe(cpuUs);
    if (payment === 'hung up') this.hungUpAtMs = this.meter.clock.nowMs();
    return payment;
  }
}
