// An executor's side of moving a database, with its sessions, to another executor.
// 1. While a database is held, none of its connections starts a transaction. Those under way run on.
// 2. Either every session leaves or none does. What a client sends meanwhile waits, and is answered afterwards.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from '../../base/limits.ts';
import type { Login } from '../../session/protocol/contract.ts';
import type { Database } from '../../tenant/database.ts';

/** A session with its door. */
export interface Traveller<Luggage> {
  /** Whether it could leave now. */
  readonly isResting: boolean;
  hold(isHeld: boolean): void;
  /** Closes it here, without a word to the client. */
  depart(): Luggage;
}

const POLL_MS = 2;

/** Undefined, with nothing changed, if the sessions are not all at rest in time. No session may open meanwhile. */
export async function evacuate<Luggage>(
  database: Database,
  travellerOf: (login: Login) => Traveller<Luggage> | undefined,
): Promise<Luggage[] | undefined> {
  const present = (): (Traveller<Luggage> | undefined)[] =>
    [...database.backends].map(({ login }) => travellerOf(login));
  const endsAtMs = performance.now() + LIMITS.moveHoldMs;
  do {
    const isLate = performance.now() > endsAtMs;
    // One that was seated just as the move began arrives a moment after it.
    await nextTurn();
    for (const traveller of present()) traveller?.hold(!isLate);
    if (isLate) return undefined;
    await sleep(POLL_MS);
  } while (!present().every((traveller) => traveller?.isResting));
  const luggage: Luggage[] = [];
  for (const backend of [...database.backends]) {
    // A session may end between turns.
    const traveller = database.backends.has(backend) && travellerOf(backend.login);
    if (traveller) luggage.push(traveller.depart());
    await nextTurn();
  }
  return luggage;
}
