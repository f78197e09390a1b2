// What a statement needs in order to ask about, or change, more than its own database.

import type { Catalog } from '../catalog/databases.ts';
import type { ClusterOptions } from '../governor/options.ts';
import type { EventLog } from '../monitor/events.ts';
import type { Backend } from './backend.ts';
import type { Billing } from './billing.ts';
import type { Confinement, Peers } from './peers.ts';
import type { Replication } from './replication.ts';

export interface ClusterServices {
  readonly catalog: Catalog;
  readonly peers: Peers;
  readonly billing: Billing;
  /** Absent on a lone node. */
  readonly replication: Replication | undefined;
  /** What ALTER SYSTEM has set. */
  readonly settings: ClusterOptions;
  /** What administrators have done from this executor, to any database. */
  readonly events: EventLog;
}

/** A session that asks. Its user's rights are judged by whoever answers. */
export interface Caller {
  readonly backend: Backend;
  readonly cluster: ClusterServices;
  readonly confinement?: Confinement;
}
