// A node: its catalog, its executors and its two doors, wired together on the main thread.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import type { AddressInfo, Server } from 'node:net';
import { join, resolve } from 'node:path';
import type { ClusterCatalog } from '../cluster/catalog.ts';
import { LocalCatalog } from '../cluster/local-catalog.ts';
import { createNodeShare, type NodeShare } from '../executor/node.ts';
import type { StoredOptions } from '../governor/options.ts';
import { createHttpDoor } from './http/door.ts';
import { type LogLevel, log } from './log.ts';
import { Authenticator } from './login/authenticator.ts';
import { renderMetrics } from './metrics.ts';
import { Router } from './router.ts';
import { createServices, type ServiceParts, sweepDropped } from './services.ts';
import { Executors } from './threads/executors.ts';
import { ExecutorThread } from './threads/thread.ts';
import type { Certificate } from './tls.ts';
import { WireDoor } from './wire/door.ts';

export interface NodeSettings {
  readonly dataDir: string;
  readonly host: string;
  readonly httpPort: number;
  readonly pgPort: number;
  readonly executors: number;
  readonly cacheBytes: number;
  readonly workMemoryBytes: number;
  readonly logLevel: LogLevel;
  readonly certificate: Certificate | undefined;
  /** Options of every database, where neither it nor ALTER SYSTEM says otherwise. */
  readonly defaults: StoredOptions;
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

/** Connections that the kernel holds until they are accepted. Linux caps it at `somaxconn`. */
const BACKLOG = 4096;

/** The file is written before the catalog is, so that a crash between the two loses no password. */
async function firstPassword(file: string, given: string | undefined): Promise<string> {
  await rm(file, { force: true });
  if (given !== undefined) return given;
  const password = randomBytes(16).toString('hex');
  await writeFile(file, `${password}\n`, { mode: 0o600, flush: true });
  return password;
}

async function listen(server: Server, host: string, port: number, flag: string): Promise<number> {
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'EADDRINUSE')
      throw new Error(`port ${port} on ${host} is already in use; choose another with ${flag}`);
    throw new Error(`cannot listen on port ${port} of ${host}: ${message}`);
  }
  server.on('error', (error) => log.error({ err: error }, 'a connection could not be accepted'));
  return (server.address() as AddressInfo).port;
}

async function gatherMetrics(node: NodeShare, executors: Executors): Promise<string> {
  const databases = await Promise.all(executors.all().map((executor) => executor.call('metrics')));
  return renderMetrics(node, databases.flat());
}

function createCore(catalog: ClusterCatalog, node: NodeShare, { logLevel, defaults }: NodeSettings): ServiceParts {
  const settings = (): StoredOptions => ({ ...defaults, ...catalog.settings });
  const executors: Executors = new Executors(
    node.executors,
    (index) => new ExecutorThread({ node, index, settings: settings(), logLevel }, services),
  );
  const router = new Router(catalog, executors);
  const parts = { catalog, executors, router, settings, dataDirectory: node.dataDirectory };
  const services = createServices(parts);
  return parts;
}

async function serve(catalog: ClusterCatalog, settings: NodeSettings): Promise<Omit<RunningNode, 'passwordFile'>> {
  const { dataDir: dataDirectory, host, cacheBytes, workMemoryBytes, certificate } = settings;
  const { nodeId } = catalog;
  const node = createNodeShare({
    id: nodeId,
    address: host,
    dataDirectory,
    executors: settings.executors,
    cacheBytes,
    workMemoryBytes,
  });
  const core = createCore(catalog, node, settings);
  const { executors, router } = core;
  const authenticator = new Authenticator(catalog);
  const failed = executors.run();
  const ready = Promise.race([executors.ready(), failed]);
  const wire = new WireDoor(authenticator, router, certificate?.context);
  const renderMetrics = (): Promise<string> => gatherMetrics(node, executors);
  const http = await createHttpDoor({ authenticator, router, tls: certificate?.options, renderMetrics });
  await Promise.all([ready, http.ready(), sweepDropped(core)]);
  const pgPort = await listen(wire.server, host, settings.pgPort, '--pg-port');
  const httpPort = await listen(http.server, host, settings.httpPort, '--http-port');
  const stop = async (): Promise<void> => {
    wire.close();
    await executors.stop();
    http.server.closeAllConnections();
    http.server.close();
    await catalog.close();
    log.info('node stopped');
  };
  log.info({ nodeId, host, pgPort, httpPort, executors: settings.executors, dataDirectory }, 'node started');
  return { nodeId, pgPort, httpPort, failed, stop };
}

/** If it fails, threads may be left running, and the process should exit. */
export async function startNode(settings: NodeSettings): Promise<RunningNode> {
  log.level = settings.logLevel;
  const dataDir = resolve(settings.dataDir);
  await mkdir(dataDir, { recursive: true, mode: 0o700 }).catch((error: Error) => {
    throw new Error(`cannot create the data folder: ${error.message}`);
  });
  const file = join(dataDir, 'admin-password');
  const catalog = await LocalCatalog.open(dataDir, () => firstPassword(file, settings.adminPassword));
  const running = await serve(catalog, { ...settings, dataDir });
  return { ...running, passwordFile: existsSync(file) ? file : undefined };
}
