// The flags of `stint serve` that make a node part of a cluster.
import { isIP } from 'node:net';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { validate as isUuid } from 'uuid';
import { NODE_ROLES, type NodeRole } from '../../cluster/contract.ts';
import type { EtcdSettings } from '../../cluster/etcd/client.ts';
import type { ClusterSettings } from '../../server/cluster/join.ts';
import { Certificate } from '../../server/network/tls.ts';
import { flag, integerBetween, nonEmpty } from './values.ts';

export interface EtcdFlags {
  readonly etcd?: readonly string[];
  readonly etcdCa?: string;
  readonly etcdCert?: string;
  readonly etcdKey?: string;
}

export interface ClusterFlags extends EtcdFlags {
  readonly host: string;
  readonly clusterPort: number;
  readonly advertiseHost?: string;
  readonly advertisePort?: number;
  readonly cell: string;
  readonly role: NodeRole;
  readonly refound?: boolean;
  readonly lostNodes?: readonly string[];
}

const EVERY_ADDRESS = new Set(['0.0.0.0', '::']);

function etcdUrls(text: string): string[] {
  return text.split(',').map((item) => {
    const url = URL.parse(item.trim());
    if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin;
    throw new InvalidArgumentError('Write URLs such as http://10.0.0.1:2379, separated by commas.');
  });
}

function hostName(text: string): string {
  if (isIP(text) || /^[\w.-]+$/.test(text)) return text;
  throw new InvalidArgumentError('Write a host name or an address, without a port.');
}

function cellName(text: string): string {
  if (/^[^\s,]{1,63}$/.test(text)) return text;
  throw new InvalidArgumentError('Write up to 63 characters, without spaces or commas.');
}

function nodeIds(text: string): string[] {
  const ids = text.split(',').map((id) => id.trim().toLowerCase());
  if (ids.every((id) => isUuid(id))) return ids;
  throw new InvalidArgumentError('Write node ids, separated by commas.');
}

export function addEtcdFlags(command: Command, purpose: string): Command {
  return command
    .addOption(flag('--etcd <urls>', purpose).argParser(etcdUrls))
    .addOption(flag('--etcd-ca <file>', "who signed etcd's certificate, in PEM").argParser(nonEmpty))
    .addOption(flag('--etcd-cert <file>', 'client certificate for etcd, in PEM').argParser(nonEmpty))
    .addOption(flag('--etcd-key <file>', 'its private key, in PEM').argParser(nonEmpty));
}

export function addClusterFlags(command: Command): void {
  const port = flag('--cluster-port <port>', 'port for other nodes; 0 picks a free one');
  const advertisedPort = flag('--advertise-port <port>', 'where others reach that port, if it is forwarded');
  const role = flag('--role <role>', 'an rdonly node is never promoted or waited for');
  addEtcdFlags(command, 'join the cluster in this etcd; needs STINT_CLUSTER_SECRET')
    .addOption(port.argParser(integerBetween(0, 65_535)).default(7490))
    .addOption(flag('--advertise-host <host>', 'where others reach this node (default: --host)').argParser(hostName))
    .addOption(advertisedPort.argParser(integerBetween(1, 65_535)))
    .addOption(
      flag('--cell <name>', 'failure zone, over which copies are spread').argParser(cellName).default('default'),
    )
    .addOption(role.choices(NODE_ROLES).default('replica'))
    // These are for one start, so the environment, which outlasts it, cannot set them.
    .addOption(new Option('--refound', "rebuild an empty etcd from the nodes' folders"))
    .addOption(new Option('--lost-nodes <ids>', 'rebuild etcd without waiting for these nodes').argParser(nodeIds));
}

export function etcdSettings(
  flags: EtcdFlags,
  command: Command,
): { etcd: EtcdSettings; etcdCertificate: Certificate } | undefined {
  if (!flags.etcd) return undefined;
  if (!flags.etcdCert !== !flags.etcdKey) command.error('error: --etcd-cert and --etcd-key must be given together');
  const files = { ca: flags.etcdCa, cert: flags.etcdCert, key: flags.etcdKey };
  const etcdCertificate = new Certificate('--etcd-ca, --etcd-cert and --etcd-key', files);
  return { etcd: { urls: flags.etcd, tls: { secureContext: etcdCertificate.context } }, etcdCertificate };
}

export function clusterSettings(
  flags: ClusterFlags,
  command: Command,
): (ClusterSettings & { readonly etcdCertificate: Certificate }) | undefined {
  const { host, clusterPort: port, advertiseHost = host, advertisePort, cell, role } = flags;
  const etcd = etcdSettings(flags, command);
  if (!etcd) {
    if (role === 'rdonly') command.error('error: --role rdonly needs --etcd');
    if (flags.refound || flags.lostNodes) command.error('error: --refound and --lost-nodes need --etcd');
    return undefined;
  }
  const secret = process.env.STINT_CLUSTER_SECRET?.trim();
  if (!secret) command.error('error: --etcd needs STINT_CLUSTER_SECRET, the same on every node');
  if (EVERY_ADDRESS.has(advertiseHost)) {
    command.error(`error: other nodes cannot reach this one at ${advertiseHost}; give its address as --advertise-host`);
  }
  const recovery = { mayRefound: flags.refound ?? false, lostNodes: flags.lostNodes ?? [] };
  return { ...etcd, recovery, secret, host, port, advertiseHost, advertisePort, cell, role };
}
