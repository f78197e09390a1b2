// Where each database is, as etcd has it.
import type { Placement, Placements, StoredPlacement } from '../contract.ts';
import type { Keys } from './keys.ts';
import type { Mirror } from './mirror.ts';

export class EtcdPlacements implements Placements {
  constructor(
    private readonly mirror: Mirror,
    private readonly keys: Keys,
  ) {}

  get(databaseId: string): StoredPlacement | undefined {
    return this.keys.placements.rows.get(databaseId);
  }

  all(): ReadonlyMap<string, StoredPlacement> {
    return this.keys.placements.rows;
  }

  onChange(listener: (databaseId: string, placement: StoredPlacement | undefined) => void): void {
    this.keys.placements.listeners.push((changes) => {
      for (const { id, row } of changes) listener(id, row);
    });
  }

  swap(id: string, version: number, next: Placement): Promise<boolean> {
    const { placements, catalog } = this.keys;
    const conditions = [placements.hasVersion(id, version), catalog.exists(`database/${id}`)];
    return this.mirror.transact(conditions, [placements.put(id, next)]);
  }

  catchUp(): Promise<void> {
    return this.mirror.catchUp();
  }
}
