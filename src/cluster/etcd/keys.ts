// What Stint keeps in etcd, under /stint/. Every value is JSON.
import type { Entry } from '../../catalog/contract.ts';
import type { Member, Placement, StoredPlacement } from '../contract.ts';
import type { Mirror } from './mirror.ts';
import type { Table } from './table.ts';

export const HEAD = 'head';

/** Rewritten with every change to the catalog, so that its version is the catalog's. */
export interface Head {
  readonly format: number;
  /** The cluster's id. */
  readonly id: string;
}

export type NodeRecord = Omit<Member, 'incarnation'> & { readonly usesTls: boolean };

export type MemberRecord = NodeRecord & {
  /** The time that etcd granted its lease for. */
  readonly leaseMs: number;
};

export interface Keys {
  /** Its one key is `HEAD`. */
  readonly cluster: Table<Head, Head & { readonly version: number }>;
  readonly catalog: Table<Entry, Entry>;
  /** Every node that has joined, by its slot: the number of its range of session ids. */
  readonly nodes: Table<NodeRecord, NodeRecord & { readonly version: number }>;
  /** By node id. Each key is attached to its node's lease. */
  readonly members: Table<MemberRecord, MemberRecord & Member>;
  /** By database id. */
  readonly placements: Table<Placement, StoredPlacement>;
}

export function declareKeys(mirror: Mirror): Keys {
  return {
    cluster: mirror.table('cluster', ({ value, version }) => ({ ...value, version })),
    catalog: mirror.table('catalog', ({ value }) => value),
    nodes: mirror.table('nodes', ({ value, version }) => ({ ...value, version })),
    members: mirror.table('members', ({ value, created }) => ({ ...value, incarnation: created })),
    placements: mirror.table('placements', ({ value, version }) => ({ ...value, version })),
  };
}
