// What a client does again and again, and the running of many such clients.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clients } from './client.ts';

/** One round. It rejects if the node refused it. */
export type Round = () => Promise<unknown>;

export interface Loop {
  readonly name: string;
  /** Of the database, besides its rate. One idle connection is open throughout. */
  readonly options?: string;
  /** Sets up one client. */
  begin(clients: Clients): Round | Promise<Round>;
}

export interface Tally {
  succeeded: number;
  refused: number;
}

/** Under a millisecond of CPU. */
export const WORK = 'SELECT count(*) FROM generate_series(1, 2000)';
/** With this, two clients are enough to keep a database blocked. */
export const BLOCKING = "max_queue_wait = '50ms'";
/** How long a client that hangs up waits for its answer. */
export const PATIENCE_MS = 250;

/** Settles once every client is set up. They run, and the tally grows, until `clients` is closed. */
export async function startLoop(loop: Loop, clients: Clients, count: number): Promise<Tally> {
  const tally = { succeeded: 0, refused: 0 };
  const repeat = async (round: Round): Promise<void> => {
    while (!clients.isClosed) {
      const outcome = await round().then(
        () => 'succeeded' as const,
        () => 'refused' as const,
      );
      if (!clients.isClosed) tally[outcome]++;
      // A round on a dead connection fails without a turn of the event loop.
      await nextTurn();
    }
  };
  for (const round of await Promise.all(Array.from({ length: count }, () => loop.begin(clients)))) void repeat(round);
  return tally;
}
