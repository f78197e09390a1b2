// A node: its catalog, its executors and its two doors, wired together on the main thread.

import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Server as TlsServer } from 'node:tls';
import type { Archive } from '../archive/location.ts';
import type { Part } from '../archive/packer.ts';
import { LocalCatalog } from '../catalog/local-catalog.ts';
import { systemClock } from '../governor/clock.ts';
import type { ThrottlerSettings } from '../governor/lag-throttler.ts';
import type { Machine, MemoryBudgets } from '../governor/machine.ts';
import type { StoredOptions } from '../governor/options.ts';
import { createNodeShare, type NodeShare } from '../tenant/node.ts';
import { Archiver } from './archive/archiver.ts';
import type { ClusterNode, ClusterSettings } from './cluster/join.ts';
import { replicationServices } from './cluster/replication.ts';
import { createHttpDoor } from './http/door.ts';
import { LocalRunner, type RequestRunner } from './http/runner.ts';
import { Authenticator } from './login/authenticator.ts';
import { listen } from './network/listen.ts';
import { type AddressTest, acceptProxyProtocol } from './network/proxy-protocol.ts';
import type { Certificate } from './network/tls.ts';
import { DoorMeter } from './pacing/meter.ts';
import { Payers } from './pacing/payers.ts';
import { type LogLevel, log } from './reporting/log.ts';
import { renderMetrics } from './reporting/metrics.ts';
import { clearTombstones, enforce, sweepDropped } from './services/catalog-changes.ts';
import { HistoryExpiry } from './services/history-expiry.ts';
import { LedgerKeeper } from './services/ledger.ts';
import type { ServiceParts } from './services/parts.ts';
import { sweepPending } from './services/recovery.ts';
import { createServices } from './services/services.ts';
import { Executors } from './threads/executors.ts';
import { Router } from './threads/router.ts';
import { ExecutorThread } from './threads/thread.ts';
import { WireDoor } from './wire/door.ts';

export interface NodeSettings {
  readonly dataDir: string;
  readonly host: string;
  readonly httpPort: number;
  readonly pgPort: number;
  readonly executors: number;
  readonly machine: Machine;
  readonly memory: MemoryBudgets;
  readonly warmUpMs: number;
  /** How long a stop waits for transactions. */
  readonly drainMs: number;
  readonly logLevel: LogLevel;
  readonly certificate: Certificate | undefined;
  /** The origins whose pages may call the API, with tokens. */
  readonly corsOrigin?: ReadonlySet<string>;
  /** The load balancers whose connections start with a PROXY header. */
  readonly proxyProtocol?: AddressTest;
  /** Options of every database, where neither it nor ALTER SYSTEM says otherwise. */
  readonly defaults: StoredOptions;
  /** Absent for a lone node. */
  readonly cluster: ClusterSettings | undefined;
  readonly archive?: Archive;
  readonly throttling: ThrottlerSettings | undefined;
  /** Used by the first start only. Without it, a password is generated. */
  readonly adminPassword: string | undefined;
}

export interface RunningNode {
  readonly nodeId: string;
  readonly httpPort: number;
  readonly pgPort: number;
  /** Where the generated password is, if there is one. */
  readonly passwordFile: string | undefined;
  /** Rejects if the node cannot go on. */
  readonly failed: Promise<void>;
  stop(): Promise<void>;
}

/** The file is written before the catalog is, so that a crash between the two loses no password. */
async function firstPassword(file: string, given: string | undefined): Promise<string> {
  await rm(file, { force: true });
  if (given !== undefined) return given;
  const password = randomBytes(16).toString('hex');
  await writeFile(file, `${password}\n`, { mode: 0o600, flush: true });
  return password;
}

interface Core extends ServiceParts {
  readonly expiry: HistoryExpiry;
  readonly ledger: LedgerKeeper;
  readonly archiver: Archiver | undefined;
}

async function gatherMetrics({ node, executors, cluster, archiver }: Core): Promise<string> {
  const databases = await Promise.all(executors.all().map((executor) => executor.call('metrics')));
  return renderMetrics(node, databases.flat(), cluster?.metrics(), archiver?.metrics());
}

function createCore(
  local: LocalCatalog,
  cluster: ClusterNode | undefined,
  node: NodeShare,
  { logLevel, defaults, archive }: NodeSettings,
): Core {
  const catalog = cluster?.catalog ?? local;
  const settings = (): StoredOptions => ({ ...defaults, ...catalog.settings });
  const executors: Executors = new Executors(
    node.executors,
    // Clients are waiting for an executor that replaces a dead one, so it does not warm up.
    (index, isFirst) =>
      new ExecutorThread(
        { node: isFirst ? node : { ...node, warmUpMs: 0 }, index, settings: settings(), logLevel },
        services,
      ),
  );
  const router = new Router(catalog, executors, settings);
  const parts = { catalog, cluster, executors, router, settings, node };
  const expiry = new HistoryExpiry(parts);
  const ledger = new LedgerKeeper(parts);
  const archiver = archive && new Archiver(parts, archive);
  const archivePart = (part: Part): Promise<boolean> => (archiver as Archiver).accept(part);
  const services = { ...ledger.billing, ...createServices(parts, expiry), ...replicationServices(parts), archivePart };
  catalog.onChange((change) => enforce(parts, change));
  return { ...parts, ledger, expiry, archiver };
}

async function serve(
  local: LocalCatalog,
  cluster: ClusterNode | undefined,
  settings: NodeSettings,
): Promise<Omit<RunningNode, 'passwordFile'>> {
  const { dataDir: dataDirectory, host, machine, memory, warmUpMs, certificate } = settings;
  const { nodeId } = local;
  const node = createNodeShare({
    id: nodeId,
    address: host,
    dataDirectory,
    executors: settings.executors,
    machine,
    memory,
    warmUpMs,
    throttling: settings.throttling,
    hasArchive: settings.archive !== undefined,
    lease: cluster?.membership.lease.shared,
  });
  const core = createCore(local, cluster, node, settings);
  const { catalog, executors, router } = core;
  const authenticator = new Authenticator(catalog);
  const running = executors.run();
  await Promise.all([Promise.race([executors.ready(), running]), sweepDropped(core), sweepPending(core)]);
  const payers = new Payers(new DoorMeter(systemClock, node.ledger), core);
  const wire = new WireDoor(authenticator, router, payers, certificate?.context);
  const localRunner = new LocalRunner(router, nodeId);
  let runner: RequestRunner = localRunner;
  const renderMetrics = (): Promise<string> => gatherMetrics(core);
  const homeOf = router.homeOf.bind(router);
  let isStopping = false;
  const http = await createHttpDoor({
    authenticator,
    payers,
    runner: () => runner,
    homeOf,
    isStopping: () => isStopping,
    isReady: () => cluster?.membership.holdsLease() ?? true,
    tls: certificate?.options,
    origins: settings.corsOrigin,
    renderMetrics,
  });
  if (http.server instanceof TlsServer) certificate?.keepCurrent(http.server);
  // Before the lease is taken: compiling the routes holds the thread for longer than a lease on a busy machine.
  await Promise.race([http.ready(), running]);
  if (cluster) runner = await cluster.join(core, wire, localRunner, payers);
  const failed = cluster ? Promise.race([running, cluster.membership.keep()]) : running;
  void core.expiry.run(() => isStopping);
  void core.ledger.run();
  void clearTombstones(core, catalog.tombstones());
  const { proxyProtocol: isBalancer } = settings;
  if (isBalancer) for (const { server } of [wire, http]) acceptProxyProtocol(server, isBalancer);
  payers.arrivals.isBalancer = isBalancer;
  const pgPort = await listen(wire.server, host, settings.pgPort, '--pg-port');
  const httpPort = await listen(http.server, host, settings.httpPort, '--http-port');
  payers.arrivals.servers.push(wire.server, http.server);
  core.archiver?.start();
  const stopExecutors = async (): Promise<void> => {
    if (!core.archiver) return executors.stop(settings.drainMs);
    await Promise.allSettled(executors.all().map((executor) => executor.call('drain', settings.drainMs)));
    await core.archiver.finish();
    await executors.stop(0);
  };
  const stop = async (): Promise<void> => {
    isStopping = true;
    log.info({ drainMs: settings.drainMs }, 'node stopping');
    await cluster?.drain();
    wire.close();
    await Promise.all([stopExecutors(), cluster?.drainRelays(settings.drainMs)]);
    http.server.closeAllConnections();
    http.server.close();
    await core.ledger.close();
    await cluster?.leave();
    await local.close();
    log.info('node stopped');
  };
  log.info(
    { nodeId, host, pgPort, httpPort, executors: settings.executors, machine, memory, dataDirectory },
    'node started',
  );
  return { nodeId, pgPort, httpPort, failed, stop };
}

async function meetCluster(
  local: LocalCatalog,
  settings: NodeSettings,
  passwordFile: string,
): Promise<ClusterNode | undefined> {
  if (!settings.cluster) {
    if (local.clusterId === undefined) return undefined;
    throw new Error(`the data folder belongs to cluster ${local.clusterId}; start the node with that cluster's --etcd`);
  }
  const { ClusterNode } = await import('./cluster/join.ts');
  const cluster = new ClusterNode(local, settings.cluster, settings.certificate, resolve(settings.dataDir));
  await cluster.meet(passwordFile);
  return cluster;
}

/** If it fails, threads may be left running, and the process should exit. */
export async function startNode(settings: NodeSettings): Promise<RunningNode> {
  log.level = settings.logLevel;
  const dataDir = resolve(settings.dataDir);
  await mkdir(dataDir, { recursive: true, mode: 0o700 }).catch((error: Error) => {
    throw new Error(`cannot create the data folder: ${error.message}`);
  });
  const file = join(dataDir, 'admin-password');
  const local = await LocalCatalog.open(dataDir, () => firstPassword(file, settings.adminPassword));
  const running = await serve(local, await meetCluster(local, settings, file), { ...settings, dataDir });
  return { ...running, passwordFile: existsSync(file) ? file : undefined };
}
