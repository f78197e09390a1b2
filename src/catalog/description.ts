// What a backup holds of the catalog. It is stored as JSON, so these names are part of the format.

import type { StoredOptions, Tier } from '../governor/options.ts';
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
  /** The owner and the grantees. */
  readonly users: readonly SavedUser[];
}
