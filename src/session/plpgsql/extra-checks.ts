// The checks that `plpgsql.extra_warnings` and `plpgsql.extra_errors` turn on.

import { SqlError, type SqlStateCode } from '../../base/errors.ts';
import type { SessionState } from '../state/state.ts';

type Check = 'shadowed_variables' | 'strict_multi_assignment' | 'too_many_rows';

function isListed(session: SessionState, setting: string, check: Check): boolean {
  const list = session.getSetting(`plpgsql.${setting}`)?.toLowerCase();
  return !!list && (list === 'all' || list.includes(check));
}

export function isChecked(session: SessionState, check: Check): boolean {
  return isListed(session, 'extra_errors', check) || isListed(session, 'extra_warnings', check);
}

/** Reports what a check has found, if it is on. */
export function extraCheck(
  { session }: { session: SessionState },
  check: Check,
  code: SqlStateCode,
  message: string,
): void {
  if (isListed(session, 'extra_errors', check)) throw new SqlError(code, message);
  if (isListed(session, 'extra_warnings', check)) session.warn(code, message);
}
