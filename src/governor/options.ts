// What an administrator can set, for one database or as the cluster's default. The names are stored.

import { SqlError, SqlState } from '../base/errors.ts';
import type { LocaleOptions } from '../base/locale-options.ts';
import { parseQuantity, type Unit } from './quantity.ts';

interface Definition {
  readonly unit: Unit;
  readonly initial: number;
  readonly min?: number;
  readonly max?: number;
}

const MB = 1024 * 1024;
const MINUTE_MS = 60_000;
const LEAST_DEFAULT_BURST_US = 20_000;
/** With this much, most of a burst runs on warm processor caches. With the least default, work costs a fifth more. */
const WARM_BURST_US = 50_000;
const LEAST_DEFAULT_TEMP_BYTES = 64 * MB;

const DATABASE_OPTIONS = {
  cpu_rate: { unit: 'count', initial: 0 },
  /** Unless it is set, it follows the rate. */
  cpu_burst: { unit: 'count', initial: LEAST_DEFAULT_BURST_US, min: 1 },
  cpu_weight: { unit: 'count', initial: 100, min: 1, max: 10_000 },
  cpu_borrow: { unit: 'switch', initial: 0 },
  max_queue_wait: { unit: 'ms', initial: 10_000 },
  max_statement_cpu: { unit: 'ms', initial: 0 },
  monthly_cpu: { unit: 'ms', initial: 0 },
  monthly_egress: { unit: 'bytes', initial: 0 },
  io_rate: { unit: 'bytes', initial: 0 },
  memory_quota: { unit: 'bytes', initial: 0 },
  disk_quota: { unit: 'bytes', initial: 0 },
  /** Unless it is set, it follows `disk_quota`. */
  temp_quota: { unit: 'bytes', initial: 0 },
  work_memory: { unit: 'bytes', initial: 256 * MB },
  max_transaction_size: { unit: 'bytes', initial: 256 * MB },
  max_connections: { unit: 'count', initial: 1000 },
  max_idle_in_transaction: { unit: 'ms', initial: 5 * MINUTE_MS },
  strict_sort_limit: { unit: 'count', initial: 100_000 },
  dry_run: { unit: 'switch', initial: 0 },
  history_retention: { unit: 'ms', initial: 24 * 60 * MINUTE_MS, max: 3650 * 24 * 60 * MINUTE_MS },
  /** Unless it is set, it follows the database's size. */
  history_quota: { unit: 'bytes', initial: -1 },
  replicas: { unit: 'count', initial: 2, max: 16 },
  /** Unless it is set, it follows the number of copies. */
  min_copies: { unit: 'count', initial: -1, max: 17 },
} as const satisfies Record<string, Definition>;

const CLUSTER_OPTIONS = {
  stats_window: { unit: 'ms', initial: 15 * MINUTE_MS, min: 1000, max: 7 * 24 * 60 * MINUTE_MS },
  stats_max_statements: { unit: 'count', initial: 1000, min: 1, max: 10_000 },
  io_statistics: { unit: 'switch', initial: 1 },
} as const satisfies Record<string, Definition>;

/** The options of a database that are not quantities. An empty `primary_node` leaves the choice to the cluster. */
const TEXT_OPTIONS = { strict_mode: 'NONE', replication: 'sync', primary_node: '', tier: '', access: 'read_write' };

export type TextName = keyof typeof TEXT_OPTIONS;
export type QuantityName = keyof typeof DATABASE_OPTIONS | keyof typeof CLUSTER_OPTIONS;
export type OptionName = QuantityName | TextName;
export type DatabaseOptionName = Exclude<OptionName, keyof typeof CLUSTER_OPTIONS>;
export type OptionScope = 'database' | 'cluster';

/** Sizes are in bytes, times in ms, and a switch is 0 or 1. */
export type Options = Readonly<Record<QuantityName, number> & Record<TextName, string>>;
/** Only what has been set. A database's locale is set at its creation, and is none of the options that can change. */
export type StoredOptions = Partial<Options> & LocaleOptions;
export interface Tier {
  readonly name: string;
  readonly options: StoredOptions;
}
/** What ALTER SYSTEM has set, and the tiers. */
export type ClusterOptions = StoredOptions & { readonly tiers?: readonly Tier[] };
/** Null returns an option to its default. */
export type OptionChanges = { -readonly [Name in OptionName]?: Options[Name] | null };

const DEFINITIONS: Record<QuantityName, Definition> = { ...DATABASE_OPTIONS, ...CLUSTER_OPTIONS };
const INITIAL = {
  ...Object.fromEntries(Object.entries(DEFINITIONS).map(([name, { initial }]) => [name, initial])),
  ...TEXT_OPTIONS,
} as Options;

export const DATABASE_OPTION_NAMES = Object.keys({
  ...DATABASE_OPTIONS,
  ...TEXT_OPTIONS,
}) as readonly DatabaseOptionName[];

export function optionNames(scope: OptionScope): readonly OptionName[] {
  return scope === 'database' ? DATABASE_OPTION_NAMES : (Object.keys(INITIAL) as OptionName[]);
}

export function optionNamed(written: string, scope: OptionScope): OptionName {
  const name = written.toLowerCase();
  const known = optionNames(scope).find((candidate) => candidate === name);
  if (known) return known;
  const hint = Object.hasOwn(CLUSTER_OPTIONS, name)
    ? 'It applies to the whole cluster: use ALTER SYSTEM SET.'
    : `The options are ${optionNames(scope).join(', ')}.`;
  throw new SqlError(SqlState.undefinedObject, `unrecognized ${scope} option "${written}"`, { hint });
}

export function parseOption(name: QuantityName, text: string): number {
  const { unit, min = 0, max = Number.MAX_SAFE_INTEGER } = DEFINITIONS[name];
  const value = parseQuantity(name, text, unit);
  if (value >= min && value <= max) return value;
  const message = `${text} is outside the valid range for option "${name}" (${min} .. ${max})`;
  throw new SqlError(SqlState.invalidParameterValue, message);
}

export function applyChanges(stored: StoredOptions, changes: OptionChanges): StoredOptions {
  return Object.fromEntries(Object.entries({ ...stored, ...changes }).filter(([, value]) => value !== null));
}

function defaultBurstUs(rate: number): number {
  return Math.round(Math.max(LEAST_DEFAULT_BURST_US, Math.min(rate / 2, WARM_BURST_US), rate / 10));
}

export function tierNamed({ tiers }: ClusterOptions, name: string | undefined): Tier | undefined {
  return name ? tiers?.find((tier) => tier.name === name) : undefined;
}

export function tierOf(own: StoredOptions, cluster: ClusterOptions): Tier | undefined {
  return tierNamed(cluster, own.tier ?? cluster.tier);
}

/** A database's own options over its tier's, over the cluster's. */
export function givenOptions(own: StoredOptions, cluster: ClusterOptions): StoredOptions {
  const { tiers: _, ...system } = cluster;
  return { ...system, ...tierOf(own, cluster)?.options, ...own };
}

/** Those that are given, over the built-in defaults. */
export function resolveOptions(own: StoredOptions, cluster: ClusterOptions): Options {
  const set = givenOptions(own, cluster);
  const cpu_burst = defaultBurstUs(set.cpu_rate ?? 0);
  const temp_quota = set.disk_quota ? Math.max(LEAST_DEFAULT_TEMP_BYTES, set.disk_quota) : 0;
  return { ...INITIAL, cpu_burst, temp_quota, ...set };
}
