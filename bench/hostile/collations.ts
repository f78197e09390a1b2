// Texts that are slow for ICU to compare, many locales, and patterns with many of Unicode's classes.

import { BRIEFLY, type Case } from './case.ts';

const sorting = (text: string, rows: number): string[] => [
  BRIEFLY,
  `SELECT count(*) FROM (SELECT ${text} || md5(n::text) FROM generate_series(1, ${rows}) n ORDER BY (${text} || md5(n::text)) COLLATE unicode) s`,
];

export const COLLATIONS: Record<string, Case> = {
  'collation-sort': sorting("'é'", 2_000_000),
  'collation-long-prefix': sorting("repeat('ệ', 20000)", 5000),
  'collation-accents': sorting("'a' || repeat(chr(769) || chr(803), 8000)", 5000),
  'collation-many-locales': [
    BRIEFLY,
    `DO $$ BEGIN FOR i IN 100..999 LOOP
      EXECUTE format('CREATE COLLATION c%s (provider = icu, locale = ''zh-%1$s-u-co-stroke'')', i);
      EXECUTE format('SELECT ''a'' < ''b'' COLLATE c%s', i);
    END LOOP; END $$`,
  ],
  'collation-classes': [
    BRIEFLY,
    `SELECT count(*) FROM generate_series(1, 100000) n WHERE 'é' COLLATE unicode ~* (repeat('[\\W[:upper:]]', 30) || n)`,
  ],
};
