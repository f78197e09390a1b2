// Between the oid of a function or operator and its name, with or without the types of its arguments.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { quoteName, splitName } from '../../sql/schema/identifiers.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import { inputTypesOf, type StoredRoutine } from '../../sql/schema/routines.ts';
import { quoted } from '../../sql/types/value-errors.ts';
import { builtinRoutinesNamed } from './builtin-routines.ts';
import { formatType, type Lookup, localName, namespaceOid, typeOid } from './names.ts';
import { operators } from './pg-operator.ts';
import type { CatalogReader } from './reader.ts';

const LONGEST_SIGNATURE = 10_000;

/** Along the search path, without those that an earlier one with the same arguments hides. */
function routinesNamed(catalog: Lookup, name: string, qualifier?: string): StoredRoutine[] {
  const { schema, searchPath } = catalog.names;
  const path = qualifier ? [qualifier] : searchPath.includes('pg_catalog') ? searchPath : ['pg_catalog', ...searchPath];
  const found = new Map<string, StoredRoutine>();
  for (const namespace of path.flatMap((member) => namespaceOid(catalog, member) ?? [])) {
    for (const routine of [...builtinRoutinesNamed(namespace, name), ...schema.routinesNamed(namespace, name)]) {
      const signature = inputTypesOf(routine).join();
      if (!found.has(signature)) found.set(signature, routine);
      spend(5);
    }
  }
  return [...found.values()];
}

/** `f(a, b)` as its name and the oids of its types, where NONE is 0. */
function splitSignature(catalog: Lookup, text: string): { name: string; types: Oid[] } {
  const malformed = (problem: string): SqlError => new SqlError(SqlState.invalidTextRepresentation, problem);
  const [head] = /^(?:"[^"]*"|[^("])*/.exec(text.slice(0, LONGEST_SIGNATURE)) as RegExpExecArray;
  if (text[head.length] !== '(') throw malformed('expected a left parenthesis');
  const list = text.slice(head.length + 1, LONGEST_SIGNATURE).trimEnd();
  if (!list.endsWith(')')) throw malformed('expected a right parenthesis');
  const items =
    list
      .slice(0, -1)
      .trim()
      .match(/(?:"[^"]*"|\([^()]*\)|[^,"(])+/g) ?? [];
  if (items.length > 100) throw new SqlError(SqlState.tooManyArguments, 'too many arguments');
  return { name: head, types: items.map((item) => (/^\s*none\s*$/i.test(item) ? 0 : typeOid(catalog, item))) };
}

function only<Found extends { oid: Oid }>(found: readonly Found[], kind: 'function' | 'operator', text: string): Oid {
  if (found.length === 1) return found[0].oid;
  const written = kind === 'function' ? quoted(text) : text.slice(0, 200);
  if (found.length > 1) throw new SqlError(SqlState.ambiguousFunction, `more than one ${kind} named ${written}`);
  const message = kind === 'function' ? `function ${written} does not exist` : `operator does not exist: ${written}`;
  throw new SqlError(SqlState.undefinedFunction, message);
}

export function routineOidOf(catalog: Lookup, text: string, withTypes: boolean): Oid {
  const signature = withTypes ? splitSignature(catalog, text) : undefined;
  const [name, qualifier] = localName(catalog, splitName(signature?.name ?? text)).toReversed();
  const fits = (routine: StoredRoutine): boolean => !signature || `${inputTypesOf(routine)}` === `${signature.types}`;
  return only(routinesNamed(catalog, name, qualifier).filter(fits), 'function', text);
}

export function isRoutineVisible(catalog: Lookup, routine: StoredRoutine): boolean {
  return routinesNamed(catalog, routine.name).includes(routine);
}

function typeList(catalog: CatalogReader, types: readonly Oid[]): string {
  return `(${types.map((type) => (type === 0 ? 'NONE' : formatType(catalog, type, null))).join(',')})`;
}

export function routineNameOf(catalog: CatalogReader, routine: StoredRoutine, withTypes: boolean): string {
  const visible = routinesNamed(catalog, routine.name);
  const isBare = visible.includes(routine) && (withTypes || visible.length === 1);
  const qualifier = isBare ? '' : `${quoteName(catalog.namespace(routine.namespace).name)}.`;
  return qualifier + quoteName(routine.name) + (withTypes ? typeList(catalog, inputTypesOf(routine)) : '');
}

function operatorsOf(symbol: string): { oid: Oid; left: Oid; right: Oid }[] {
  spend(operators().size >> 2);
  return [...operators().values()].filter((operator) => operator.symbol === symbol);
}

export function operatorOidOf(catalog: Lookup, text: string, withTypes: boolean): Oid {
  const signature = withTypes ? splitSignature(catalog, text) : undefined;
  if (signature && signature.types.length !== 2) {
    const [code, problem] =
      signature.types.length < 2
        ? [SqlState.undefinedParameter, 'missing argument']
        : [SqlState.tooManyArguments, 'too many arguments'];
    throw new SqlError(code, problem, { hint: 'Give two types, with NONE for the missing one of a prefix operator.' });
  }
  const [symbol, qualifier = 'pg_catalog'] = splitName(signature?.name ?? text).toReversed();
  const found = qualifier === 'pg_catalog' ? operatorsOf(symbol) : [];
  return only(
    found.filter(({ left, right }) => !signature || `${[left, right]}` === `${signature.types}`),
    'operator',
    text,
  );
}

export function operatorNameOf(catalog: CatalogReader, oid: Oid, withTypes: boolean): string | undefined {
  const operator = operators().get(oid);
  if (!operator) return undefined;
  const { symbol, left, right } = operator;
  if (withTypes) return symbol + typeList(catalog, [left, right]);
  return operatorsOf(symbol).length > 1 ? `pg_catalog.${symbol}` : symbol;
}
