// The views of tiers, and of where each of a database's options comes from.

import { SYSTEM_DATABASE } from '../../catalog/databases.ts';
import { DATABASE_OPTION_NAMES, type DatabaseOptionName, type StoredOptions, tierOf } from '../../governor/options.ts';
import type { Value } from '../../sql/types/type.ts';
import { optionsOf } from '../../tenant/database.ts';
import { visibleDatabases } from './gather.ts';
import { type Columns, type Reading, type RowStream, relation, type SystemView } from './view.ts';

export const OPTION_COLUMNS: Columns = {
  ...Object.fromEntries(DATABASE_OPTION_NAMES.map((name) => [name, 'int8'])),
  cpu_borrow: 'bool',
  dry_run: 'bool',
  strict_mode: 'text',
  replication: 'text',
  primary_node: 'text',
  tier: 'text',
  access: 'text',
};
const { tier: _, ...TIER_COLUMNS } = OPTION_COLUMNS;

/** Null if it is not set, or follows something other than options. */
function shown(options: StoredOptions, name: DatabaseOptionName): Value {
  const value = options[name];
  if (value === undefined || value === '' || value === -1) return null;
  return OPTION_COLUMNS[name] === 'bool' ? value !== 0 : value;
}

/** An administrator sees them all. Others see those of their databases, and count only those. */
export const tiers: SystemView = {
  ...relation('tiers', { name: 'text', databases: 'int8', ...TIER_COLUMNS }),
  *assemble({ caller }: Reading): RowStream {
    const { backend, cluster, confinement } = caller;
    const records = (yield* visibleDatabases(caller)).filter(({ name }) => name !== SYSTEM_DATABASE);
    const counts = new Map<string | undefined, number>();
    for (const { options } of records) {
      const name = options.tier ?? cluster.settings.tier;
      counts.set(name, (counts.get(name) ?? 0) + 1);
    }
    const names = Object.keys(TIER_COLUMNS) as DatabaseOptionName[];
    for (const { name, options } of cluster.settings.tiers ?? []) {
      if (counts.has(name) || (backend.login.isAdministrator && !confinement))
        yield [name, counts.get(name) ?? 0, ...names.map((option) => shown(options, option))];
    }
  },
};

export const databaseOptions: SystemView = {
  ...relation('database_options', { database: 'text', name: 'text', value: 'text', source: 'text' }),
  *assemble({ caller, testOf }: Reading): RowStream {
    const { settings } = caller.cluster;
    const isWanted = testOf?.('database');
    for (const record of yield* visibleDatabases(caller)) {
      if (record.name === SYSTEM_DATABASE || isWanted?.(record.name) === false) continue;
      const inForce = optionsOf(record, settings);
      const tier = tierOf(record.options, settings)?.options ?? {};
      const layers = Object.entries({ database: record.options, tier, system: settings });
      for (const name of DATABASE_OPTION_NAMES) {
        const source = layers.find(([, options]) => name in options)?.[0] ?? 'default';
        yield [record.name, name, shown(inForce, name)?.toString() ?? null, source];
      }
    }
  },
};
