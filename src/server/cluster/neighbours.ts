// What one node's main thread asks of the others on behalf of its executors.
import { LinkError, type Service } from '../../cluster/contract.ts';
import type { ServiceParts } from '../services.ts';
import type { ClusterNode } from './join.ts';

const DROP: Service<{ databaseId: string; force: boolean }, boolean> = { name: 'drop' };

export class Neighbours {
  constructor(private readonly cluster: ClusterNode) {}

  serve({ router, catalog }: ServiceParts): void {
    this.cluster.links.serve(DROP, ({ databaseId, force }) => {
      const database = catalog.databaseById(databaseId);
      return database ? router.drop(database, force) : true;
    });
  }

  /** Only the primary knows whether a database is in use. Gives nothing if that is this node, or is lost. */
  async dropOnPrimary(databaseId: string, force: boolean): Promise<boolean | undefined> {
    const { placements, links, membership } = this.cluster;
    const primary = placements.get(databaseId)?.primary;
    if (primary === undefined || primary === membership.self.id) return undefined;
    const dropping = links.call(primary, DROP, { databaseId, force }, Number.POSITIVE_INFINITY);
    return dropping.catch((error) => (error instanceof LinkError ? undefined : Promise.reject(error)));
  }

  hasCopyHere(databaseId: string): boolean {
    const { placements, membership } = this.cluster;
    return placements.get(databaseId)?.copies.includes(membership.self.id) ?? false;
  }
}
