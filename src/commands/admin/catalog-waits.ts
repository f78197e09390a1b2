// Waiting for the catalog, whose changes cannot be cancelled once they have been asked for.
// DROP DATABASE without FORCE gives the database's sessions some time to leave, and can be cancelled meanwhile:
// 1. Each request to the catalog either drops the database at once or has no effect, so cancelling only stops the requests.
// 2. A cancellation that comes during a request takes effect only if that request has not dropped the database.

import { SqlError } from '../../base/errors.ts';
import { awaited, sleep, type Task } from '../../base/task.ts';
import type { Catalog } from '../../catalog/databases.ts';
import type { Caller } from '../../tenant/caller.ts';

/** A request to the catalog cannot be taken back, so only the end of the session stops the wait for its outcome. */
export function* irrevocable<Result>(request: Promise<Result>, onCancel?: (error: SqlError) => void): Task<Result> {
  for (;;) {
    try {
      return yield* awaited(request, 'call');
    } catch (error) {
      const { reason } = SqlError.from(error).fields;
      if (reason !== 'killed' && reason !== 'statement_timeout') throw error;
      onCancel?.(error as SqlError);
    }
  }
}

type Outcome = Awaited<ReturnType<Catalog['dropDatabase']>>;

/** A client that has just hung up may not have been noticed yet. PostgreSQL waits as long. */
const LEAVING_MS = 5000;
const ASK_EVERY_MS = 20;

export function* dropOnceIdle(name: string, { backend: { login }, cluster }: Caller): Task<Outcome> {
  const { catalog } = cluster;
  const deadlineMs = performance.now() + LEAVING_MS;
  try {
    do {
      const request = catalog.dropDatabase(login.sessionId, name, 'if idle');
      const outcome = yield* unlessCancelledInTime(request);
      if (outcome !== 'in use') return outcome;
      yield* sleep(ASK_EVERY_MS);
    } while (performance.now() < deadlineMs);
  } catch (error) {
    // Should this fail, newcomers are let in again after a moment all the same.
    catalog.dropDatabase(login.sessionId, name, 'give up').catch(() => {});
    throw error;
  }
  return yield* awaited(catalog.dropDatabase(login.sessionId, name, 'give up'), 'call');
}

function* unlessCancelledInTime(request: Promise<Outcome>): Task<Outcome> {
  let cancellation: SqlError | undefined;
  const outcome = yield* irrevocable(request, (error) => {
    cancellation = error;
  });
  if (cancellation && outcome === 'in use') throw cancellation;
  return outcome;
}
