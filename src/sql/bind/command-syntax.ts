// Reading the parts that commands' parse trees have in common.

import type { DefElem, Node, RangeVar } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { nameParts } from './names.ts';

export type Tag = Node extends infer Member ? (Member extends unknown ? keyof Member : never) : never;
export type Body<T extends Tag> = Extract<Node, Record<T, unknown>>[T];

export function bodyOf<T extends Tag>(node: Node | undefined, tag: T): Body<T> | undefined {
  return (node as Partial<Record<T, Body<T>>> | undefined)?.[tag];
}

export function bodiesOf<T extends Tag>(nodes: readonly Node[] | undefined, tag: T): Body<T>[] {
  return (nodes ?? []).map((node) => bodyOf(node, tag)).filter((body) => body !== undefined);
}

export function namesOf(nodes: Node[] | undefined): string[] {
  return nameParts(nodes ?? []);
}

/** The parts of an object's name, in any of the forms that DROP, COMMENT and ALTER give it. */
export function dottedName(node: Node | undefined): string[] {
  return namesOf(bodyOf(node, 'List')?.items ?? bodyOf(node, 'TypeName')?.names ?? (node && [node]));
}

export function rangeOf(parts: readonly string[]): RangeVar {
  if (parts.length === 0 || parts.length > 3) {
    throw new SqlError(SqlState.syntaxError, `improper qualified name: ${parts.join('.')}`);
  }
  const [relname, schemaname, catalogname] = parts.toReversed();
  return { relname, schemaname, catalogname, inh: true };
}

export function optionsOf(nodes: readonly Node[] | undefined): Map<string, DefElem> {
  const options = new Map<string, DefElem>();
  for (const option of bodiesOf(nodes, 'DefElem')) {
    const name = [option.defnamespace, option.defname].filter(Boolean).join('.');
    if (options.has(name)) {
      throw new SqlError(SqlState.syntaxError, 'conflicting or redundant options', { location: option.location });
    }
    options.set(name, option);
  }
  return options;
}

/** Undefined for an option that was given no value. */
export function optionText({ arg }: DefElem): string | undefined {
  if (!arg) return undefined;
  if ('Integer' in arg) return String(arg.Integer.ival ?? 0);
  if ('Boolean' in arg) return String(arg.Boolean.boolval ?? false);
  if ('Float' in arg) return arg.Float.fval;
  if ('String' in arg) return arg.String.sval ?? '';
  return 'A_Star' in arg ? '*' : dottedName(arg).join('.');
}

export function optionFlag(option: DefElem | undefined): boolean {
  const text = option ? (optionText(option)?.toLowerCase() ?? 'on') : 'off';
  if (['true', 'on', '1'].includes(text)) return true;
  if (['false', 'off', '0'].includes(text)) return false;
  throw new SqlError(SqlState.syntaxError, `${option?.defname} requires a Boolean value`);
}

/** These tune PostgreSQL's own heap, vacuum and workers, and change no result. */
const TUNING = new Set(
  `fillfactor toast_tuple_target parallel_workers log_autovacuum_min_duration autovacuum_enabled vacuum_index_cleanup
  vacuum_truncate vacuum_max_eager_freeze_failure_rate autovacuum_vacuum_threshold autovacuum_vacuum_max_threshold
  autovacuum_vacuum_scale_factor autovacuum_vacuum_insert_threshold autovacuum_vacuum_insert_scale_factor
  autovacuum_analyze_threshold autovacuum_analyze_scale_factor autovacuum_vacuum_cost_delay autovacuum_vacuum_cost_limit
  autovacuum_freeze_min_age autovacuum_freeze_max_age autovacuum_freeze_table_age autovacuum_multixact_freeze_min_age
  autovacuum_multixact_freeze_max_age autovacuum_multixact_freeze_table_age`.split(/\s+/),
);
/** Only numbers and words, since dumps print them without quotes. */
const TUNING_VALUE = /^(-?[\d.]{1,24}(e[+-]?\d{1,3})?|true|false|on|off|yes|no|auto|[tfyn])$/i;

/** A table's storage parameters as `name=value`, without those of its TOAST table, which it does not have. */
export function tableOptions(nodes: readonly Node[] | undefined): string[] | undefined {
  const options = new Map<string, string>();
  for (const option of bodiesOf(nodes, 'DefElem')) {
    const { defname: name = '', defnamespace } = option;
    if (name === 'oids' && !optionFlag(option)) continue;
    if (!TUNING.has(name)) throw new SqlError(SqlState.invalidParameterValue, `unrecognized parameter "${name}"`);
    const text = optionText(option) ?? 'true';
    if (!TUNING_VALUE.test(text))
      throw new SqlError(SqlState.invalidParameterValue, `invalid value for option "${name}": ${text.slice(0, 64)}`);
    if (!defnamespace) options.set(name, `${name}=${text}`);
  }
  return options.size > 0 ? [...options.values()] : undefined;
}

export function checkTablespace(name: string | undefined): void {
  if (name !== undefined && name !== 'pg_default') throw unsupported('tablespaces');
}

/** Where the parser's name for something is not SQL's. */
// biome-ignore format: a table
const SQL_WORDS: Readonly<Record<string, string | undefined>> = {
  OBJECT_MATVIEW: 'MATERIALIZED VIEW', OBJECT_OPCLASS: 'OPERATOR CLASS', OBJECT_OPFAMILY: 'OPERATOR FAMILY',
  OBJECT_LARGEOBJECT: 'LARGE OBJECT', OBJECT_FDW: 'FOREIGN DATA WRAPPER', OBJECT_FOREIGN_SERVER: 'SERVER',
  OBJECT_STATISTIC_EXT: 'STATISTICS', OBJECT_TSPARSER: 'TEXT SEARCH PARSER', OBJECT_TSTEMPLATE: 'TEXT SEARCH TEMPLATE',
  OBJECT_TSDICTIONARY: 'TEXT SEARCH DICTIONARY', OBJECT_TSCONFIGURATION: 'TEXT SEARCH CONFIGURATION',
  CONSTR_EXCLUSION: 'EXCLUDE', AT_AddInherit: 'INHERIT', AT_DropInherit: 'NO INHERIT', AT_AddOf: 'OF', AT_DropOf: 'NOT OF',
  AT_SetTableSpace: 'SET TABLESPACE', AT_GenericOptions: 'OPTIONS', AT_AlterColumnGenericOptions: 'ALTER COLUMN ... OPTIONS',
  AT_ColumnDefault: 'ALTER COLUMN ... DEFAULT', AT_AlterColumnType: 'ALTER COLUMN ... TYPE', AT_SetUnLogged: 'SET UNLOGGED',
  AT_ChangeOwner: 'OWNER TO', AT_ReplaceRelOptions: 'SET (...)', AT_DetachPartitionFinalize: 'DETACH PARTITION ... FINALIZE',
};

/** The words of an enum constant of the parser: `OBJECT_FOREIGN_TABLE` and `AT_ClusterOn` lose their prefix. */
export function wordsOf(constant: string | undefined): string {
  return (
    SQL_WORDS[constant ?? ''] ??
    (constant ?? '')
      .replace(/Trig(All|User)?$/, 'Trigger$1')
      .replace('RowSecurity', 'RowLevelSecurity')
      .replace(/^[A-Z]+_/, '')
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .replaceAll('_', ' ')
      .toUpperCase()
  );
}
