// Long documents, texts that the parser must look far into, and matches whose cost is a product.

import { BRIEFLY, type Case, crowd } from './case.ts';

const words = (count: number, distinct: number): string =>
  `(SELECT string_agg('w' || translate((n % ${distinct})::text, '0123456789', 'aeioustrnl') || 'ing', ' ') FROM generate_series(1, ${count}) n)`;
const parsing = (piece: string): string[] => [BRIEFLY, `SELECT length(to_tsvector(repeat('${piece}', 1000000)))`];
const using = (extension: string, ...statements: string[]): string[] => [
  `CREATE EXTENSION ${extension}`,
  BRIEFLY,
  ...statements,
];

export const SEARCH: Record<string, Case> = {
  'search-long-document': crowd(4, [BRIEFLY, `SELECT length(to_tsvector('turkish', ${words(300_000, 300_000)}))`]),
  'search-long-indexed-document': [
    "CREATE TABLE t (body text, words tsvector GENERATED ALWAYS AS (to_tsvector('english', body)) STORED)",
    "CREATE INDEX ON t USING gin (to_tsvector('simple', body))",
    `INSERT INTO t SELECT ${words(200_000, 30_000)}`,
  ],
  'search-open-tags': parsing('<!--'),
  'search-open-addresses': parsing('a_1'),
  'search-open-paths': parsing('/.'),
  'search-ranks': [
    BRIEFLY,
    `SELECT ts_rank(v, q), ts_rank_cd(v, q) FROM to_tsvector('simple', ${words(16_000, 64)}) v, plainto_tsquery('simple', ${words(60, 64)}) q`,
  ],
  'search-headline': [
    BRIEFLY,
    `SELECT length(ts_headline('simple', ${words(100_000, 5)}, 'w:* & w:*', 'MaxFragments=1000'))`,
  ],
  'search-rewrite-doubles':
    "SELECT ts_rewrite('a', $$SELECT 'a'::tsquery, 'a <-> a'::tsquery FROM generate_series(1, 100)$$)",
  'search-statistics-within-statistics': [
    "CREATE VIEW v AS SELECT word::tsvector FROM ts_stat('SELECT * FROM v')",
    'SELECT * FROM v',
  ],
  'trigram-windows': using('pg_trgm', `SELECT word_similarity(s, s || s) FROM ${words(30_000, 30_000)} t (s)`),
  'ltree-stars': using('ltree', "SELECT (repeat('a.', 60000) || 'a')::ltree ~ (repeat('*.a.', 20000) || 'b')::lquery"),
  'hstore-many-keys': using(
    'hstore',
    'SELECT length(hstore(a, a)::text) FROM (SELECT array_agg(n::text) FROM generate_series(1, 33000) n) s (a)',
  ),
  'levenshtein-rows': using(
    'fuzzystrmatch',
    "SELECT sum(levenshtein(repeat('a', 250) || n % 10, repeat('b', 255))) FROM generate_series(1, 1000000) n",
  ),
};
