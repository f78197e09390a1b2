// A node's part in a cluster, from its first request to etcd until it leaves. A lone node never loads this.

import { rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LocalCatalog } from '../../catalog/local-catalog.ts';
import type { NodeRole } from '../../cluster/contract.ts';
import { EtcdClient, EtcdError, type EtcdSettings } from '../../cluster/etcd/client.ts';
import { checkCluster, enrol } from '../../cluster/etcd/enrol.ts';
import { EtcdCatalog } from '../../cluster/etcd/etcd-catalog.ts';
import { emptyImage, type Image } from '../../cluster/etcd/image.ts';
import { ImageFile } from '../../cluster/etcd/image-file.ts';
import { declareKeys, type Keys } from '../../cluster/etcd/keys.ts';
import { EtcdMembership } from '../../cluster/etcd/membership.ts';
import { migrateCluster } from '../../cluster/etcd/migrate-cluster-1.ts';
import { Mirror } from '../../cluster/etcd/mirror.ts';
import { PlacementCounter } from '../../cluster/etcd/placement-counter.ts';
import { EtcdPlacements } from '../../cluster/etcd/placements.ts';
import { clusterIdOf, Recovery, type RecoverySettings } from '../../cluster/etcd/recovery.ts';
import { Mismatch } from '../../cluster/links/handshake.ts';
import { NodeLinks } from '../../cluster/links/links.ts';
import type { Coordinator } from '../../cluster/replication/coordinator.ts';
import { noPrimary } from '../../cluster/replication/refusals.ts';
import type { RequestRunner } from '../http/runner.ts';
import { listen } from '../network/listen.ts';
import type { Certificate } from '../network/tls.ts';
import type { Payers } from '../pacing/payers.ts';
import { log, logBug } from '../reporting/log.ts';
import type { ClusterMetrics } from '../reporting/metrics.ts';
import type { JoinedCluster, ServiceParts } from '../services/parts.ts';
import type { WireDoor } from '../wire/door.ts';
import { exchangeBills } from './bills.ts';
import { Dispatcher } from './dispatch.ts';
import { RelayRunner } from './http-relay.ts';
import { NodeCalls } from './node-calls.ts';
import { startCoordinator } from './replication.ts';
import { ClusterWireRelay } from './wire-relay.ts';

export interface ClusterSettings {
  readonly etcd: EtcdSettings;
  readonly recovery: RecoverySettings;
  readonly secret: string;
  readonly host: string;
  readonly port: number;
  readonly advertiseHost: string;
  /** By default, the port that it listens on. */
  readonly advertisePort: number | undefined;
  readonly cell: string;
  readonly role: NodeRole;
}

/** etcd and the nodes are often started together. */
const ETCD_WAIT_MS = 10_000;
const ETCD_RETRY_MS = 250;

export class ClusterNode implements JoinedCluster {
  readonly membership: EtcdMembership;
  readonly placements: EtcdPlacements;
  readonly links: NodeLinks;
  readonly catalog: EtcdCatalog;
  readonly otherNodes: NodeCalls;
  /** Once the node has joined. */
  primaries: Coordinator | undefined;
  private relays: (ClusterWireRelay | RelayRunner)[] = [];
  private readonly mirror: Mirror;
  private readonly imageFile: ImageFile;
  private readonly placementCounter = new PlacementCounter();
  private readonly keys: Keys;

  constructor(
    private readonly local: LocalCatalog,
    private readonly settings: ClusterSettings,
    private readonly certificate: Certificate | undefined,
    dataDirectory: string,
  ) {
    const { nodeId } = local;
    const client = new EtcdClient(settings.etcd);
    this.imageFile = new ImageFile(dataDirectory, log);
    this.mirror = new Mirror(client, logBug, new Recovery(client, nodeId, settings.recovery, this.imageFile, log));
    this.keys = declareKeys(this.mirror);
    this.membership = new EtcdMembership(this.mirror, this.keys, log);
    this.placements = new EtcdPlacements(this.mirror, this.keys);
    this.keys.placements.listeners.push((changes) => this.placementCounter.absorb(changes));
    this.links = new NodeLinks({ nodeId, secret: settings.secret, tls: certificate?.context, log }, this.membership);
    this.catalog = new EtcdCatalog(nodeId, this.mirror, this.keys, this.membership, this.links);
    this.otherNodes = new NodeCalls(this);
  }

  /** Reads the cluster's catalog, and adds to it what the folder held as a lone node's. */
  async meet(passwordFile: string): Promise<void> {
    const { mayRefound, lostNodes } = this.settings.recovery;
    // With an empty etcd it would found another cluster, which would keep the real one's nodes out.
    if ((mayRefound || lostNodes.length > 0) && this.local.clusterId === undefined) {
      throw new Error(
        "--refound and --lost-nodes need the data folder of one of the cluster's nodes; check --data-dir",
      );
    }
    const saved = await this.imageFile.read();
    await this.reachEtcd(clusterIdOf(saved) === this.local.clusterId ? saved : emptyImage());
    if (this.mirror.trouble?.isForeign) throw new Error(this.mirror.trouble.why);
    await migrateCluster(this.mirror, this.keys, this.local.clusterId);
    checkCluster(this.local, this.catalog);
    await this.local.migrate();
    await this.checkMembers();
    const hasNewAdmin = await enrol(this.local, this.catalog, this.keys, this.settings.role, log);
    if (hasNewAdmin) await rm(passwordFile, { force: true });
    await this.mirror.startSaving();
  }

  metrics(): ClusterMetrics {
    const { membership, mirror } = this;
    const running = membership.members().length;
    return {
      holdsLease: membership.holdsLease(),
      renewalAgeMs: performance.now() - membership.renewedAtMs,
      failedWrites: mirror.failedWrites,
      isRecovering: mirror.trouble !== undefined,
      isCatalogSaved: !this.imageFile.isBehind,
      nodes: { up: running, down: membership.known().length - running },
      ...this.placementCounter.count(
        membership,
        this.catalog.dropped().flatMap(({ database }) => this.placements.get(database.id) ?? []),
      ),
    };
  }

  /** Becomes a member, once the executors serve. Gives the runner for the HTTP door. */
  async join(core: ServiceParts, wire: WireDoor, runner: RequestRunner, payers: Payers): Promise<RequestRunner> {
    const { membership, links, settings } = this;
    const { id, startedAtUnixMs, executors } = core.node;
    this.otherNodes.serve(core);
    // Do not listen yet: until the previous process's lease ends, other nodes would take this one for it.
    await membership.outwaitOldLease(id, startedAtUnixMs);
    const port = await listen(links.server, settings.host, settings.port, '--cluster-port');
    const place = { host: settings.advertiseHost, port: settings.advertisePort ?? port, cell: settings.cell };
    const usesTls = this.certificate !== undefined;
    // A node that was dropped while it was cut off comes back with another slot.
    membership.onChange(() => {
      core.router.slot = membership.slot;
    });
    await membership.join({ id, ...place, role: settings.role, state: 'serving', startedAtUnixMs, executors, usesTls });
    this.primaries = await startCoordinator(this, core);
    const { primaries, mirror } = this;
    const dispatcher = new Dispatcher(this.catalog, {
      primaryOf: (database) =>
        mirror.trouble ? Promise.reject(noPrimary(mirror.trouble.why)) : primaries.primaryOf(database),
    });
    const wireRelay = new ClusterWireRelay(wire, dispatcher, links, membership);
    const relayRunner = new RelayRunner(runner, dispatcher, links, membership, payers);
    exchangeBills(this, payers);
    wire.relay = wireRelay;
    this.relays = [wireRelay, relayRunner];
    log.info({ ...place, role: settings.role, members: membership.members().length }, 'joined the cluster');
    return relayRunner;
  }

  /** The node still serves afterwards, but should be primary for nothing. */
  async drain(): Promise<void> {
    if (!this.membership.holdsLease()) return;
    try {
      await this.membership.drain();
      await this.primaries?.handOver();
    } catch (error) {
      log.warn({ err: error }, 'stopping without having handed every primary over');
    }
  }

  /** Lets the work that this node relays finish, so that no client is left in doubt about a commit. */
  async drainRelays(timeoutMs: number): Promise<void> {
    await Promise.all(this.relays.map((relay) => relay.drain(timeoutMs)));
  }

  /** Call it after the executors have stopped. */
  async leave(): Promise<void> {
    await this.catalog.close();
    await this.membership.leave();
    this.links.close();
    this.mirror.close();
  }

  private async reachEtcd(saved: Image): Promise<void> {
    const deadlineMs = performance.now() + ETCD_WAIT_MS;
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.mirror.open(saved);
      } catch (error) {
        if (!(error instanceof EtcdError)) throw error;
        if (performance.now() > deadlineMs) throw new Error(`cannot reach ${error.message}; check --etcd`);
        if (attempt === 0) log.warn({ cause: error.message }, 'waiting for etcd');
        await sleep(ETCD_RETRY_MS);
      }
    }
  }

  /** A node that the others cannot talk to would be given copies all the same. */
  private async checkMembers(): Promise<void> {
    const others = [...this.keys.members.rows.values()].filter(({ id }) => id !== this.local.nodeId);
    const unlike = others.find(({ usesTls }) => usesTls !== (this.certificate !== undefined));
    if (unlike) {
      const difference = unlike.usesTls ? 'uses TLS and this node does not' : 'does not use TLS and this node does';
      throw new Error(`cannot join: node ${unlike.id} ${difference}; give --tls-cert to all nodes or to none`);
    }
    const probes = others.map(async ({ id }) => {
      const error = await this.links.probe(id).catch((thrown: unknown) => thrown);
      if (error instanceof Mismatch) throw new Error(`cannot join: node ${id} ${error.difference}`);
    });
    await Promise.all(probes);
  }
}
