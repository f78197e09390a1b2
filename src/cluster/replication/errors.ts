import { SqlError, SqlState } from '../../base/errors.ts';

const RETRY_AFTER_MS = 500;

/** Nothing was done. */
export function noPrimary(cause: string): SqlError {
  return new SqlError(SqlState.cannotConnectNow, `the database has no primary at the moment: ${cause}`, {
    reason: 'no_primary',
    retryAfterMs: RETRY_AFTER_MS,
    hint: 'Connect again, to any node, and repeat the transaction.',
  });
}

export function commitUnknown(): SqlError {
  const message = "the commit's outcome is unknown: its node stopped being the primary meanwhile";
  return new SqlError(SqlState.transactionResolutionUnknown, message, {
    reason: 'commit_unknown',
    hint: 'Connect again, and check whether the transaction took effect before repeating it.',
  });
}
