// Finds the node on which a new session belongs.
// 1. A session is tried again only while it is certain that nothing of it has run.
// 2. The node that runs it checks the user's rights again, against its own catalog.

import { setTimeout as sleep } from 'node:timers/promises';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { ClusterCatalog } from '../../catalog/contract.ts';
import { SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { databaseFor } from '../../catalog/rights.ts';
import { LinkError, type Primaries } from '../../cluster/contract.ts';
import { noPrimary, primaryLost } from '../../cluster/replication/refusals.ts';
import type { SessionRequest } from '../threads/router.ts';
import { accept, type WithIdentity } from './identity.ts';

const RETRY_MS = 100;

export function explainLoss(error: unknown): unknown {
  if (!(error instanceof LinkError)) return error;
  return error.wasSent ? primaryLost(error.message) : noPrimary(error.message);
}

export class Dispatcher {
  constructor(
    private readonly catalog: ClusterCatalog,
    private readonly primaries: Pick<Primaries, 'primaryOf'>,
  ) {}

  /**
   * Calls `relay` with the node that should serve the session, and gives undefined if that is this node. `relay` gives
   * undefined if the other node is not the primary after all, and is then tried again.
   */
  async relayed<Result>(
    sessionRequest: SessionRequest,
    relay: (nodeId: string) => Promise<Result | undefined>,
  ): Promise<Result | undefined> {
    const deadlineMs = performance.now() + LIMITS.primaryWaitMs;
    for (;;) {
      const nodeId = await this.homeOf(sessionRequest);
      if (nodeId === this.catalog.nodeId) return undefined;
      let failure = nodeId;
      try {
        const result = typeof nodeId === 'string' ? await relay(nodeId) : undefined;
        if (result !== undefined) return result;
      } catch (error) {
        if (!(error instanceof LinkError) || error.wasSent) throw explainLoss(error);
        failure = noPrimary(error.message);
      }
      if (performance.now() > deadlineMs) {
        throw typeof failure === 'string' ? noPrimary(`node ${failure} does not serve it now`) : failure;
      }
      await sleep(RETRY_MS);
    }
  }

  async belongsHere(sessionRequest: SessionRequest): Promise<boolean> {
    return (await this.homeOf(sessionRequest)) === this.catalog.nodeId;
  }

  accept<Value>(identified: WithIdentity<Value>): Value {
    return accept(this.catalog, identified);
  }

  /** A node's id, or why there is none now. */
  private async homeOf({ user, databaseName }: SessionRequest): Promise<string | SqlError> {
    const database = databaseFor(this.catalog, user, databaseName);
    if (database.name === SYSTEM_DATABASE) return this.catalog.nodeId;
    try {
      return await this.primaries.primaryOf(database);
    } catch (error) {
      if (error instanceof SqlError && error.code === SqlState.cannotConnectNow) return error;
      throw error;
    }
  }
}
