// `stint serve`: runs a node until it is signalled.

import { isIPv6 } from 'node:net';
import type { Command } from 'commander';
import { strictModeOf } from '../commands/admin/options.ts';
import { defaultExecutors, divideMemory, readMachine } from '../governor/machine.ts';
import { listedOrigins } from '../server/http/origins.ts';
import { listedAddresses } from '../server/network/proxy-protocol.ts';
import { Certificate } from '../server/network/tls.ts';
import type { NodeSettings, RunningNode } from '../server/node.ts';
import { LOG_LEVELS, log } from '../server/reporting/log.ts';
import { unblockStandardError } from '../server/reporting/log-output.ts';
import { type ArchiveFlags, addArchiveFlags, archiveOf } from './flags/archive.ts';
import { addClusterFlags, type ClusterFlags, clusterSettings } from './flags/cluster.ts';
import { addThrottlerFlags, type ThrottlerFlags, throttlerSettings } from './flags/throttler.ts';
import { duration, flag, integerBetween, nonEmpty, parsedBy, sizeFrom } from './flags/values.ts';

const MB = 2 ** 20;
const MOST_EXECUTORS = 256;
const port = integerBetween(0, 65_535);

interface ServeFlags
  extends Omit<
      NodeSettings,
      | 'executors'
      | 'machine'
      | 'memory'
      | 'warmUpMs'
      | 'drainMs'
      | 'adminPassword'
      | 'certificate'
      | 'defaults'
      | 'cluster'
      | 'archive'
      | 'throttling'
    >,
    ArchiveFlags,
    ClusterFlags,
    ThrottlerFlags {
  readonly executors?: number;
  readonly warmUp: number;
  readonly cacheSize?: number;
  readonly drainTimeout: number;
  readonly workMemorySize?: number;
  readonly strictModeRestrictions: string;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
}

function banner({ host, tlsCert, etcd }: ServeFlags, { nodeId, pgPort, httpPort, passwordFile }: RunningNode): string {
  const scheme = tlsCert ? 'https' : 'http';
  const address = isIPv6(host) ? `[${host}]` : host;
  const password = passwordFile ? `in ${passwordFile}` : `as set at the first start${etcd ? ' of the cluster' : ''}`;
  return `Stint is ready (node ${nodeId}).
  SQL       psql postgres://admin@${address}:${pgPort}/system
  HTTP      curl -u admin ${scheme}://${address}:${httpPort}/v1/sql --json '{"sql": "SELECT 1"}'
  Console   ${scheme}://${address}:${httpPort}/
  Password  ${password}
`;
}

/** It then stops listening, so a second signal ends the process at once. */
function firstSignal(): Promise<void> {
  return new Promise((resolve) => {
    const onSignal = (): void => {
      process.off('SIGTERM', onSignal).off('SIGINT', onSignal);
      resolve();
    };
    process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  });
}

function reload(certificates: readonly Certificate[]): void {
  for (const certificate of certificates) {
    try {
      certificate.reload();
      log.info({ flags: certificate.flags }, 'certificates reloaded');
    } catch (error) {
      log.error({ reason: (error as Error).message }, 'the certificates in use are kept');
    }
  }
}

async function serve(flags: ServeFlags, command: Command): Promise<void> {
  const machine = readMachine();
  const { executors = defaultExecutors(machine), tlsCert, tlsKey } = flags;
  if (!tlsCert !== !tlsKey) command.error('error: --tls-cert and --tls-key must be given together');
  const certificate =
    tlsCert && tlsKey ? new Certificate('--tls-cert and --tls-key', { cert: tlsCert, key: tlsKey }) : undefined;
  const cluster = clusterSettings(flags, command);
  process.on('SIGHUP', () => reload([certificate, cluster?.etcdCertificate].filter((each) => each !== undefined)));
  const signalled = firstSignal();
  unblockStandardError();
  // Other commands end when their output fails. A node has nothing there but its banner.
  process.stdout.removeAllListeners('error').on('error', () => {});
  // Loaded here, so that other commands do not pay for the server's modules.
  const { startNode } = await import('../server/node.ts');
  const adminPassword = process.env.STINT_ADMIN_PASSWORD || undefined;
  const node = await startNode({
    ...flags,
    executors,
    machine,
    memory: divideMemory(machine, executors, { cacheBytes: flags.cacheSize, workMemoryBytes: flags.workMemorySize }),
    warmUpMs: flags.warmUp,
    drainMs: flags.drainTimeout,
    certificate,
    cluster,
    archive: await archiveOf(flags),
    throttling: throttlerSettings(flags, command),
    defaults: { strict_mode: flags.strictModeRestrictions },
    adminPassword,
  });
  process.stdout.write(banner(flags, node));
  await Promise.race([signalled, node.failed]).finally(node.stop);
}

export function addServeCommand(program: Command): void {
  const executors = flag('--executors <count>', 'threads that run SQL (default: one for each CPU)').argParser(
    integerBetween(1, MOST_EXECUTORS),
  );
  const cacheSize = flag(
    '--cache-size <size>',
    'page cache of the node (default: 512MB, or less to fit the memory)',
  ).argParser(sizeFrom(MB));
  const workMemory = flag(
    '--work-memory-size <size>',
    'what all statements and open transactions may hold (default: about a quarter of the memory)',
  );
  const strictMode = flag('--strict-mode-restrictions <list>', 'default strict_mode of every database');
  const warmUp = flag('--warm-up <time>', 'how long executors get their code compiled before they serve');
  const drain = flag('--drain-timeout <time>', 'how long a stop waits for open transactions');
  const balancers = flag('--proxy-protocol <addresses>', 'load balancers that send a PROXY header');
  const origins = flag('--cors-origin <origins>', 'sites whose pages may call the API, with tokens');
  const command = program
    .command('serve')
    .description('run a node')
    .addOption(flag('--data-dir <path>', 'where the node keeps its data').argParser(nonEmpty).default('./stint-data'))
    .addOption(flag('--host <address>', 'address to listen on').argParser(nonEmpty).default('127.0.0.1'))
    .addOption(flag('--http-port <port>', 'HTTP port; 0 picks a free one').argParser(port).default(7480))
    .addOption(flag('--pg-port <port>', 'PostgreSQL protocol port; 0 picks a free one').argParser(port).default(7432))
    .addOption(executors)
    .addOption(cacheSize)
    .addOption(workMemory.argParser(sizeFrom(MB)))
    .addOption(warmUp.argParser(duration).default(4000, '4s'))
    .addOption(flag('--tls-cert <file>', 'certificate chain for both ports, in PEM').argParser(nonEmpty))
    .addOption(flag('--tls-key <file>', 'its private key, in PEM').argParser(nonEmpty))
    .addOption(balancers.argParser(parsedBy(listedAddresses)))
    .addOption(origins.argParser(parsedBy(listedOrigins)))
    .addOption(strictMode.argParser(parsedBy(strictModeOf)).default('NONE'))
    .addOption(drain.argParser(duration).default(10_000, '10s'))
    .addOption(flag('--log-level <level>', 'least severe lines to log').choices(LOG_LEVELS).default('info'))
    .action(serve);
  addArchiveFlags(command, 'keep every database in a folder or in s3://bucket/prefix, continuously');
  addClusterFlags(command);
  addThrottlerFlags(command);
}
