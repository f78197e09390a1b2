// What a locale's name means, and the collations that every database has.

import { SqlError, SqlState, unsupported } from '../../base/errors.ts';
import type { LocaleOptions, Provider } from '../../base/locale-options.ts';
import { keywordsOf } from '../types/collated.ts';
import type { Casing } from '../types/type.ts';

/** What decides ICU's order and case. Keys that were computed under another are computed again. */
export const ICU_VERSION = `${process.versions.icu}/${process.versions.cldr}`;

/** As CREATE COLLATION and CREATE DATABASE give it. */
export interface Locale {
  readonly provider: Provider;
  /** For the providers other than libc. */
  readonly locale?: string;
  readonly collate?: string;
  readonly ctype?: string;
}

/** With neither, it is the C collation. */
export interface TextRules {
  /** A language tag. Absent for the order of code points. */
  readonly order?: string;
  /** Absent where only ASCII letters have a case. */
  readonly casing?: Casing;
}

export const C_LOCALE: Locale = { provider: 'libc', collate: 'C', ctype: 'C' };

const LONGEST_NAME = 100;
const SIMPLE: Casing = { isFull: false };
const LONG_KEYWORDS: Readonly<Record<string, string | undefined>> = {
  collation: 'co',
  colnumeric: 'kn',
  colcasefirst: 'kf',
  colstrength: 'ks',
  colalternate: 'ka',
  colcaselevel: 'kc',
  colnormalization: 'kk',
  colbackwards: 'kb',
  colreorder: 'kr',
};
const LONG_VALUES: Readonly<Record<string, string | undefined>> = {
  yes: 'true',
  no: 'false',
  primary: 'level1',
  secondary: 'level2',
  tertiary: 'level3',
  phonebook: 'phonebk',
  traditional: 'trad',
  dictionary: 'dict',
  'non-ignorable': 'noignore',
};
/** The keywords that Intl can be told, with their values. */
const KEYWORDS: Readonly<Record<string, RegExp | undefined>> = {
  co: /^(?!search)/,
  kn: /^(true|false)$/,
  kf: /^(upper|lower|false)$/,
  ks: /^level[123]$/,
  ka: /^(shifted|noignore)$/,
  kc: /^(true|false)$/,
  kk: /^(true|false)$/,
  va: /^$/,
};

function invalidLocale(name: string): SqlError {
  return new SqlError(SqlState.invalidParameterValue, `invalid locale name: "${name}"`);
}

/** From a language tag, or from ICU's older form, as in `de_DE@collation=phonebook`. */
export function languageTag(name: string): string {
  if (name.length > LONGEST_NAME) throw invalidLocale(name.slice(0, LONGEST_NAME));
  const [base, options] = name.toLowerCase().split('@');
  const keywords = (options?.split(';') ?? []).map((option) => {
    const [key, value] = option.split('=');
    return `${LONG_KEYWORDS[key] ?? key}-${LONG_VALUES[value] ?? value}`;
  });
  const language = base
    .replace(/\..*/, '')
    .replaceAll('_', '-')
    .replace(/^(root)?$/, 'und');
  try {
    return Intl.getCanonicalLocales([language, ...(options ? ['u', ...keywords] : [])].join('-'))[0];
  } catch {
    throw invalidLocale(name);
  }
}

function icuRules(name: string): TextRules {
  const order = languageTag(name);
  const [language] = order.split('-');
  for (const [key, value] of keywordsOf(order))
    if (!KEYWORDS[key]?.test(value)) throw unsupported(`the collation setting ${key}-${value}`);
  return {
    order,
    casing: {
      isFull: true,
      hasIcuWords: true,
      language: ['tr', 'az', 'lt', 'el'].includes(language) ? language : undefined,
    },
  };
}

/** The operating system's locales are never used. Each stands for ICU's rules for its language. */
function libcRules(name: string): TextRules {
  if (/^(c|posix)$/i.test(name)) return { order: undefined, casing: undefined };
  if (/^c\.utf-?8$/i.test(name)) return { order: undefined, casing: SIMPLE };
  const [, language, region] = /^([a-z]{2,3})(?:[_-]([A-Z]{2}))?(?:\.utf-?8)?$/i.exec(name) ?? [];
  if (!language || Intl.DateTimeFormat.supportedLocalesOf(language).length === 0) throw invalidLocale(name);
  const order = languageTag(region ? `${language}-${region}` : language);
  return { order, casing: ['tr', 'az'].includes(language) ? { isFull: false, language } : SIMPLE };
}

function builtinRules(name: string): TextRules {
  if (name === 'PG_UNICODE_FAST') return { casing: { isFull: true } };
  if (/^C(\.UTF-?8)?$/.test(name)) return libcRules(name);
  throw new SqlError(SqlState.wrongObjectType, `invalid locale name "${name}" for builtin provider`);
}

const knownRules = new WeakMap<Locale, TextRules>();

/** Throws for a locale that is unknown, or that asks for what Intl cannot do. */
export function rulesOfLocale(locale: Locale): TextRules {
  let rules = knownRules.get(locale);
  if (rules) return rules;
  const { provider, locale: name = '', collate = 'C', ctype = 'C' } = locale;
  if (provider === 'libc') rules = { order: libcRules(collate).order, casing: libcRules(ctype).casing };
  else rules = provider === 'icu' ? icuRules(name) : builtinRules(name);
  knownRules.set(locale, rules);
  return rules;
}

export function providerNamed(name: string): Provider {
  const provider = name.toLowerCase();
  if (provider === 'libc' || provider === 'icu' || provider === 'builtin') return provider;
  throw new SqlError(SqlState.invalidObjectDefinition, `unrecognized locale provider: ${name}`);
}

/** Each language, with its regions. The list is fixed, so that a name means the same under every release of ICU. */
const LANGUAGES = `af:ZA am:ET ar:AE,EG,MA,SA az:AZ be:BY bg:BG bn:BD,IN bs:BA ca:ES cs:CZ cy:GB da:DK de:AT,BE,CH,DE,LU
  el:CY,GR en:AU,CA,GB,HK,IE,IN,NG,NZ,PH,SG,US,ZA es:AR,CL,CO,ES,MX,PE,US,VE et:EE eu:ES fa:IR fi:FI fil:PH fo:FO
  fr:BE,CA,CH,FR,LU ga:IE gl:ES gu:IN he:IL hi:IN hr:HR hu:HU hy:AM id:ID is:IS it:CH,IT ja:JP ka:GE kk:KZ km:KH kn:IN
  ko:KR lt:LT lv:LV mk:MK ml:IN mn:MN mr:IN ms:MY mt:MT my:MM nb:NO ne:NP nl:BE,NL nn:NO pa:IN pl:PL pt:BR,PT ro:RO
  ru:RU,UA si:LK sk:SK sl:SI sq:AL sr:RS sv:FI,SE sw:KE ta:IN te:IN th:TH tr:TR uk:UA ur:PK uz:UZ vi:VN zh:CN,HK,SG,TW`;

function* builtinCollations(): Iterable<[string, Locale]> {
  const libc = (name: string): [string, Locale] => [name, { provider: 'libc', collate: name, ctype: name }];
  const icu = (locale: string): [string, Locale] => [`${locale}-x-icu`, { provider: 'icu', locale }];
  yield* [libc('C'), libc('POSIX'), libc('C.utf8'), icu('und'), icu('zh-Hans'), icu('zh-Hant')];
  yield ['ucs_basic', { provider: 'builtin', locale: 'C' }];
  yield ['pg_c_utf8', { provider: 'builtin', locale: 'C.UTF-8' }];
  yield ['pg_unicode_fast', { provider: 'builtin', locale: 'PG_UNICODE_FAST' }];
  yield ['unicode', { provider: 'icu', locale: 'und' }];
  for (const entry of LANGUAGES.split(/\s+/)) {
    const [language, ...regions] = entry.split(/[:,]/);
    yield icu(language);
    for (const region of regions) {
      const system = libc(`${language}_${region}.utf8`);
      yield* [icu(`${language}-${region}`), system];
      yield [`${language}_${region}`, system[1]];
    }
  }
}

/** By name, without "default". */
export const BUILTIN_COLLATIONS: ReadonlyMap<string, Locale> = new Map(builtinCollations());

export function localeOfDatabase(options: LocaleOptions): Locale {
  const { locale_provider: provider, lc_collate: collate, lc_ctype: ctype } = options;
  return provider ? { provider, collate, ctype, locale: options.icu_locale ?? options.builtin_locale } : C_LOCALE;
}
