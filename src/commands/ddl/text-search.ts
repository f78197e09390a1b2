// CREATE and ALTER of text-search configurations and dictionaries.

import type { AlterTSConfigurationStmt, AlterTSDictionaryStmt, DefineStmt, Node } from '@pgsql/types';
import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { isTemporary } from '../../base/temporary.ts';
import { resolveNamespace } from '../../sql/bind/command-names.ts';
import {
  bodiesOf,
  dottedName,
  namesOf,
  optionFlag,
  optionsOf,
  optionText,
  rangeOf,
  wordsOf,
} from '../../sql/bind/command-syntax.ts';
import { findSearchObject, requireSearchObject } from '../../sql/bind/search-names.ts';
import type { NameEnvironment } from '../../sql/plan/statement.ts';
import type { Oid } from '../../sql/schema/objects.ts';
import { CATALOG_NAMESPACE } from '../../sql/schema/objects.ts';
import { Privilege, requirePrivilege } from '../../sql/schema/privileges.ts';
import { OWNER_ROLE } from '../../sql/schema/roles.ts';
import {
  builtinSearchObject,
  LANGUAGES,
  missingSearchObject,
  type SearchConfiguration,
  type SearchDictionary,
  type SearchObject,
  STOP_LISTS,
  TOKEN_NAMES,
  type TokenType,
} from '../../sql/schema/text-search.ts';
import { invalidParameter } from '../../sql/types/value-errors.ts';
import type { SchemaEdit } from './edit.ts';
import { placeOf } from './naming.ts';

const CONFIGURATION = 'text search configuration';
const DICTIONARY = 'text search dictionary';

/** So that the work on one token is bounded. */
const MOST_DICTIONARIES = 32;

export function searchKindOf(type: string | undefined): SearchObject['kind'] | undefined {
  return [CONFIGURATION as SearchObject['kind'], DICTIONARY as SearchObject['kind']].find(
    (kind) => kind === type || kind === wordsOf(type).toLowerCase(),
  );
}

/** Gives the error for one that does not exist. */
export function findOwnSearchObject(
  names: NameEnvironment,
  kind: SearchObject['kind'],
  parts: readonly string[],
): SearchObject | SqlError {
  const found = findSearchObject(names, kind, parts);
  if (found instanceof SqlError || !builtinSearchObject(found.oid)) return found;
  throw new SqlError(SqlState.insufficientPrivilege, `must be owner of ${kind} ${found.name}`, {
    detail: 'It is built in.',
  });
}

export function requireOwnSearchObject(
  names: NameEnvironment,
  kind: SearchObject['kind'],
  parts: readonly string[],
): SearchObject {
  const found = findOwnSearchObject(names, kind, parts);
  if (found instanceof SqlError) throw found;
  return found;
}

/** For one that is new, or has a new name or schema. */
export function placeSearchObject(edit: SchemaEdit, object: SearchObject): void {
  const { kind, namespace, name } = object;
  if (isTemporary(namespace)) throw unsupported(`a ${kind} in a temporary schema`);
  const home = edit.schema.get('namespace', namespace);
  if (home !== CATALOG_NAMESPACE) requirePrivilege(edit.names, home, Privilege.CREATE);
  if (edit.schema.searchObject(kind, namespace, name)) {
    const code = edit.schema.find(object.oid) ? SqlState.duplicateObject : SqlState.uniqueViolation;
    throw new SqlError(code, `${kind} "${name}" already exists in schema "${home.name}"`);
  }
  edit.put(object);
}

export function moveSearchObject(
  edit: SchemaEdit,
  kind: SearchObject['kind'],
  node: Node | undefined,
  to: { name?: string; schema?: string },
): void {
  const object = requireOwnSearchObject(edit.names, kind, dottedName(node));
  if ('extension' in object && object.extension)
    throw unsupported("renaming or moving an extension's dictionary by itself");
  const namespace = to.schema === undefined ? object.namespace : resolveNamespace(edit.names, to.schema).oid;
  if (to.name !== undefined || namespace !== object.namespace)
    placeSearchObject(edit, { ...object, namespace, name: to.name ?? object.name });
}

function mappingsOf({ names }: SchemaEdit, definition: readonly Node[] | undefined): SearchConfiguration['mappings'] {
  const options = optionsOf(definition);
  const other = [...options.keys()].find((name) => name !== 'parser' && name !== 'copy');
  if (other) throw new SqlError(SqlState.syntaxError, `${CONFIGURATION} parameter "${other}" not recognized`);
  const [parser, copy] = [options.get('parser'), options.get('copy')];
  if (parser && copy) throw new SqlError(SqlState.syntaxError, 'cannot specify both PARSER and COPY options');
  if (copy) return requireSearchObject(names, CONFIGURATION, nameIn(copy.arg)).mappings;
  if (!parser) throw new SqlError(SqlState.invalidObjectDefinition, 'text search parser is required');
  const written = nameIn(parser.arg).join('.');
  if (!['default', 'pg_catalog.default'].includes(written)) throw missingSearchObject('text search parser', written);
  return {};
}

function nameIn(node: Node | undefined): string[] {
  if (node && ('TypeName' in node || 'String' in node || 'List' in node)) return dottedName(node);
  throw new SqlError(SqlState.syntaxError, 'the option requires a name');
}

function templateOf({ schema }: SchemaEdit, node: Node | undefined): SearchDictionary['template'] {
  if (!node) throw new SqlError(SqlState.invalidObjectDefinition, 'text search template is required');
  const name = nameIn(node).at(-1) as string;
  if (name === 'simple' || name === 'snowball' || (name === 'unaccent' && schema.extension(name))) return name;
  if (['ispell', 'synonym', 'thesaurus'].includes(name))
    throw unsupported(`the text search template ${name}, which reads files of the server`);
  throw missingSearchObject('text search template', nameIn(node).join('.'));
}

const OPTIONS = { simple: ['stopwords', 'accept'], snowball: ['language', 'stopwords'], unaccent: ['rules'] };

/** An option that is given no value is taken away. */
function withOptions(dictionary: SearchDictionary, given: readonly Node[] | undefined): SearchDictionary {
  const { template } = dictionary;
  const options = { ...dictionary.options };
  for (const option of bodiesOf(given, 'DefElem')) {
    const [name, value] = [option.defname as string, optionText(option)];
    if (name === 'template') continue;
    if (!OPTIONS[template].includes(name))
      throw invalidParameter(`unrecognized ${template} dictionary parameter: "${name}"`);
    delete options[name];
    if (value !== undefined) options[name] = name === 'accept' ? String(optionFlag(option)) : value;
  }
  const { language, stopwords, rules } = options;
  if (template === 'snowball' && language === undefined) throw invalidParameter('missing Language parameter');
  if (template === 'unaccent' && rules === undefined) throw invalidParameter('missing Rules parameter');
  if (language !== undefined && !Object.hasOwn(LANGUAGES, language.toLowerCase()))
    throw unsupported(`stemming the language "${language}"`);
  if (stopwords !== undefined && !STOP_LISTS.includes(stopwords))
    throw unsupported(`the list of stop words "${stopwords}"`);
  if (rules !== undefined && rules !== 'unaccent') throw unsupported(`the unaccent rules "${rules}"`);
  return { ...dictionary, options };
}

export function createSearchObject(edit: SchemaEdit, { kind, defnames, definition }: DefineStmt): void {
  const { namespace, name } = placeOf(edit, rangeOf(namesOf(defnames)));
  const creator = edit.ownership.creator();
  const common = { oid: edit.newOid(), namespace, name, owner: creator === OWNER_ROLE ? undefined : creator };
  if (searchKindOf(kind) === CONFIGURATION) {
    placeSearchObject(edit, { kind: CONFIGURATION, ...common, mappings: mappingsOf(edit, definition) });
    return;
  }
  const template = templateOf(edit, optionsOf(definition).get('template')?.arg);
  const needs = template === 'unaccent' ? edit.schema.extension(template)?.oid : undefined;
  placeSearchObject(edit, withOptions({ kind: DICTIONARY, ...common, template, options: {}, needs }, definition));
}

export function alterDictionary(edit: SchemaEdit, { dictname, options }: AlterTSDictionaryStmt): void {
  edit.put(withOptions(requireOwnSearchObject(edit.names, DICTIONARY, namesOf(dictname)) as SearchDictionary, options));
}

function tokenTypeNamed(name: string): TokenType {
  const type = TOKEN_NAMES.find((each) => each === name);
  if (type) return type;
  throw invalidParameter(`token type "${name}" does not exist`);
}

export function alterConfiguration(edit: SchemaEdit, statement: AlterTSConfigurationStmt): void {
  const { cfgname, tokentype, dicts = [], override, replace, missing_ok } = statement;
  const configuration = requireOwnSearchObject(edit.names, CONFIGURATION, namesOf(cfgname)) as SearchConfiguration;
  edit.ownership.require(configuration);
  if (dicts.length > MOST_DICTIONARIES) throw unsupported(`a mapping to more than ${MOST_DICTIONARIES} dictionaries`);
  const types = new Set(tokentype ? namesOf(tokentype).map(tokenTypeNamed) : TOKEN_NAMES);
  const listed = dicts.map((name): Oid => requireSearchObject(edit.names, DICTIONARY, dottedName(name)).oid);
  const mappings = { ...configuration.mappings };
  for (const type of types) {
    const old = mappings[type];
    if (replace) {
      if (old) mappings[type] = old.map((oid) => (oid === listed[0] ? listed[1] : oid));
    } else if (listed.length > 0) {
      if (old && !override)
        throw new SqlError(SqlState.uniqueViolation, `mapping for token type "${type}" already exists`);
      mappings[type] = listed;
    } else if (old) delete mappings[type];
    else if (missing_ok) edit.notice(`mapping for token type "${type}" does not exist, skipping`);
    else throw new SqlError(SqlState.undefinedObject, `mapping for token type "${type}" does not exist`);
  }
  edit.put({ ...configuration, mappings });
}
