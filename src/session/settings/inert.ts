// Settings that tune machinery which Stint lacks, or which its quotas govern. Tools send them, and no value can change an
// answer, so each is checked and shown, and does nothing else.

import type { Definition } from './definition.ts';
import { anyText, boolean, duration, integer, LARGEST_INT4, oneOf, real, type ValueReader } from './values.ts';

type Group = Readonly<Record<string, readonly [initial: string, read: ValueReader]>>;

function inert(description: string, group: Group, context: Definition['context'] = 'user'): Definition[] {
  return Object.entries(group).map(([name, [initial, read]]) => ({ name, initial, read, context, description }));
}

function flags(initial: 'on' | 'off', names: string, prefix = ''): Group {
  return Object.fromEntries(names.split(/\s+/).map((name) => [prefix + name, [initial, boolean]]));
}

const kilobytes = (low: number): ValueReader => integer(low, LARGEST_INT4, 'kB');
const pages = (low: number): ValueReader => integer(low, LARGEST_INT4, '8kB');
const seconds = integer(0, LARGEST_INT4, 's');
const optionalMs = integer(-1, LARGEST_INT4, 'ms');
const cost = real(0);
const workers = integer(0, 1024);
const DEBUG_LEVELS = [5, 4, 3, 2, 1].map((level) => `debug${level}`);
const logLevel = oneOf(...DEBUG_LEVELS, 'info', 'notice', 'warning', 'error', 'log', 'fatal', 'panic');

const PLANNER: Group = {
  ...flags(
    'on',
    `async_append bitmapscan distinct_reordering gathermerge group_by_reordering hashagg hashjoin incremental_sort
     indexonlyscan indexscan material memoize mergejoin nestloop parallel_append parallel_hash partition_pruning
     presorted_aggregate self_join_elimination seqscan sort tidscan`,
    'enable_',
  ),
  ...flags('off', 'enable_partitionwise_aggregate enable_partitionwise_join jit'),
  ...flags('on', 'geqo jit_expressions jit_tuple_deforming'),
  constraint_exclusion: ['partition', oneOf('partition', 'on', 'off')],
  cpu_index_tuple_cost: ['0.005', cost],
  cpu_operator_cost: ['0.0025', cost],
  cpu_tuple_cost: ['0.01', cost],
  cursor_tuple_fraction: ['0.1', real(0, 1)],
  default_statistics_target: ['100', integer(1, 10_000)],
  effective_cache_size: ['4GB', pages(1)],
  from_collapse_limit: ['8', integer(1)],
  geqo_effort: ['5', integer(1, 10)],
  geqo_generations: ['0', integer(0)],
  geqo_pool_size: ['0', integer(0)],
  geqo_seed: ['0', real(0, 1)],
  geqo_selection_bias: ['2', real(1.5, 2)],
  geqo_threshold: ['12', integer(2)],
  jit_above_cost: ['100000', real(-1)],
  jit_inline_above_cost: ['500000', real(-1)],
  jit_optimize_above_cost: ['500000', real(-1)],
  join_collapse_limit: ['8', integer(1)],
  plan_cache_mode: ['auto', oneOf('auto', 'force_generic_plan', 'force_custom_plan')],
  random_page_cost: ['4', cost],
  recursive_worktable_factor: ['10', real(0.001, 1e6)],
  seq_page_cost: ['1', cost],
};

const PARALLEL: Group = {
  debug_parallel_query: ['off', oneOf('off', 'on', 'regress')],
  max_parallel_maintenance_workers: ['2', workers],
  max_parallel_workers: ['8', workers],
  max_parallel_workers_per_gather: ['2', workers],
  min_parallel_index_scan_size: ['512kB', pages(0)],
  min_parallel_table_scan_size: ['8MB', pages(0)],
  parallel_leader_participation: ['on', boolean],
  parallel_setup_cost: ['1000', cost],
  parallel_tuple_cost: ['0.1', cost],
};

const RESOURCES: Group = {
  backend_flush_after: ['0', integer(0, 256, '8kB')],
  commit_siblings: ['5', integer(0, 1000)],
  effective_io_concurrency: ['16', integer(0, 1000)],
  gin_pending_list_limit: ['4MB', kilobytes(64)],
  hash_mem_multiplier: ['2', real(1, 1000)],
  io_combine_limit: ['128kB', integer(1, 128, '8kB')],
  logical_decoding_work_mem: ['64MB', kilobytes(64)],
  maintenance_io_concurrency: ['16', integer(0, 1000)],
  maintenance_work_mem: ['64MB', kilobytes(64)],
  temp_buffers: ['8MB', integer(100, 2 ** 30 - 1, '8kB')],
  work_mem: ['4MB', kilobytes(64)],
};

const STORAGE: Group = {
  default_toast_compression: ['pglz', oneOf('pglz', 'lz4')],
  stats_fetch_consistency: ['none', oneOf('none', 'cache', 'snapshot')],
  vacuum_buffer_usage_limit: ['2MB', integer(0, 16_777_216, 'kB')],
  vacuum_cost_delay: ['0', real(0, 100, 'ms')],
  vacuum_cost_limit: ['200', integer(1, 10_000)],
  vacuum_cost_page_dirty: ['20', integer(0, 10_000)],
  vacuum_cost_page_hit: ['1', integer(0, 10_000)],
  vacuum_cost_page_miss: ['2', integer(0, 10_000)],
  vacuum_failsafe_age: ['1600000000', integer(0, 2.1e9)],
  vacuum_freeze_min_age: ['50000000', integer(0, 1e9)],
  vacuum_freeze_table_age: ['150000000', integer(0, 2e9)],
  vacuum_multixact_failsafe_age: ['1600000000', integer(0, 2.1e9)],
  vacuum_multixact_freeze_min_age: ['5000000', integer(0, 1e9)],
  vacuum_multixact_freeze_table_age: ['150000000', integer(0, 2e9)],
  vacuum_truncate: ['on', boolean],
  wal_sender_timeout: ['1min', duration],
  wal_skip_threshold: ['2MB', kilobytes(0)],
};

const NETWORK: Group = {
  client_connection_check_interval: ['0', duration],
  tcp_keepalives_count: ['0', integer(0)],
  tcp_keepalives_idle: ['0', seconds],
  tcp_keepalives_interval: ['0', seconds],
  tcp_user_timeout: ['0', duration],
};

const TRACING: Group = {
  ...flags('on', 'debug_pretty_print md5_password_warnings'),
  ...flags('off', 'debug_print_parse debug_print_plan debug_print_rewritten trace_notify trace_sort'),
  icu_validation_level: ['warning', oneOf('disabled', ...DEBUG_LEVELS, 'log', 'notice', 'warning', 'error')],
  log_parameter_max_length_on_error: ['0', integer(-1, 2 ** 30 - 1, 'B')],
};

const ADMINISTRATORS: Group = {
  ...flags(
    'off',
    'log_duration log_lock_failures log_lock_waits log_statement_stats track_io_timing track_wal_io_timing',
  ),
  ...flags('on', 'track_activities track_counts'),
  commit_delay: ['0', integer(0, 100_000)],
  compute_query_id: ['auto', oneOf('auto', 'regress', 'on', 'off')],
  deadlock_timeout: ['1s', integer(1, LARGEST_INT4, 'ms')],
  lc_messages: ['C', anyText],
  log_error_verbosity: ['default', oneOf('terse', 'default', 'verbose')],
  log_min_duration_sample: ['-1', optionalMs],
  log_min_duration_statement: ['-1', optionalMs],
  log_min_error_statement: ['error', logLevel],
  log_min_messages: ['warning', logLevel],
  log_statement: ['none', oneOf('none', 'ddl', 'mod', 'all')],
  log_temp_files: ['-1', kilobytes(-1)],
  max_stack_depth: ['2MB', kilobytes(100)],
  temp_file_limit: ['-1', kilobytes(-1)],
  track_functions: ['none', oneOf('none', 'pl', 'all')],
};

export const INERT_DEFINITIONS = [
  ...inert("No effect: it tunes PostgreSQL's planner.", PLANNER),
  ...inert('No effect: see query_parts.', PARALLEL),
  ...inert("No effect: the database's options set its quotas.", RESOURCES),
  ...inert("No effect: it tunes PostgreSQL's storage.", STORAGE),
  ...inert('No effect: the node watches every connection alike.', NETWORK),
  ...inert("No effect: it is about PostgreSQL's log.", TRACING),
  ...inert("No effect: it is about PostgreSQL's own server.", ADMINISTRATORS, 'superuser'),
];
