// Making a tsquery of what someone typed: to_tsquery, and its kin for plain text, phrases and web searches.

import { UnpausedWork } from '../../../base/task.ts';
import {
  type Connective,
  checkNodeCount,
  connect,
  nodesOf,
  type Operand,
  type Query,
} from '../../types/search/query-tree.ts';
import { parseQuery } from '../../types/search/tsquery.ts';
import { WordReader } from '../../types/search/tsvector.ts';
import { type Lexicon, STOP_WORD } from './dictionaries.ts';
import { tokensOf } from './parser.ts';

const PLAIN: Operand = { kind: 'word', lexeme: STOP_WORD, weights: 0, isPrefix: false };

class Expander {
  private readonly work = new UnpausedWork('in making a tsquery');
  private words = 0;

  constructor(private readonly lexicon: Lexicon) {}

  /** The lexemes of an operand's text, joined by `kind`. Stop words stay, to keep the distances between the others. */
  expand(operand: Operand, kind: Connective['kind'] = '<'): Query {
    let query: Query | undefined;
    let distance = 1;
    this.work.add(2);
    for (const token of tokensOf(operand.lexeme)) {
      this.work.add(2);
      const lexeme = this.lexicon.lexemeOf(token);
      if (lexeme === STOP_WORD) distance++;
      if (!lexeme) continue;
      checkNodeCount(++this.words);
      const word = { ...operand, lexeme };
      query = query ? connect(kind, query, word, kind === '<' ? distance : 0) : word;
      distance = 1;
    }
    return query ?? PLAIN;
  }
}

/** What is left of a query, and the positions that the stop words took at each of its ends. */
interface Trimmed {
  readonly query?: Query;
  readonly before: number;
  readonly after: number;
}

function trim(query: Query): Trimmed {
  if (query.kind === 'word') return { query: query.lexeme === STOP_WORD ? undefined : query, before: 0, after: 0 };
  const right = trim(query.right);
  if (query.kind === '!') return { ...right, query: right.query && { kind: '!', right: right.query } };
  const left = trim(query.left);
  if (query.kind !== '<') {
    if (left.query && right.query) return { query: connect(query.kind, left.query, right.query), before: 0, after: 0 };
    return left.query || (!right.query && left.before > right.before) ? left : right;
  }
  const gap = left.after + query.distance + right.before;
  if (left.query && right.query)
    return { query: connect('<', left.query, right.query, gap), before: left.before, after: right.after };
  return {
    query: left.query ?? right.query,
    before: left.query ? left.before : gap,
    after: right.query ? right.after : gap,
  };
}

function withoutStopWords(query: Query | undefined): Query | undefined {
  return nodesOf(query).length > 0 ? trim(query as Query).query : undefined;
}

function ofOperators(lexicon: Lexicon, text: string): Query | undefined {
  const expander = new Expander(lexicon);
  return withoutStopWords(parseQuery(text, (operand) => expander.expand(operand)));
}

function ofWords(kind: Connective['kind']): (lexicon: Lexicon, text: string) => Query | undefined {
  return (lexicon, text) => withoutStopWords(new Expander(lexicon).expand({ ...PLAIN, lexeme: text }, kind));
}

/** Words must all match, unless `or` is between them. Quotes make a phrase and `-` negates. Nothing is an error. */
function ofWebSearch(lexicon: Lexicon, text: string): Query | undefined {
  const expander = new Expander(lexicon);
  const reader = new WordReader(text, 'tsquery');
  const isAtEnd = (): boolean => reader.match(/[\t-\r !&|()<]*/y) !== null && reader.at >= text.length;
  let count = 0;
  function operand(): Query {
    checkNodeCount(++count);
    if (isAtEnd()) return PLAIN;
    if (reader.match(/-/y)) return { kind: '!', right: operand() };
    const [word, phrase] = reader.match(/"([^"]*)"?|.[^\t-\r !&|()<":]*/sy) as RegExpExecArray;
    return expander.expand({ ...PLAIN, lexeme: phrase ?? word });
  }
  let either: Query | undefined;
  let all = operand();
  while (!isAtEnd()) {
    if (reader.match(/or(?=[^-_\p{Alphabetic}\d]\s*\S)/iuy)) {
      either = either ? connect('|', either, all) : all;
      all = operand();
    } else all = connect('&', all, operand());
  }
  return withoutStopWords(either ? connect('|', either, all) : all);
}

export const QUERY_MAKERS = {
  to_tsquery: ofOperators,
  plainto_tsquery: ofWords('&'),
  phraseto_tsquery: ofWords('<'),
  websearch_to_tsquery: ofWebSearch,
};
