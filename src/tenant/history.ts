// How far back a database can be restored.

import { LIMITS } from '../base/limits.ts';
import type { Options } from '../governor/options.ts';
import type { HistoryPolicy } from '../storage/past.ts';

export function historyPolicyOf({ history_retention, history_quota }: Options): HistoryPolicy {
  return {
    retentionMs: history_retention,
    quotaBytes: (sizeBytes) =>
      history_quota < 0 ? Math.max(LIMITS.leastHistoryBytes, 2 * sizeBytes) : history_quota || Number.POSITIVE_INFINITY,
  };
}
