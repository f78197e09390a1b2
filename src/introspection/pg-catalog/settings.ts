// pg_settings, whose rows the session supplies.

import { catalogRelation } from './relation.ts';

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
