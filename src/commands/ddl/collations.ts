// CREATE COLLATION, and finding one to alter or drop.

import type { DefElem, DefineStmt, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { resolveCollation } from '../../sql/bind/collation-names.ts';
import { resolveNamespace } from '../../sql/bind/command-names.ts';
import { bodiesOf, bodyOf, dottedName, namesOf, rangeOf } from '../../sql/bind/command-syntax.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import { collationOfType, localeOf, requireCollatable } from '../../sql/schema/collations.ts';
import { type Locale, languageTag, providerNamed, rulesOfLocale } from '../../sql/schema/locales.ts';
import type { Collation, CollationReference } from '../../sql/schema/objects.ts';
import type { Type } from '../../sql/types/type.ts';
import type { SchemaEdit } from './edit.ts';
import { placeOf } from './naming.ts';

const OPTIONS = ['from', 'locale', 'lc_collate', 'lc_ctype', 'provider', 'deterministic', 'rules', 'version'];

/** What a COLLATE clause gives a column or a domain. Undefined if that is its type's own. */
export function writtenCollation(
  names: NameEnvironment,
  nodes: Node[] | undefined,
  type: Type,
): CollationReference | undefined {
  if (!nodes) return undefined;
  const collation = resolveCollation(names, namesOf(nodes));
  requireCollatable(type);
  return collation === (collationOfType(names.schema, type) ?? 'default') ? undefined : collation;
}

function wordsIn({ arg }: DefElem): string[] {
  const number = bodyOf(arg, 'Integer');
  if (number) return [String(number.ival ?? 0)];
  return arg ? dottedName(arg) : ['true'];
}

function invalid(message: string): SqlError {
  return new SqlError(SqlState.invalidObjectDefinition, message);
}

function definedLocale({ names, schema }: SchemaEdit, definition: Node[] | undefined): Locale {
  const options = new Map<string, string[]>();
  for (const option of bodiesOf(definition, 'DefElem')) {
    const { defname: name = '' } = option;
    if (!OPTIONS.includes(name))
      throw new SqlError(SqlState.syntaxError, `collation attribute "${name}" not recognized`);
    if (options.has(name)) throw new SqlError(SqlState.syntaxError, 'conflicting or redundant options');
    options.set(name, wordsIn(option));
  }
  const text = (name: string): string | undefined => options.get(name)?.join('.');
  const [model, name] = [options.get('from'), text('locale')];
  if (model ? options.size > 1 : name !== undefined && (options.has('lc_collate') || options.has('lc_ctype')))
    throw new SqlError(SqlState.syntaxError, 'conflicting or redundant options');
  if (model) {
    const collation = resolveCollation(names, model);
    if (collation === 'default') throw invalid('collation "default" cannot be copied');
    return localeOf(schema, collation);
  }
  const provider = providerNamed(text('provider') ?? 'libc');
  const [collate, ctype] = [text('lc_collate') ?? name, text('lc_ctype') ?? name];
  const required = provider === 'libc' ? { lc_collate: collate, lc_ctype: ctype } : { locale: name };
  for (const [option, value] of Object.entries(required))
    if (value === undefined) throw invalid(`parameter "${option}" must be specified`);
  if (!/^(true|on|1)$/i.test(text('deterministic') ?? 'true')) {
    throw new SqlError(SqlState.featureNotSupported, 'nondeterministic collations are not supported', {
      hint: 'To ignore case, use the type citext, or an index on lower().',
    });
  }
  if (options.has('rules')) throw unsupported('the RULES of a collation');
  if (provider === 'libc') return { provider, collate, ctype };
  return { provider, locale: provider === 'icu' ? languageTag(name ?? '') : name };
}

export function createCollation(edit: SchemaEdit, { defnames, definition, if_not_exists }: DefineStmt): void {
  const { namespace, name } = placeOf(edit, rangeOf(namesOf(defnames)));
  const locale = definedLocale(edit, definition);
  rulesOfLocale(locale);
  if (if_not_exists && edit.schema.collationNamed(namespace, name))
    edit.notice(`collation "${name}" already exists, skipping`, SqlState.duplicateObject);
  else putUnder(edit, { kind: 'collation', oid: edit.newOid(), namespace, name, locale });
}

function putUnder(edit: SchemaEdit, collation: Collation): void {
  if (edit.schema.collationNamed(collation.namespace, collation.name))
    throw new SqlError(SqlState.duplicateObject, `collation "${collation.name}" already exists`);
  edit.put(collation);
}

/** Gives the error for one that does not exist, which IF EXISTS turns into a notice. */
export function findOwnCollation(names: NameEnvironment, node: Node | undefined): Collation | SqlError {
  let found: CollationReference;
  try {
    found = resolveCollation(names, dottedName(node));
  } catch (error) {
    if (error instanceof SqlError) return error;
    throw error;
  }
  if (typeof found === 'number') return names.schema.get('collation', found);
  throw new SqlError(SqlState.insufficientPrivilege, `must be owner of collation ${found}`, {
    detail: 'It is built in.',
  });
}

export function requireOwnCollation(names: NameEnvironment, node: Node | undefined): Collation {
  const found = findOwnCollation(names, node);
  if (found instanceof SqlError) throw found;
  return found;
}

/** For RENAME TO and SET SCHEMA. */
export function moveCollation(edit: SchemaEdit, node: Node | undefined, to: { name?: string; schema?: string }): void {
  const collation = requireOwnCollation(edit.names, node);
  const namespace = to.schema === undefined ? collation.namespace : resolveNamespace(edit.names, to.schema).oid;
  if (to.name !== undefined || namespace !== collation.namespace)
    putUnder(edit, { ...collation, namespace, name: to.name ?? collation.name });
}
