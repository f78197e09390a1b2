// Named sets of options. They are stored with the cluster's settings, so one write changes all their databases.
// 1. A database, or ALTER SYSTEM, names only a tier that exists.

import { SqlError, SqlState } from '../base/errors.ts';
import { LIMITS, overLimit } from '../base/limits.ts';
import { applyChanges, type ClusterOptions, type OptionChanges, tierNamed } from '../governor/options.ts';
import type { ClusterCatalog } from './contract.ts';

export interface TierChange {
  readonly action: 'CREATE' | 'ALTER' | 'DROP';
  readonly name: string;
  /** IF EXISTS, or IF NOT EXISTS. */
  readonly isConditional: boolean;
  readonly changes: OptionChanges;
}

export function requireTier(settings: ClusterOptions, name: string | null | undefined): void {
  if (!name || tierNamed(settings, name)) return;
  const hint = 'sys.tiers lists the tiers, and CREATE TIER makes one.';
  throw new SqlError(SqlState.undefinedObject, `tier "${name}" does not exist`, { hint });
}

function requireUnused(catalog: ClusterCatalog, name: string): void {
  const members = catalog.databases().filter(({ options }) => options.tier === name);
  if (members.length === 0 && catalog.settings.tier !== name) return;
  const others = members.length > 1 ? `, and ${members.length - 1} more` : '';
  const detail = members.length > 0 ? `database ${members[0].name}${others}` : 'ALTER SYSTEM has made it the default';
  const message = `tier "${name}" cannot be dropped because it is in use`;
  throw new SqlError(SqlState.dependentObjectsStillExist, message, { detail });
}

/** The new settings, or nothing if the statement's condition leaves them as they are. */
export function decideTier(catalog: ClusterCatalog, change: TierChange): ClusterOptions | undefined {
  const { action, name, isConditional, changes } = change;
  const { settings } = catalog;
  const old = tierNamed(settings, name);
  if (isConditional && (action === 'CREATE') === (old !== undefined)) return undefined;
  if (action !== 'CREATE') requireTier(settings, name);
  else if (old) throw new SqlError(SqlState.duplicateObject, `tier "${name}" already exists`);
  const tiers = (settings.tiers ?? []).filter((tier) => tier !== old);
  if (action === 'DROP') requireUnused(catalog, name);
  else tiers.push({ name, options: applyChanges(old?.options ?? {}, changes) });
  if (tiers.length > LIMITS.tiers) throw overLimit('the number of tiers', tiers.length, LIMITS.tiers);
  return { ...settings, tiers };
}
