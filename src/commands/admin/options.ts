// Reads the options of CREATE DATABASE, ALTER DATABASE and ALTER SYSTEM from the parser's tree.

import type { A_Const, Node, VariableSetStmt } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { type OptionChanges, type OptionScope, optionNamed, optionNames, parseOption } from '../../governor/options.ts';
import type { TierStatement } from '../../sql/parse/tiers.ts';
import { parseRestrictions } from '../../sql/strict/restrictions.ts';

/** By lower-case name. Null stands for DEFAULT. */
export type WrittenOptions = Map<string, string | null>;

const NODE_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const ACCESS = /^(read_write|read_only|suspended)$/;

/** PostgreSQL's own options, with the values that describe what every Stint database is like anyway. */
const FIXED_OPTIONS = new Map([
  ['encoding', /^(utf-?8|unicode|6)$/i],
  ['strategy', /^(wal_log|file_copy)$/i],
  ['tablespace', /^pg_default$/],
  ['allow_connections', /^(true|on|1)$/i],
  ['is_template', /^(false|off|0)$/i],
]);
const LACKING_OPTIONS = new Set(['icu_rules', 'collation_version', 'oid', 'location']);

export function writtenOptions(nodes: readonly Node[] = []): WrittenOptions {
  const written: WrittenOptions = new Map();
  for (const node of nodes) {
    const { defname = '', arg, location } = 'DefElem' in node ? node.DefElem : {};
    const name = defname.toLowerCase();
    if (written.has(name)) throw new SqlError(SqlState.syntaxError, 'conflicting or redundant options', { location });
    written.set(name, arg ? textOf(arg) : null);
  }
  return written;
}

/** For the options that follow WITH. */
export function changesOf(written: WrittenOptions): OptionChanges {
  const changes: OptionChanges = {};
  for (const [name, text] of written) {
    const fixed = FIXED_OPTIONS.get(name);
    if (fixed || LACKING_OPTIONS.has(name)) {
      if (text !== null && !fixed?.test(text)) throw unsupported(`databases with ${name} = ${text}`);
    } else if (name === 'connection_limit') {
      changes.max_connections = connectionLimit(text);
    } else {
      Object.assign(changes, change(name, text, 'database'));
    }
  }
  return changes;
}

/** For SET and RESET. */
export function changesOfSet({ kind, name = '', args = [] }: VariableSetStmt, scope: OptionScope): OptionChanges {
  if (kind === 'VAR_RESET_ALL') return Object.fromEntries(optionNames(scope).map((option) => [option, null]));
  if (kind === 'VAR_RESET' || kind === 'VAR_SET_DEFAULT') return change(name, null, scope);
  if (kind !== 'VAR_SET_VALUE') throw unsupported(`this form of SET for a ${scope}`);
  const option = optionNamed(name, scope);
  if (args.length !== 1) throw new SqlError(SqlState.invalidParameterValue, `SET ${name} takes only one argument`);
  return change(option, textOf(args[0]), scope);
}

export function changesOfTier({ options, resetsAll }: TierStatement): OptionChanges {
  if (resetsAll) return changesOfSet({ kind: 'VAR_RESET_ALL' }, 'database');
  const changes: OptionChanges = Object.assign({}, ...options.map(([name, text]) => change(name, text, 'database')));
  if (Object.keys(changes).length < options.length)
    throw new SqlError(SqlState.syntaxError, 'conflicting or redundant options');
  if ('tier' in changes) throw new SqlError(SqlState.invalidParameterValue, 'a tier cannot have a tier');
  return changes;
}

function change(written: string, text: string | null, scope: OptionScope): OptionChanges {
  const name = optionNamed(written, scope);
  if (text === null) return { [name]: null };
  if (name === 'strict_mode') return { [name]: strictModeOf(text) };
  if (name === 'tier') return { [name]: text };
  if (name === 'access') return { [name]: wordOf(name, text, ACCESS, 'It is read_write, read_only or suspended.') };
  if (name === 'replication') return { [name]: wordOf(name, text, /^a?sync$/, 'It is sync or async.') };
  if (name === 'primary_node') return { [name]: wordOf(name, text, NODE_ID, 'Give a node_id from sys.nodes.') };
  return { [name]: parseOption(name, text) };
}

function wordOf(name: string, text: string, form: RegExp, hint: string): string {
  const word = text.trim().toLowerCase();
  if (form.test(word)) return word;
  throw new SqlError(SqlState.invalidParameterValue, `invalid value for option "${name}": "${text}"`, { hint });
}

/** The stored form of a list of restrictions. */
export function strictModeOf(text: string): string {
  return parseRestrictions(text).join(';') || 'NONE';
}

/** PostgreSQL writes no limit as -1, and means "nobody" by 0. */
function connectionLimit(text: string | null): number | null {
  if (text === '0') throw unsupported('CONNECTION LIMIT 0');
  return text === null ? null : parseOption('max_connections', text === '-1' ? '0' : text);
}

function textOf(node: Node): string {
  if ('A_Const' in node) return constantText(node.A_Const);
  if ('Integer' in node) return constantText({ ival: node.Integer });
  if ('Float' in node) return constantText({ fval: node.Float });
  if ('String' in node) return constantText({ sval: node.String });
  throw new SqlError(SqlState.syntaxError, 'the value of an option must be a number, a word or a string');
}

function constantText({ ival, fval, sval }: A_Const): string {
  return ival ? String(ival.ival ?? 0) : (fval?.fval ?? sval?.sval ?? '');
}
