// pg_settings, whose rows the session supplies, and the settings that are stored for databases and users.

import type { StoredSettings } from '../../catalog/defaults.ts';
import { storedRoles } from '../../sql/schema/roles.ts';
import { visibleDatabases, visibleUsers } from '../sys/gather.ts';
import type { CatalogReader } from './reader.ts';
import { catalogRelation, derivedOid, type Entries } from './relation.ts';

/** A row of pg_settings. Quantities are numbers of `unit`. */
export type SettingDescription = {
  readonly name: string;
  readonly setting: string;
  readonly unit: string | undefined;
  readonly short_desc: string;
  readonly context: string;
  readonly vartype: string;
  readonly source: string;
  readonly min_val: string | undefined;
  readonly max_val: string | undefined;
  readonly enumvals: readonly string[] | undefined;
  readonly boot_val: string;
  readonly reset_val: string;
};

export const PG_SETTINGS = catalogRelation(
  12_104,
  'pg_settings',
  `name text, setting, unit, category, short_desc, extra_desc, context, vartype, source, min_val, max_val, enumvals text[],
   boot_val text, reset_val, sourcefile, sourceline int4, pending_restart bool`,
  ({ frame }) => frame.describeSettings().map((row) => ({ ...row, category: 'Ungrouped', pending_restart: false })),
);

export function configOf(settings: StoredSettings | undefined): string[] | undefined {
  return settings?.map(([name, value]) => `${name}=${value}`);
}

function* storedSettings(catalog: CatalogReader): Entries {
  const { frame, roles } = catalog;
  const users = yield* visibleUsers(frame);
  const names = new Set(users.map(({ name }) => name));
  for (const { settings, ...user } of users)
    if (settings) yield { setrole: roles.oidOfUser(user), setconfig: configOf(settings) };
  for (const { oid, settings } of storedRoles(frame.schema))
    if (settings) yield { setrole: oid, setconfig: configOf(settings) };
  for (const { id, defaults = [] } of yield* visibleDatabases(frame)) {
    for (const { user, settings } of defaults) {
      if (user && !names.has(user.name)) continue;
      yield { setdatabase: derivedOid(id), setrole: user && roles.oidOfUser(user), setconfig: configOf(settings) };
    }
  }
}

export const PG_DB_ROLE_SETTING = catalogRelation(
  2964,
  'pg_db_role_setting',
  'setdatabase oid, setrole, setconfig text[]',
  storedSettings,
);
