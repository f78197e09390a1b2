// The locale of CREATE DATABASE, which never changes afterwards.

import { SqlError, SqlState } from '../../base/errors.ts';
import type { LocaleOptions } from '../../base/locale-options.ts';
import { languageTag, localeOfDatabase, providerNamed, rulesOfLocale } from '../../sql/schema/locales.ts';
import type { WrittenOptions } from './options.ts';

/** Removes the options that it reads. The result is empty for the C locale. */
export function takeLocale(written: WrittenOptions): LocaleOptions {
  const take = (name: string): string | undefined => {
    const text = written.get(name) ?? undefined;
    written.delete(name);
    return text;
  };
  const provider = providerNamed(take('locale_provider') ?? 'libc');
  const locale = take('locale');
  const own = { icu: take('icu_locale'), builtin: take('builtin_locale') };
  for (const [name, text] of Object.entries(own)) {
    if (text === undefined || name === provider) continue;
    const message = `${name.toUpperCase()}_LOCALE cannot be specified unless locale provider is ${name}`;
    throw new SqlError(SqlState.invalidObjectDefinition, message);
  }
  const system = { lc_collate: take('lc_collate') ?? locale ?? 'C', lc_ctype: take('lc_ctype') ?? locale ?? 'C' };
  if (provider === 'libc' && system.lc_collate === 'C' && system.lc_ctype === 'C') return {};
  const name = provider === 'libc' ? '' : (own[provider] ?? locale);
  if (name === undefined) {
    const message = `LOCALE or ${provider.toUpperCase()}_LOCALE must be specified`;
    throw new SqlError(SqlState.invalidParameterValue, message);
  }
  const options: LocaleOptions = {
    locale_provider: provider,
    ...system,
    ...(provider === 'icu' && { icu_locale: languageTag(name) }),
    ...(provider === 'builtin' && { builtin_locale: name }),
  };
  // Under another provider these two are only shown, but they are stored, so they must be names.
  for (const text of Object.values(system))
    if (!/^(c|posix)\b/i.test(text) || text.length > 'C.UTF-8'.length) languageTag(text);
  rulesOfLocale(localeOfDatabase(options));
  return options;
}
