// The flags of the replication-lag throttler, which are named and written as in Vitess.
import { type Command, InvalidArgumentError } from 'commander';
import type { ThrottlerSettings } from '../../governor/lag-throttler.ts';
import { flag } from './values.ts';

export interface ThrottlerFlags {
  readonly etcd?: readonly string[];
  readonly enableTxThrottler?: boolean;
  readonly txThrottlerConfig: ThrottlerConfig;
  readonly txThrottlerHealthcheckCells?: readonly string[];
}

interface ThrottlerConfig extends Omit<ThrottlerSettings, 'cells'> {
  /** The fields that were given and have no effect. */
  readonly needless: readonly string[];
}

const DEFAULT_CONFIG = 'target_replication_lag_sec:2 max_replication_lag_sec:10';
const HONOURED = ['target_replication_lag_sec', 'max_replication_lag_sec', 'ignore_n_slowest_replicas'];
/** They steer Vitess's search for a rate, which Stint measures instead. */
const NEEDLESS = [
  'initial_rate',
  'max_increase',
  'emergency_decrease',
  'min_duration_between_increases_sec',
  'max_duration_between_increases_sec',
  'min_duration_between_decreases_sec',
  'spread_backlog_across_sec',
  'ignore_n_slowest_rdonlys',
  'age_bad_rate_after_sec',
  'bad_rate_increase',
  'max_rate_approach_threshold',
];

/** Protocol buffers' text format, for a flat message of numbers. */
function fieldsOf(text: string): Map<string, number> {
  const fields = new Map<string, number>();
  const items = text.replace(/#.*/g, '').replace(/\s*:\s*/g, ':');
  for (const item of items.match(/[^\s,;]+/g) ?? []) {
    const [, written, value] = /^(\w+):(.*)$/.exec(item) ?? [];
    if (!written) throw new InvalidArgumentError(`"${item}" is not a field. Write, for example, "${DEFAULT_CONFIG}".`);
    const name = written.toLowerCase();
    if (!HONOURED.includes(name) && !NEEDLESS.includes(name)) {
      throw new InvalidArgumentError(`There is no field "${written}". Stint uses ${HONOURED.join(', ')}.`);
    }
    if (fields.has(name)) throw new InvalidArgumentError(`${name} is given twice.`);
    if (value === '' || !(Number(value) >= 0 && Number(value) < Number.POSITIVE_INFINITY)) {
      throw new InvalidArgumentError(`${name} must be a number that is not negative, and "${value}" is not.`);
    }
    fields.set(name, Number(value));
  }
  return fields;
}

export function throttlerConfig(text: string): ThrottlerConfig {
  const fields = new Map([...fieldsOf(DEFAULT_CONFIG), ...fieldsOf(text)]);
  const [target = 0, max = 0, ignoredSlowest = 0] = HONOURED.map((name) => fields.get(name));
  if (target === 0) throw new InvalidArgumentError('target_replication_lag_sec must be above 0.');
  if (max < target) {
    throw new InvalidArgumentError(`max_replication_lag_sec is ${max}, which is below the target of ${target}.`);
  }
  if (!Number.isInteger(ignoredSlowest)) throw new InvalidArgumentError('ignore_n_slowest_replicas must be whole.');
  const needless = NEEDLESS.filter((name) => fields.has(name));
  return { targetLagMs: target * 1000, maxLagMs: max * 1000, ignoredSlowest, needless };
}

function cellList(text: string): string[] {
  const cells = text.match(/[^\s,]+/g);
  if (cells) return cells;
  throw new InvalidArgumentError('Write the names of cells, separated by commas, or leave the flag out for all.');
}

/** It takes a value so that STINT_ENABLE_TX_THROTTLER=false means what it says. */
function isOn(text: string): boolean {
  if (/^(true|on|yes|1|false|off|no|0)$/i.test(text)) return /^(true|on|yes|1)$/i.test(text);
  throw new InvalidArgumentError('Write true or false.');
}

export function addThrottlerFlags(command: Command): void {
  const enable = flag('--enable-tx-throttler [boolean]', 'refuse writes that replicas cannot keep up with');
  const config = flag('--tx-throttler-config <text>', "the lag to hold, in Vitess's text format");
  const cells = flag('--tx-throttler-healthcheck-cells <list>', 'cells whose replicas are watched (default: all)');
  command
    .addOption(enable.argParser(isOn).preset('true'))
    .addOption(config.argParser(throttlerConfig).default(throttlerConfig(''), DEFAULT_CONFIG))
    .addOption(cells.argParser(cellList));
}

export function throttlerSettings(flags: ThrottlerFlags, command: Command): ThrottlerSettings | undefined {
  const { needless, ...config } = flags.txThrottlerConfig;
  const warn = (message: string): boolean => process.stderr.write(`warning: ${message}\n`);
  if (needless.length > 0) {
    warn(`--tx-throttler-config: not needed, since Stint measures what a replica can apply: ${needless.join(', ')}`);
  }
  const isConfigured = command.getOptionValueSource('txThrottlerConfig') !== 'default';
  if (!flags.enableTxThrottler) {
    if (isConfigured || flags.txThrottlerHealthcheckCells) warn('the throttler is off without --enable-tx-throttler');
    return undefined;
  }
  if (!flags.etcd) warn('--enable-tx-throttler has no replicas to watch without --etcd');
  return { ...config, cells: flags.txThrottlerHealthcheckCells };
}
