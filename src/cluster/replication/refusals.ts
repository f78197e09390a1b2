import { SqlError, SqlState } from '../../base/errors.ts';

const RETRY_AFTER_MS = 500;

export const WAY_OUT =
  "Start a node that has the latest commits. If they are gone for good, an administrator can run PROMOTE NODE '<node_id>' FOR DATABASE <name> ALLOW DATA LOSS.";

/** Nothing was done. */
export function noPrimary(cause: string, hint = 'Connect again, to any node, and repeat the transaction.'): SqlError {
  return new SqlError(SqlState.cannotConnectNow, `the database has no primary at the moment: ${cause}`, {
    reason: 'no_primary',
    retryAfterMs: RETRY_AFTER_MS,
    hint,
  });
}

/** For a node that relays, which cannot tell whether the request held a commit. */
export function primaryLost(cause: string): SqlError {
  return new SqlError(SqlState.transactionResolutionUnknown, `the database's primary was lost: ${cause}`, {
    reason: 'commit_unknown',
    hint: 'If the request held a commit, that may or may not have happened. Reconnect, and check.',
  });
}

export function commitUnknown(): SqlError {
  const message = "the commit's outcome is unknown: its node stopped being the primary meanwhile";
  return new SqlError(SqlState.transactionResolutionUnknown, message, {
    reason: 'commit_unknown',
    hint: 'Connect again, and check whether the transaction took effect before repeating it.',
  });
}

/** Nothing was done, and nothing will be until another copy answers or an administrator decides. */
export class Unproven extends SqlError {
  constructor(cause: string) {
    const fields = { reason: 'no_primary', retryAfterMs: RETRY_AFTER_MS, hint: WAY_OUT } as const;
    super(SqlState.cannotConnectNow, `the database is not served: ${cause}`, fields);
  }
}

/** Nothing was done. */
export function tooFewCopies(live: number, needed: number): SqlError {
  const message = `the database takes no writes: min_copies is ${needed}, and only ${live} of its copies can store them`;
  return new SqlError(SqlState.cannotConnectNow, message, {
    reason: 'min_copies',
    retryAfterMs: RETRY_AFTER_MS,
    hint: 'Nothing was done, and reads still work. Start the nodes that are down, or lower min_copies.',
  });
}

export function copiesLost(): SqlError {
  const message = "the commit's outcome is unknown: it has not reached the copies that min_copies asks for";
  return new SqlError(SqlState.transactionResolutionUnknown, message, {
    reason: 'commit_unknown',
    hint: 'It may take effect when they are back. Once writes work again, check before repeating it.',
  });
}
