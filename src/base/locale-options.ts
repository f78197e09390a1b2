export type Provider = 'libc' | 'icu' | 'builtin';

/** A database's locale as the catalog stores it, under the names of CREATE DATABASE's options. */
export interface LocaleOptions {
  readonly locale_provider?: Provider;
  readonly lc_collate?: string;
  readonly lc_ctype?: string;
  readonly icu_locale?: string;
  readonly builtin_locale?: string;
}
