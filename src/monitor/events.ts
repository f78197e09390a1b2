// The recent events of one database. Each database has its own log, so a noisy one pushes out only its own.

import { LIMITS } from '../base/limits.ts';

export interface Event {
  readonly unixMs: number;
  /** A refusal's reason, a state that the database entered, or `options_changed`. */
  readonly reason: string;
  readonly message: string;
  readonly userName?: string;
  readonly queryNumber?: number;
}

export class EventLog {
  private readonly events: Event[] = [];

  add(reason: string, message: string, userName?: string, queryNumber?: number): void {
    if (this.events.length === LIMITS.eventsPerDatabase) this.makeRoomFor(reason);
    this.events.push({ unixMs: Date.now(), reason, message, userName, queryNumber });
  }

  read(): Event[] {
    return [...this.events];
  }

  /** A flood of one kind replaces its own kind, and so keeps the event that explains it. */
  private makeRoomFor(reason: string): void {
    const isFlood = this.events.slice(-LIMITS.eventsPerDatabase / 10).every((event) => event.reason === reason);
    this.events.splice(isFlood ? this.events.findIndex((event) => event.reason === reason) : 0, 1);
  }
}
