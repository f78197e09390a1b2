// A tsvector's terms are its lexemes.

import { Types } from '../../types/registry/builtin.ts';
import { type Query, unpackQuery } from '../../types/search/query-tree.ts';
import { entriesWith } from '../../types/search/tsvector.ts';
import { EVERY_ROW, hasTerm, type Inversion, NO_ROWS, type TermQuery } from '../operator-class.ts';

function termsOfQuery(query: Query | undefined): TermQuery {
  if (!query) return NO_ROWS;
  if (query.kind === 'word') return query.isPrefix ? { kind: 'prefix', prefix: query.lexeme } : hasTerm(query.lexeme);
  if (query.kind === '!') return EVERY_ROW;
  const kind = query.kind === '|' ? 'or' : 'and';
  const sides = [termsOfQuery(query.left), termsOfQuery(query.right)];
  return { kind, args: sides.flatMap((side) => (side.kind === kind ? side.args : side)) };
}

export const tsvectorInversion: Inversion = {
  *termsOf(vector: string) {
    for (const { lexeme } of entriesWith(vector, '')) yield lexeme;
  },
  operators: ['@@', '@@@'].map((symbol) => ({
    symbol,
    argument: Types.tsquery,
    query: (packed: string) => termsOfQuery(unpackQuery(packed)),
  })),
};
