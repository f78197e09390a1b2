// An executor's side of moving a database, with its sessions, to another executor.
// 1. While a database is held, none of its connections starts a transaction. Those under way run on.
// 2. Either every session leaves or none does. What a client sends meanwhile waits, and is answered afterwards.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from '../../base/limits.ts';
import type { Database } from '../../tenant/database.ts';
import type { Login } from '../../tenant/login.ts';

/** A session with its door. */
export interface MovableSession<State> {
  /** Whether it could leave now. */
  readonly isResting: boolean;
  hold(isHeld: boolean): void;
  /** Closes it here, without a word to the client. */
  detach(): State;
}

/** It polls, since a session also comes to rest by arriving, and when its socket drains. */
const POLL_MS = 2;

/** Undefined, with nothing changed, if the sessions are not all at rest in time. No session may open meanwhile. */
export async function detachSessions<State>(
  database: Database,
  movableOf: (login: Login) => MovableSession<State> | undefined,
): Promise<State[] | undefined> {
  const present = (): (MovableSession<State> | undefined)[] =>
    [...database.backends].map(({ login }) => movableOf(login));
  const endsAtMs = performance.now() + LIMITS.moveHoldMs;
  do {
    const isLate = performance.now() > endsAtMs;
    // Wait a turn: a session that the main thread registered just as the move began arrives a moment later.
    await nextTurn();
    for (const movable of present()) movable?.hold(!isLate);
    if (isLate) return undefined;
    await sleep(POLL_MS);
  } while (!present().every((movable) => movable?.isResting));
  const states: State[] = [];
  for (const backend of [...database.backends]) {
    // Check again, since a session may have ended while the one before it was detached.
    const movable = database.backends.has(backend) && movableOf(backend.login);
    if (movable) states.push(movable.detach());
    await nextTurn();
  }
  return states;
}
