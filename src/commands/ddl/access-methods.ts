// What each access method allows of an index, and the options that it and its operator classes take.

import type { IndexElem, Node } from '@pgsql/types';
import { SqlError, SqlState } from '../../base/errors.ts';
import { bodiesOf, namesOf, optionText } from '../../sql/bind/command-syntax.ts';
import { findOperatorClass } from '../../sql/bind/extension-names.ts';
import { BUILTIN_CLASSES } from '../../sql/functions/indexing/builtin-classes.ts';
import {
  accepts,
  classesIn,
  classOf,
  defaultAmong,
  type FoundClass,
} from '../../sql/functions/lookup/operator-classes.ts';
import type { AccessMethod } from '../../sql/functions/operator-class.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import type { KeySource, Table } from '../../sql/schema/objects.ts';
import { typeOfSource } from '../../sql/schema/partitions.ts';
import type { Schema } from '../../sql/schema/schema.ts';
import { baseOf, type Type } from '../../sql/types/type.ts';

type Ability =
  | 'unique indexes'
  | 'included columns'
  | 'multicolumn indexes'
  | 'exclusion constraints'
  | 'ASC/DESC options'
  | 'NULLS FIRST/LAST options';

/** The least and greatest number, or the words that it may be. */
type Option = readonly [number, number] | RegExp;

const FLAG = /^(t(r(ue?)?)?|f(a(l(se?)?)?)?|y(es?)?|no?|on|off?|1|0)$/i;
const fillfactor = [10, 100] as const;

const METHODS: Readonly<
  Record<AccessMethod, { allows?: readonly Ability[]; options: Readonly<Record<string, Option>> }>
> = {
  btree: { options: { fillfactor, deduplicate_items: FLAG, vacuum_cleanup_index_scale_factor: [0, 1e10] } },
  hash: { allows: ['exclusion constraints'], options: { fillfactor } },
  gin: { allows: ['multicolumn indexes'], options: { fastupdate: FLAG, gin_pending_list_limit: [64, 2 ** 31 - 1] } },
  gist: {
    allows: ['included columns', 'multicolumn indexes', 'exclusion constraints'],
    options: { fillfactor, buffering: /^(on|off|auto)$/i },
  },
  spgist: { allows: ['included columns', 'exclusion constraints'], options: { fillfactor } },
  brin: { allows: ['multicolumn indexes'], options: { pages_per_range: [1, 131_072], autosummarize: FLAG } },
};

export function accessMethodNamed(name = 'btree'): AccessMethod {
  if (Object.hasOwn(METHODS, name)) return name as AccessMethod;
  if (name === 'rtree') return 'gist';
  throw new SqlError(SqlState.undefinedObject, `access method "${name}" does not exist`);
}

export function requireAbility(method: AccessMethod, ability: Ability): void {
  if (METHODS[method].allows?.includes(ability) ?? true) return;
  throw new SqlError(SqlState.featureNotSupported, `access method "${method}" does not support ${ability}`);
}

function invalid(message: string, detail?: string): SqlError {
  return new SqlError(SqlState.invalidParameterValue, message, { detail });
}

/** Each as `name=value`. */
function readOptions(
  nodes: readonly Node[] | undefined,
  known: Readonly<Record<string, Option>>,
): string[] | undefined {
  const names = new Set<string>();
  const options = bodiesOf(nodes, 'DefElem').map((option) => {
    const { defname: name = '', defnamespace } = option;
    if (defnamespace) throw invalid(`unrecognized parameter namespace "${defnamespace}"`);
    if (!Object.hasOwn(known, name)) throw invalid(`unrecognized parameter "${name}"`);
    if (names.has(name)) throw invalid(`parameter "${name}" specified more than once`);
    names.add(name);
    const [text, allowed] = [optionText(option) ?? 'true', known[name]];
    if (
      allowed instanceof RegExp
        ? !allowed.test(text)
        : text.trim() === '' || text.length > 64 || Number.isNaN(Number(text))
    )
      throw invalid(`invalid value for option "${name}": ${text.slice(0, 64)}`);
    if (!(allowed instanceof RegExp) && (Number(text) < allowed[0] || Number(text) > allowed[1])) {
      const detail = `Valid values are between "${allowed[0]}" and "${allowed[1]}".`;
      throw invalid(`value ${text} out of bounds for option "${name}"`, detail);
    }
    return `${name}=${text}`;
  });
  return options.length > 0 ? options : undefined;
}

/** They tune PostgreSQL's own structures, and are kept only to be shown and dumped. */
export function storageOptions(method: AccessMethod, nodes: readonly Node[] | undefined): string[] | undefined {
  return readOptions(nodes, METHODS[method].options);
}

function noDefaultClass(method: AccessMethod, { sqlName }: Type): SqlError {
  return new SqlError(
    SqlState.undefinedObject,
    `data type ${sqlName} has no default operator class for access method "${method}"`,
    { hint: 'You must specify an operator class for the index or define a default operator class for the data type.' },
  );
}

function namedClass(parts: readonly string[], method: AccessMethod, names: NameEnvironment): FoundClass {
  const mayBeBuiltin = (parts.at(-2) ?? 'pg_catalog') === 'pg_catalog';
  const builtin = BUILTIN_CLASSES.find((each) => mayBeBuiltin && each.method === method && each.name === parts.at(-1));
  const found = builtin ?? findOperatorClass(parts, method, names);
  if (found) return found;
  const message = `operator class "${parts.join('.')}" does not exist for access method "${method}"`;
  throw new SqlError(SqlState.undefinedObject, message);
}

/** A default class is kept without its name, so that it follows a change of the column's type. */
export function chooseClass(
  names: NameEnvironment,
  method: AccessMethod,
  type: Type,
  { opclass, opclassopts }: Pick<IndexElem, 'opclass' | 'opclassopts'>,
): Pick<KeySource, 'operatorClass' | 'extension' | 'classOptions'> {
  const usual = defaultAmong(classesIn(names.schema), method, type);
  const found = opclass ? namedClass(namesOf(opclass), method, names) : usual;
  if (!found && method !== 'btree') throw noDefaultClass(method, type);
  if (opclassopts && !found?.options) throw invalid(`operator class ${found?.name} has no options`);
  const isUsual = !opclassopts && found?.name === usual?.name && found?.extension === usual?.extension;
  return {
    extension: found?.extension,
    operatorClass: isUsual ? undefined : found?.name,
    classOptions: readOptions(opclassopts, found?.options ?? {}),
  };
}

export function checkClasses(
  schema: Schema,
  table: Table,
  sources: readonly KeySource[],
  method: AccessMethod = 'btree',
): void {
  for (const source of sources) {
    const type = typeOfSource(schema, table, source);
    const found = classOf(schema, method, source, type);
    if (found && !accepts(found, type)) {
      const message = `operator class "${found.name}" does not accept data type ${type.sqlName}`;
      throw new SqlError(SqlState.datatypeMismatch, message);
    }
    if (method === 'btree' ? !baseOf(type).order : !found) throw noDefaultClass(method, type);
  }
}
