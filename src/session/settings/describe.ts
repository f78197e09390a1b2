// A session's settings as pg_settings and SHOW ALL list them.

import { spend } from '../../base/task.ts';
import type { SettingDescription } from '../../introspection/pg-catalog/settings.ts';
import { DEFINITIONS, shown } from './definitions.ts';
import type { Settings } from './settings.ts';

/** PostgreSQL lists every setting but these. */
const UNLISTED = new Set(['default_with_oids', 'is_superuser', 'role', 'session_authorization']);

export const LISTED_DEFINITIONS = [...DEFINITIONS]
  .filter(([key]) => !UNLISTED.has(key))
  .sort(([a], [b]) => (a < b ? -1 : 1));

interface SettingsOwner {
  readonly settings: Settings;
  getSetting(name: string): string | undefined;
}

export function describeSettings(session: SettingsOwner): SettingDescription[] {
  spend(10 * LISTED_DEFINITIONS.length);
  return LISTED_DEFINITIONS.map(([key, { name, initial, read, context, description }]) => {
    const { resetValue, source } = session.settings.originOf(key);
    const { type = 'string', unit, low, high, choices, inUnits = String } = read;
    return {
      ...{ name, short_desc: description, context, source, setting: inUnits(session.getSetting(key) as string) },
      ...{ vartype: type, unit, min_val: low, max_val: high, enumvals: choices },
      ...{ boot_val: inUnits(shown(key, initial)), reset_val: inUnits(resetValue) },
    };
  });
}
