// /metrics. The executors do the counting, and are asked only when somebody scrapes.
import { AggregatorRegistry, Counter, Gauge, prometheusContentType, Registry } from 'prom-client';
import { LIMITS } from '../../base/limits.ts';
import type { PlacementCounts } from '../../cluster/etcd/placement-counter.ts';
import { systemClock } from '../../governor/clock.ts';
import { billedCpuUs } from '../../governor/meter.ts';
import { LATENCY_BOUNDS_MS } from '../../monitor/latency.ts';
import { PAGE_BYTES } from '../../storage/contract.ts';
import type { DatabaseMetrics } from '../../tenant/database.ts';
import type { NodeShare } from '../../tenant/node.ts';

export const METRICS_CONTENT_TYPE = prometheusContentType;

export interface ClusterMetrics extends PlacementCounts {
  readonly holdsLease: boolean;
  readonly renewalAgeMs: number;
  readonly failedWrites: number;
  readonly isRecovering: boolean;
  readonly isCatalogSaved: boolean;
  readonly nodes: Readonly<Record<'up' | 'down', number>>;
}

export interface ArchiveMetrics {
  readonly lagMs: number;
  readonly behind: number;
  readonly isFailing: boolean;
  readonly failures: number;
  readonly packs: number;
  readonly bytes: number;
}

interface Sample {
  value: number;
  labels?: Record<string, string | number>;
  metricName?: string;
}

type Measure = (database: DatabaseMetrics) => number | Sample[];

const LATENCY = 'stint_database_statement_duration_seconds';

function latencySamples({ latency }: DatabaseMetrics): Sample[] {
  let total = 0;
  const buckets = latency.counts.map((count, i) => {
    total += count;
    const le = i < LATENCY_BOUNDS_MS.length ? LATENCY_BOUNDS_MS[i] / 1000 : '+Inf';
    return { metricName: `${LATENCY}_bucket`, labels: { le }, value: total };
  });
  return [
    ...buckets,
    { metricName: `${LATENCY}_sum`, value: latency.sumMs / 1000 },
    { metricName: `${LATENCY}_count`, value: total },
  ];
}

function labelled(label: string, values: Readonly<Record<string, number>>): Sample[] {
  return Object.entries(values).map(([key, value]) => ({ labels: { [label]: key }, value }));
}

function quotaSamples({ options }: DatabaseMetrics): Sample[] {
  const pages = { memory: options.memory_quota / PAGE_BYTES, disk: options.disk_quota / PAGE_BYTES };
  return labelled('kind', pages).filter(({ value }) => value > 0);
}

const DATABASE_FAMILIES: readonly [name: string, help: string, measure: Measure][] = [
  ['cpu_seconds_total', 'CPU charged to the database.', (d) => d.cpuUs / 1e6],
  ['cpu_debt_seconds', 'CPU used beyond its allowance.', (d) => d.cpuDebtUs / 1e6],
  ['blocked', '1 while new transactions are refused for debt.', (d) => Number(d.state === 'blocked')],
  ['queued_transactions', 'Transactions waiting for admission.', (d) => d.queued],
  ['throttled_seconds_total', 'Time its work has waited because of debt.', (d) => d.throttledMs / 1000],
  ['transactions_total', 'Transactions admitted.', (d) => d.transactions],
  ['refusals_total', 'Statements and connections refused or ended by Stint.', (d) => labelled('reason', d.refusals)],
  ['sessions', 'Open sessions.', (d) => d.sessions],
  ['work_memory_bytes', 'Work memory reserved.', (d) => d.workMemoryBytes],
  ['temp_bytes', 'Temporary files.', (d) => d.tempBytes],
  ['disk_bytes', 'All its files on this node, the temporary ones included.', (d) => d.diskBytes],
  [
    'pages',
    'Pages of 8 KiB.',
    (d) => labelled('kind', { memory: d.memoryPages, disk: d.diskPages, cache: d.cachePages }),
  ],
  ['quota_pages', 'Its memory_quota and disk_quota, where it has them.', quotaSamples],
  [
    'replication_lag_seconds',
    'Age of the oldest commit that a following copy has not applied.',
    (d) => (d.lagMs === undefined ? [] : d.lagMs / 1000),
  ],
];

/** By Prometheus's convention, the name of a counter ends in `_total`. */
function family(name: string, help: string, measured: number | Sample[]): Counter | Gauge {
  const samples = typeof measured === 'number' ? [{ value: measured }] : measured;
  const settings = { name, help, labelNames: Object.keys(samples[0]?.labels ?? {}), registers: [] };
  const metric = name.endsWith('_total') ? new Counter(settings) : new Gauge(settings);
  // Without labels it starts with a sample of 0, which a family with no samples must not show.
  metric.remove({});
  for (const { labels = {}, value } of samples) metric.inc(labels, value);
  return metric;
}

/** A `Histogram` takes one observation at a time, and the executors have already sorted theirs into buckets. */
function latencyRegistry(databases: readonly DatabaseMetrics[]): Registry {
  const values = databases.flatMap((database) => samplesOf(database, latencySamples));
  const help = 'Time taken by statements, waits included.';
  return AggregatorRegistry.aggregate([[{ name: LATENCY, help, type: 'histogram', values, aggregator: 'first' }]]);
}

function samplesOf(database: DatabaseMetrics, measure: Measure): Sample[] {
  const measured = measure(database);
  const samples: Sample[] = typeof measured === 'number' ? [{ value: measured }] : measured;
  return samples.map((sample) => ({ ...sample, labels: { database: database.name, ...sample.labels } }));
}

function clusterFamilies(cluster: ClusterMetrics, databases: readonly DatabaseMetrics[]): (Counter | Gauge)[] {
  const lagMs = databases.reduce((most, { lagMs = 0 }) => Math.max(most, lagMs), 0);
  const families: Parameters<typeof family>[] = [
    [
      'etcd_lease_held',
      '1 while the node holds its lease, without which it serves no tenant.',
      Number(cluster.holdsLease),
    ],
    ['etcd_renewal_age_seconds', 'Time since the lease was last renewed.', cluster.renewalAgeMs / 1000],
    ['etcd_failed_writes_total', 'Writes that etcd refused or left unanswered.', cluster.failedWrites],
    ['etcd_recovering', '1 while etcd is known to have been restored or lost.', Number(cluster.isRecovering)],
    [
      'catalog_saved',
      "0 while the data folder's copy of the catalog cannot be written.",
      Number(cluster.isCatalogSaved),
    ],
    ['cluster_nodes', 'Nodes of the cluster, by whether they hold a lease.', labelled('state', cluster.nodes)],
    [
      'cluster_databases',
      'Databases of the cluster, by the state of their copies.',
      labelled('state', cluster.databases),
    ],
    ['primaries', 'Databases whose primary is placed on this node.', cluster.primaries],
    ['copies', 'Copies placed on this node, primaries included.', labelled('state', cluster.copies)],
    ['replication_lag_seconds', "The greatest lag behind any of this node's primaries.", lagMs / 1000],
  ];
  return families.map(([name, help, samples]) => family(`stint_${name}`, help, samples));
}

function archiveFamilies({ lagMs, behind, isFailing, failures, packs, bytes }: ArchiveMetrics): (Counter | Gauge)[] {
  return [
    family('stint_archive_lag_seconds', 'Age of the oldest commit that the archive may lack.', lagMs / 1000),
    family('stint_archive_behind_databases', 'Databases with commits that the archive may lack.', behind),
    family('stint_archive_failing', '1 while the archive cannot be read or written.', Number(isFailing)),
    family('stint_archive_failures_total', 'Tries to write the archive that failed.', failures),
    family('stint_archive_packs_total', 'Packs written to the archive.', packs),
    family('stint_archive_bytes_total', 'Compressed log and bases written to the archive.', bytes),
  ];
}

export function renderMetrics(
  node: NodeShare,
  databases: readonly DatabaseMetrics[],
  cluster?: ClusterMetrics,
  archive?: ArchiveMetrics,
): Promise<string> {
  const shown = databases.toSorted((a, b) => b.cpuUs - a.cpuUs).slice(0, LIMITS.metricsDatabases);
  const cpuUs = systemClock.processCpuUs();
  const billedUs = billedCpuUs(node.ledger);
  const families = [
    family('process_cpu_seconds_total', 'CPU used by the process.', cpuUs / 1e6),
    family('process_resident_memory_bytes', 'Resident memory of the process.', process.memoryUsage.rss()),
    family('process_start_time_seconds', 'When the node started, since the epoch.', node.startedAtUnixMs / 1000),
    family('stint_billed_cpu_seconds_total', 'CPU charged to all databases together.', billedUs / 1e6),
    // A gauge, because CPU counts as overhead until it is shared out.
    family(
      'stint_overhead_cpu_seconds',
      'CPU of the process that is charged to no database.',
      (cpuUs - billedUs) / 1e6,
    ),
    family('stint_open_databases', 'Databases used since the node started.', databases.length),
    family('stint_omitted_databases', 'Open databases left out of these metrics.', databases.length - shown.length),
    ...(cluster ? clusterFamilies(cluster, databases) : []),
    ...(archive ? archiveFamilies(archive) : []),
    ...DATABASE_FAMILIES.map(([name, help, measure]) =>
      family(
        `stint_database_${name}`,
        help,
        shown.flatMap((database) => samplesOf(database, measure)),
      ),
    ),
  ];
  const registry = new Registry();
  for (const metric of families) registry.registerMetric(metric);
  return Registry.merge([registry, latencyRegistry(shown)]).metrics();
}
