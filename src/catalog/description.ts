// What a backup holds of the catalog. It is stored as JSON, so these names are part of the format.

import type { ClusterOptions, StoredOptions, Tier } from '../governor/options.ts';
import type { DatabaseRecord } from './databases.ts';
import type { DatabaseDefaults, StoredSettings } from './defaults.ts';
import type { TokenRecord } from './tokens.ts';

export interface SavedUser {
  readonly id: string;
  readonly name: string;
  readonly isAdministrator: boolean;
  readonly canLogIn: boolean;
  readonly verifier: string | null;
  readonly settings?: StoredSettings;
}

/** That of `system` has every user, and as its options what ALTER SYSTEM has set. */
export interface Description {
  /** What the database had when it was saved. A restored one gets a new id. */
  readonly id?: string;
  readonly name: string;
  /** This and `grantees` name members of `users`. Only their ids say who they are on a node. */
  readonly owner: string;
  readonly grantees: readonly string[];
  /** Those with CONNECT alone. */
  readonly entrants?: readonly string[];
  /** Only those that have been set. */
  readonly options: StoredOptions;
  /** The one that its options name. That of `system` has them all. */
  readonly tiers?: readonly Tier[];
  readonly defaults?: readonly DatabaseDefaults[];
  readonly tokens?: readonly TokenRecord[];
  /** Unix ms. Absent in a backup of format 1. */
  readonly savedAtMs?: number;
  /** The owner and the grantees. */
  readonly users: readonly SavedUser[];
}

export function savedUser({ id, name, isAdministrator, canLogIn, verifier, settings }: SavedUser): SavedUser {
  return { id, name, isAdministrator, canLogIn, verifier, settings };
}

export function describeSystem(
  { id, name, owner }: Pick<Description, 'id' | 'name' | 'owner'>,
  { tiers, ...options }: ClusterOptions,
  users: readonly SavedUser[],
): Description {
  return { id, name, owner, grantees: [], options, tiers, users: users.map(savedUser), savedAtMs: Date.now() };
}

export function describeDatabase(
  record: DatabaseRecord,
  settings: ClusterOptions,
  userById: (id: string) => SavedUser | undefined,
): Description {
  const { id, name, owner, ownerId, granteeIds = [], entrantIds = [], options, defaults, tokens } = record;
  const grantees = granteeIds.flatMap((userId) => userById(userId)?.name ?? []);
  const entrants = entrantIds.flatMap((userId) => userById(userId)?.name ?? []);
  const userIds = [...new Set([ownerId, ...granteeIds, ...entrantIds])];
  const users = userIds.flatMap((userId) => userById(userId) ?? []).map(savedUser);
  const tiers = settings.tiers?.filter((tier) => tier.name === options.tier);
  return { id, name, owner, grantees, entrants, options, tiers, defaults, tokens, users, savedAtMs: Date.now() };
}
