// The recent events of one database. Each database has its own log, so a noisy one pushes out only its own.

import { LIMITS } from '../base/limits.ts';

export interface Event {
  readonly unixMs: number;
  /** A refusal's reason, a state that the database entered, or what an administrator did. */
  readonly reason: string;
  readonly message: string;
  readonly userName?: string;
  /** Whether it is about an administrator's session, and so is not for tenants to see. */
  readonly isAdministrator?: boolean;
  readonly queryNumber?: number;
  /** Only in a log that is not the database's own. */
  readonly database?: { readonly id?: string; readonly name: string };
}

type Origin = Required<Pick<Event, 'userName' | 'isAdministrator'>>;

export function originOf({ userName, isAdministrator }: Origin): Origin {
  return { userName, isAdministrator };
}

export class EventLog {
  private readonly events: Event[] = [];

  add(event: Omit<Event, 'unixMs'>): void {
    if (this.events.length === LIMITS.eventsPerDatabase) this.makeRoomFor(event.reason);
    this.events.push({ unixMs: Date.now(), ...event });
  }

  /** Takes over what `read` gave on another executor. */
  adopt(events: readonly Event[]): void {
    this.events.unshift(...events.slice(this.events.length));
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
