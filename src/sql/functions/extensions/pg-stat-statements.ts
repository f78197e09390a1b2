// pg_stat_statements. Its view is in pg_catalog whether or not it has been created, since the figures are always kept.

import { unsupported } from '../../../base/errors.ts';
import { timestampOfUnixMs } from '../../types/datetime/timestamp.ts';
import { Types } from '../../types/registry/builtin.ts';
import type { Value } from '../../types/type.ts';
import { monitorOf } from '../monitoring.ts';
import { type CallFrame, scalar } from '../routine.ts';
import { type ExtensionDefinition, versionsUpTo } from './definition.ts';

const { oid, int8, bool, timestamptz } = Types;
const FILTERS = [oid, oid, int8, bool];

function reset(context: CallFrame, ...filters: Value[]): Value {
  if (filters.some(Boolean)) throw unsupported('resetting only some of pg_stat_statements');
  monitorOf(context).resetStatements();
  return timestampOfUnixMs(Date.now());
}

export const pgStatStatements: ExtensionDefinition = {
  name: 'pg_stat_statements',
  versions: versionsUpTo(12).slice(4),
  comment: 'track planning and execution statistics of all SQL statements executed',
  functions: [0, 3, 4].map((count) =>
    scalar('pg_stat_statements_reset', FILTERS.slice(0, count), timestamptz, reset, { volatility: 'volatile' }),
  ),
};
