// The collations of a database's columns and types, and the rules that they stand for.

import { SqlError, SqlState } from '../../base/errors.ts';
import { spend } from '../../base/task.ts';
import { Types } from '../types/registry/builtin.ts';
import { baseOf, type Sorting, type Type } from '../types/type.ts';
import { BUILTIN_COLLATIONS, type Locale, rulesOfLocale, type TextRules } from './locales.ts';
import type { CollationReference, KeySource, Table } from './objects.ts';
import type { Schema } from './schema.ts';

export function isCollatable(type: Type): boolean {
  const { element, category } = baseOf(type);
  return element ? isCollatable(element) : category === 'S';
}

export function requireCollatable(type: Type): void {
  if (type === Types.unknown || isCollatable(type)) return;
  throw new SqlError(SqlState.datatypeMismatch, `collations are not supported by type ${type.sqlName}`);
}

/** What a value of the type has unless it is given another. Undefined for the database's. */
export function collationOfType(schema: Schema, type: Type): CollationReference | undefined {
  if (type.element) return collationOfType(schema, type.element);
  if (!type.domain) return type === Types.name ? 'C' : undefined;
  const declaration = schema.declarationOf(type.oid);
  return (declaration && 'base' in declaration && declaration.collation) || collationOfType(schema, type.domain.parent);
}

/** What a key has unless it names another. */
export function impliedCollation(schema: Schema, table: Table, source: KeySource): CollationReference | undefined {
  if (!('column' in source)) return source.derivedCollation;
  const { collation, type } = table.columns[source.column];
  return collation ?? collationOfType(schema, schema.type(type));
}

export function localeOf(schema: Schema, collation: CollationReference = 'default'): Locale {
  if (typeof collation === 'number') return schema.get('collation', collation).locale;
  return BUILTIN_COLLATIONS.get(collation) ?? schema.locale;
}

export function rulesOf(schema: Schema, collation: CollationReference | undefined): TextRules {
  return rulesOfLocale(localeOf(schema, collation));
}

export function nameOfCollation(schema: Schema, collation: CollationReference): string {
  return typeof collation === 'number' ? schema.get('collation', collation).name : collation;
}

/** Undefined where values of the type keep their plain order. The fields of a record have collations of their own. */
export function sortingOfType(schema: Schema, type: Type, collation?: CollationReference): Sorting | undefined {
  if (isCollatable(type)) return rulesOf(schema, collation ?? collationOfType(schema, type)).order;
  const { element, fields } = baseOf(type);
  if (element) return sortingOfType(schema, element);
  if (!fields) return undefined;
  // A type that has another twice, level upon level, would otherwise double the work at each.
  const known = recordSortings.get(fields);
  if (known?.revision === schema.revision) return known.sorting;
  spend(fields.length);
  const sorting = fieldSortings(fields.map((field) => sortingOfType(schema, field.type, field.collation)));
  recordSortings.set(fields, { revision: schema.revision, sorting });
  return sorting;
}

const recordSortings = new WeakMap<object, { revision: object; sorting: Sorting | undefined }>();

export function fieldSortings(sortings: readonly (Sorting | undefined)[]): Sorting | undefined {
  return sortings.some(Boolean) ? sortings.map((sorting) => sorting ?? null) : undefined;
}
