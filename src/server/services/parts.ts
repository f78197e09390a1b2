// What the main thread's services work with. `node.ts` puts the parts together.

import type { ClusterCatalog, UserRecord } from '../../catalog/contract.ts';
import type { DatabaseRecord, DropMode } from '../../catalog/databases.ts';
import type { Recovered, Recovery } from '../../catalog/recovery.ts';
import type { Cluster } from '../../cluster/contract.ts';
import type { EtcdCatalog } from '../../cluster/etcd/etcd-catalog.ts';
import type { Coordinator } from '../../cluster/replication/coordinator.ts';
import type { StoredOptions } from '../../governor/options.ts';
import type { PartCall, PartReply } from '../../parts/protocol.ts';
import type { NodeShare } from '../../tenant/node.ts';
import type { Gathering, Inquiry, NodeSummary } from '../../tenant/peers.ts';
import type { ClusterMetrics } from '../reporting/metrics.ts';
import type { Executors } from '../threads/executors.ts';
import type { Router } from '../threads/router.ts';

export interface ServiceParts {
  readonly catalog: ClusterCatalog;
  /** Absent on a lone node. */
  readonly cluster: JoinedCluster | undefined;
  readonly executors: Executors;
  readonly router: Router;
  readonly node: NodeShare;
  /** What ALTER SYSTEM has set, over what the node's flags have. */
  settings(): StoredOptions;
}

/** What the services need of the node's cluster. */
export interface JoinedCluster extends Cluster {
  readonly catalog: EtcdCatalog;
  readonly otherNodes: OtherNodes;
  /** Undefined until the node has become a member. */
  readonly primaries: Coordinator | undefined;
  metrics(): ClusterMetrics;
}

export interface OtherNodes {
  nodes(): NodeSummary[];
  ask(parts: ServiceParts, inquiry: Inquiry): Promise<Gathering>;
  /** Only the primary knows whether a database is in use. Gives nothing if that is this node, or is lost. */
  dropOnPrimary(database: DatabaseRecord, mode: DropMode, user: UserRecord): Promise<boolean | undefined>;
  recoverOn(nodeId: string, request: Recovery, user: UserRecord): Promise<Recovered>;
  callPart(nodeId: string, databaseId: string, call: PartCall, user: UserRecord | undefined): Promise<PartReply>;
  hasCopy(databaseId: string): boolean;
  /** Whether this node is the primary or, while that is down, the first copy that could be. */
  speaksFor(databaseId: string): boolean;
}
