// Text-search configurations and dictionaries: a tenant's, which are objects, and the built-in ones in the same shape.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { Named, Oid } from './objects.ts';

/** In the order of their numbers, from 1, with what `ts_token_type` says of each. */
// biome-ignore format: a table
export const TOKEN_TYPES = {
  asciiword: 'Word, all ASCII', word: 'Word, all letters', numword: 'Word, letters and digits', email: 'Email address',
  url: 'URL', host: 'Host', sfloat: 'Scientific notation', version: 'Version number',
  hword_numpart: 'Hyphenated word part, letters and digits', hword_part: 'Hyphenated word part, all letters',
  hword_asciipart: 'Hyphenated word part, all ASCII', blank: 'Space symbols', tag: 'XML tag', protocol: 'Protocol head',
  numhword: 'Hyphenated word, letters and digits', asciihword: 'Hyphenated word, all ASCII',
  hword: 'Hyphenated word, all letters', url_path: 'URL path', file: 'File or path name', float: 'Decimal notation',
  int: 'Signed integer', uint: 'Unsigned integer', entity: 'XML entity',
};

export type TokenType = keyof typeof TOKEN_TYPES;
export const TOKEN_NAMES = Object.keys(TOKEN_TYPES) as TokenType[];

export interface SearchConfiguration extends Named {
  readonly kind: 'text search configuration';
  /** The dictionaries that each type of token is tried in. */
  readonly mappings: Readonly<Partial<Record<TokenType, readonly Oid[]>>>;
}

export interface SearchDictionary extends Named {
  readonly kind: 'text search dictionary';
  readonly template: 'simple' | 'snowball' | 'unaccent';
  readonly options: Readonly<Record<string, string>>;
  /** The extension that made it, or for another the one that has its template. */
  readonly extension?: Oid;
  readonly needs?: Oid;
}

export type SearchObject = SearchConfiguration | SearchDictionary;

export const PARSER_OID = 3722;
export const TEMPLATE_OIDS = { simple: 3727, snowball: 13_269, unaccent: 15_030 };

const CATALOG = 11;
const SIMPLE_DICTIONARY = 3765;
const ENGLISH_DICTIONARY = 13_282;

/** The oid of each one's dictionary. Its configuration has the next. They are stored, and are PostgreSQL's. */
// biome-ignore format: a table
export const LANGUAGES: Readonly<Record<string, Oid>> = {
  arabic: 13_270, armenian: 13_272, basque: 13_274, catalan: 13_276, danish: 13_278, dutch: 13_280,
  english: ENGLISH_DICTIONARY, finnish: 13_286, french: 13_288, german: 13_290, hungarian: 13_296, irish: 13_300,
  italian: 13_302, norwegian: 13_308, portuguese: 13_310, romanian: 13_312, russian: 13_314, spanish: 13_318,
  swedish: 13_320, tamil: 13_322, turkish: 13_324,
};

export const LACKING_LANGUAGES = 'estonian greek hindi indonesian lithuanian nepali serbian yiddish'.split(' ');

export const STOP_LISTS =
  'danish dutch english finnish french german hungarian italian norwegian portuguese russian spanish swedish turkish'.split(
    ' ',
  );

function configuration(oid: Oid, name: string, forAscii: Oid, forOthers: Oid): SearchConfiguration {
  const dictionaryOf = (type: TokenType): Oid => {
    if (type.includes('ascii')) return forAscii;
    return ['word', 'hword', 'hword_part'].includes(type) ? forOthers : SIMPLE_DICTIONARY;
  };
  const indexed = TOKEN_NAMES.filter((type) => !['blank', 'tag', 'protocol', 'entity'].includes(type));
  const mappings = Object.fromEntries(indexed.map((type) => [type, [dictionaryOf(type)]]));
  return { kind: 'text search configuration', oid, name, namespace: CATALOG, mappings };
}

export const BUILTIN_SEARCH_OBJECTS: readonly SearchObject[] = [
  {
    kind: 'text search dictionary',
    oid: SIMPLE_DICTIONARY,
    name: 'simple',
    namespace: CATALOG,
    template: 'simple',
    options: {},
  },
  configuration(3748, 'simple', SIMPLE_DICTIONARY, SIMPLE_DICTIONARY),
  ...Object.entries(LANGUAGES).flatMap(([language, oid]): SearchObject[] => [
    {
      ...{ kind: 'text search dictionary', oid, name: `${language}_stem`, namespace: CATALOG, template: 'snowball' },
      options: STOP_LISTS.includes(language) ? { language, stopwords: language } : { language },
    },
    configuration(oid + 1, language, language === 'russian' ? ENGLISH_DICTIONARY : oid, oid),
  ]),
];

const byOid = new Map(BUILTIN_SEARCH_OBJECTS.map((object) => [object.oid, object]));

export function builtinSearchObject(oid: Oid): SearchObject | undefined {
  return byOid.get(oid);
}

export function isSearchObject(object: { readonly kind: string } | undefined): object is SearchObject {
  return object?.kind === 'text search configuration' || object?.kind === 'text search dictionary';
}

export function missingSearchObject(kind: string, name: string): SqlError {
  return new SqlError(SqlState.undefinedObject, `${kind} "${name}" does not exist`);
}
