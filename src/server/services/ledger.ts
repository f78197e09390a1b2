// Keeps the node's ledger: it takes the executors' entries, samples sizes, and follows the other nodes' ledgers.

import { setTimeout as sleep } from 'node:timers/promises';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { complete } from '../../base/task.ts';
import { type DatabaseRecord, SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { asAdministrator, hasEveryRight, mayUse } from '../../catalog/rights.ts';
import type { Service } from '../../cluster/contract.ts';
import { tierOf } from '../../governor/options.ts';
import {
  combined,
  type DayTotals,
  HOUR_MS,
  type LedgerEntry,
  type LedgerPage,
  NO_FIGURES,
  UsageLedger,
} from '../../monitor/ledger.ts';
import { PAGE_BYTES } from '../../storage/contract.ts';
import type { Billing, LedgerOutline, LedgerRequest } from '../../tenant/billing.ts';
import { databaseDirectory } from '../../tenant/node.ts';
import { readSummary } from '../../tenant/summary.ts';
import { log } from '../reporting/log.ts';
import type { ServiceParts } from './parts.ts';

const CHANGES: Service<string | undefined, LedgerPage> = { name: 'ledger' };
/** Answered once the node has entered all that its executors have counted, and has read the caller's ledger. */
const CATCH_UP: Service<{ readonly followsCaller: boolean }> = { name: 'ledger-catch-up' };
const SAMPLES_PER_WRITE = 100;
/** Tenants' reads bring the ledger up to date at most this often, between them. */
const TENANT_UPDATE_MS = 1000;

function report(error: unknown): void {
  log.warn({ err: error }, 'the usage ledger could not be brought up to date');
}

function unreadable(error: Error): never {
  throw new SqlError(SqlState.ioError, `could not read the usage ledger: ${error.message}`);
}

export class LedgerKeeper {
  private readonly ledger: UsageLedger;
  private readonly following = new Map<string, Promise<void>>();
  private tenantUpdate: Promise<string[]> | undefined = undefined;
  private tenantUpdateAtMs = 0;
  private sampledHour = 0;
  private isClosed = false;

  constructor(private readonly parts: ServiceParts) {
    this.ledger = new UsageLedger(parts.node.dataDirectory);
    parts.cluster?.links.serve(CHANGES, (after) => this.ledger.changes(after).catch(unreadable));
    parts.cluster?.links.serve(CATCH_UP, ({ followsCaller }, from) =>
      followsCaller ? this.follow(from) : this.collect(),
    );
  }

  readonly billing: Billing = {
    recordUsage: (entries) => this.ledger.add(entries).catch(report),
    usageOn: async (id, days) => {
      const rows: DayTotals[] = JSON.parse(await this.ledger.totalsAt(days.map((day) => [day, id])).catch(unreadable));
      return rows.reduce(
        (sum, [, , , , cpuUs, , bytesOut, count]) => combined(sum, [cpuUs, bytesOut, count]),
        NO_FIGURES,
      );
    },
    outlineLedger: (sessionId) => this.outline(sessionId),
    readLedger: (sessionId, request) =>
      this.read(sessionId, request).catch((error) =>
        error instanceof SqlError ? Promise.reject(error) : unreadable(error),
      ),
  };

  async run(): Promise<void> {
    while (!this.isClosed) {
      void this.sampleSizes().catch(report);
      for (const nodeId of this.peers()) if (!this.following.has(nodeId)) this.follow(nodeId).catch(() => {});
      await sleep(LIMITS.ledgerIntervalMs, undefined, { ref: false });
    }
  }

  /** After the executors have stopped. The other nodes take its last entries, since it may never come back. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.ledger.add([]).catch(report);
    await Promise.allSettled(this.peers().map((nodeId) => this.catchUp(nodeId, true)));
    await this.ledger.close();
  }

  private peers(): string[] {
    const { cluster, node } = this.parts;
    return (cluster?.membership.members() ?? []).map(({ id }) => id).filter((id) => id !== node.id);
  }

  private async catchUp(nodeId: string, followsCaller: boolean): Promise<void> {
    await this.parts.cluster?.links.call(nodeId, CATCH_UP, { followsCaller }, LIMITS.silentNodeMs);
  }

  private follow(nodeId: string): Promise<void> {
    const { links } = this.parts.cluster as NonNullable<ServiceParts['cluster']>;
    const work = (): Promise<void> =>
      this.ledger.follow(nodeId, (after) => links.call(nodeId, CHANGES, after, LIMITS.gatherMs));
    const following = (this.following.get(nodeId)?.then(work, work) ?? work()).finally(() => {
      if (this.following.get(nodeId) === following) this.following.delete(nodeId);
    });
    this.following.set(nodeId, following);
    return following;
  }

  private async collect(): Promise<void> {
    await Promise.allSettled(this.parts.executors.all().map((executor) => executor.call('enterUsage')));
  }

  /** Gives the nodes that did not answer. */
  private async update(): Promise<string[]> {
    const peers = this.peers();
    const updates = peers.map((nodeId) => this.catchUp(nodeId, false).then(() => this.follow(nodeId)));
    const outcomes = await Promise.allSettled([...updates, this.collect()]);
    return peers.filter((_, at) => outcomes[at].status === 'rejected');
  }

  private updateForTenant(): Promise<string[]> {
    this.tenantUpdate ??= sleep(Math.max(0, this.tenantUpdateAtMs - performance.now())).then(() => {
      this.tenantUpdate = undefined;
      this.tenantUpdateAtMs = performance.now() + TENANT_UPDATE_MS;
      return this.update();
    });
    return this.tenantUpdate;
  }

  private mayRead(sessionId: number): (record: DatabaseRecord | undefined) => boolean {
    const user = this.parts.router.userOf(sessionId);
    return (record) => user.isAdministrator || (!!record && mayUse(user, record) && hasEveryRight(user, record));
  }

  private async outline(sessionId: number): Promise<LedgerOutline> {
    const { catalog, router } = this.parts;
    const { isAdministrator } = router.userOf(sessionId);
    const silentNodeIds = await (isAdministrator ? this.update() : this.updateForTenant());
    const databaseIds = isAdministrator
      ? undefined
      : catalog
          .databases()
          .filter(this.mayRead(sessionId))
          .map(({ id }) => id);
    return { days: await this.ledger.days().catch(unreadable), databaseIds, silentNodeIds };
  }

  private async read(sessionId: number, request: LedgerRequest): Promise<LedgerPage> {
    const { catalog, router } = this.parts;
    if (request.kind === 'rows') {
      const mayRead = this.mayRead(sessionId);
      return { rows: await this.ledger.totalsAt(request.rows.filter(([, id]) => mayRead(catalog.databaseById(id)))) };
    }
    asAdministrator(router.userOf(sessionId));
    return request.kind === 'names'
      ? this.ledger.names(request.after)
      : this.ledger.totalsOn(request.day, request.after);
  }

  /** Once an hour. A database that works reports its own size, but an idle one takes disk too. */
  private async sampleSizes(): Promise<void> {
    const { catalog, cluster, node, settings } = this.parts;
    const hour = Math.floor(Date.now() / HOUR_MS);
    if (hour === this.sampledHour) return;
    this.sampledHour = hour;
    const entries: LedgerEntry[] = [];
    for (const { id } of catalog.databases()) {
      if (this.isClosed) return;
      if (cluster && !cluster.otherNodes.speaksFor(id)) continue;
      const { diskPages } = await complete(readSummary(databaseDirectory(node.dataDirectory, id)));
      const record = catalog.databaseById(id);
      if (!record || record.name === SYSTEM_DATABASE) continue;
      const tier = tierOf(record.options, settings())?.name ?? '';
      entries.push({
        unixMs: Date.now(),
        id,
        name: record.name,
        tier,
        figures: NO_FIGURES,
        storedBytes: diskPages * PAGE_BYTES,
      });
      if (entries.length === SAMPLES_PER_WRITE) await this.ledger.add(entries.splice(0));
    }
    if (entries.length > 0) await this.ledger.add(entries);
  }
}
