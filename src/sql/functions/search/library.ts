// The functions of text search that read documents, and those that show how it reads them.

import { SqlError, SqlState } from '../../../base/errors.ts';
import { spend, type Task } from '../../../base/task.ts';
import type { Oid } from '../../schema/objects.ts';
import { missingSearchObject, PARSER_OID, TOKEN_NAMES, TOKEN_TYPES } from '../../schema/text-search.ts';
import { UPDATE_VECTOR } from '../../schema/triggers.ts';
import type { ArrayValue } from '../../types/array-shape.ts';
import { parseJsonb } from '../../types/json/canonical.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { packQuery, unpackQuery } from '../../types/search/query-tree.ts';
import type { Field, Row, Type, Value } from '../../types/type.ts';
import {
  type Body,
  type CallFrame,
  type Library,
  type PausingRoutine,
  pausing,
  type ScalarRoutine,
  type SetRoutine,
  scalar,
  setOf,
} from '../routine.ts';
import { defaultConfiguration, Lexicon, lexizerOf, STOP_WORD, searchObjectAt } from './dictionaries.ts';
import { kindsIn, textsOfJson, vectorOf } from './documents.ts';
import { changeStrings, headline, headlineOptions } from './headlines.ts';
import { vectorMatches } from './matching.ts';
import { tokensOf } from './parser.ts';
import { QUERY_MAKERS } from './queries.ts';
import { DEFAULT_WEIGHTS, rank, rankByCovers, weightsIn } from './ranking.ts';

const { tsvector, tsquery, regconfig, regdictionary, text, json, jsonb, bool, int4, float4, record } = Types;
const STABLE = { volatility: 'stable', neverWaits: true } as const;

/** A function whose first argument is a configuration, and the one that takes the session's default in its place. */
function configured<R extends ScalarRoutine | PausingRoutine | SetRoutine>(routine: R): R[] {
  const bind: R['bind'] = (types) => {
    const body = routine.bind(types) as (frame: CallFrame, configuration: Oid, ...args: Value[]) => never;
    return (frame: CallFrame, ...args: Value[]) => body(frame, defaultConfiguration(frame), ...args);
  };
  return [routine, { ...routine, args: routine.args.slice(1), ...STABLE, bind }];
}

function ofJson(frame: CallFrame, configuration: Oid, document: string, filter = '"string"'): Task<string> {
  return vectorOf(frame, configuration, textsOfJson(document, kindsIn(filter)), true);
}

function headlineOf(type: Type): Body<Task<Value>> {
  return function* (frame, configuration: Oid, document: string, packed: string, written?: string) {
    const [lexicon, query, options] = [
      new Lexicon(frame, configuration),
      unpackQuery(packed),
      headlineOptions(written),
    ];
    const mark = (part: string): Task<string> => headline(frame, lexicon, part, query, options);
    if (type === text) return yield* mark(document);
    const changed = yield* changeStrings(document, mark);
    return type === jsonb ? parseJsonb(changed) : changed;
  };
}

function rankings(name: string, measure: typeof rank): PausingRoutine[] {
  function* weighted(weights: readonly number[], vector: string, packed: string, flags = 0): Task<Value> {
    const query = unpackQuery(packed);
    return query && vector !== '' ? yield* measure(weights, vector, query, flags) : 0;
  }
  return [
    [tsvector, tsquery],
    [tsvector, tsquery, int4],
  ].flatMap((args) => [
    pausing(name, args, float4, (_, ...rest: [string, string]) => weighted(DEFAULT_WEIGHTS, ...rest)),
    pausing(name, [arrayOf(float4), ...args], float4, (_, weights: ArrayValue, ...rest: [string, string]) =>
      weighted(weightsIn(weights), ...rest),
    ),
  ]);
}

type QueryMaker = (typeof QUERY_MAKERS)[keyof typeof QUERY_MAKERS];

const lastQueries = new WeakMap<CallFrame, { make: QueryMaker; configuration: Oid; written: string; packed: string }>();

/** A condition asks for the same query with every row that it tests. */
function queryOnce(frame: CallFrame, make: QueryMaker, configuration: Oid, written: string): string {
  const last = lastQueries.get(frame);
  if (last?.make === make && last.configuration === configuration && last.written === written) return last.packed;
  const packed = packQuery(make(new Lexicon(frame, configuration), written));
  lastQueries.set(frame, { make, configuration, written, packed });
  return packed;
}

function* textMatches(frame: CallFrame, document: string, packed: string): Task<Value> {
  return vectorMatches(yield* vectorOf(frame, defaultConfiguration(frame), [document]), unpackQuery(packed));
}

function textMatchesWords(frame: CallFrame, document: string, words: string): Task<Value> {
  return textMatches(
    frame,
    document,
    packQuery(QUERY_MAKERS.plainto_tsquery(new Lexicon(frame, defaultConfiguration(frame)), words)),
  );
}

function listed(lexeme: string | undefined): Value {
  return lexeme === undefined ? null : lexeme === STOP_WORD ? [] : [lexeme];
}

function* debug(frame: CallFrame, configuration: Oid, document: string): Iterable<Row> {
  const lexicon = new Lexicon(frame, configuration);
  for (const { type, text: token } of tokensOf(document)) {
    const steps = lexicon.stepsFor(type);
    spend(5 * steps.length);
    const step = steps.find(({ lexize }) => lexize(token) !== undefined);
    yield [
      type,
      TOKEN_TYPES[type],
      token,
      steps.map(({ dictionary }) => dictionary.oid),
      step?.dictionary.oid ?? null,
      listed(step?.lexize(token)),
    ];
  }
}

function requireParser(parser: string | Oid): void {
  if (![PARSER_OID, 'default', 'pg_catalog.default'].includes(parser))
    throw missingSearchObject('text search parser', String(parser));
}

function* parse(_: CallFrame, parser: string | Oid, document: string): Iterable<Row> {
  requireParser(parser);
  for (const { type, text: token } of tokensOf(document)) yield [TOKEN_NAMES.indexOf(type) + 1, token];
}

function tokenTypes(_: CallFrame, parser: string | Oid): Row[] {
  requireParser(parser);
  return TOKEN_NAMES.map((name, at) => [at + 1, name, TOKEN_TYPES[name]]);
}

function outputs(types: Readonly<Record<string, Type>>): { outputs: Field[] } {
  return { outputs: Object.entries(types).map(([name, type]) => ({ name, type })) };
}

function calledDirectly(): never {
  throw new SqlError(SqlState.triggerProtocolViolated, 'tsvector_update_trigger: not fired by trigger manager');
}

export const searchFunctions: Library = {
  operators: [
    pausing('@@', [text, tsquery], bool, textMatches, STABLE),
    pausing('@@', [text, text], bool, textMatchesWords, STABLE),
  ],
  functions: [
    ...configured(
      pausing('to_tsvector', [regconfig, text], tsvector, (frame, configuration: Oid, document: string) =>
        vectorOf(frame, configuration, [document]),
      ),
    ),
    ...[json, jsonb].flatMap((type) => [
      ...configured(pausing('to_tsvector', [regconfig, type], tsvector, ofJson)),
      ...configured(pausing(`${type.name}_to_tsvector`, [regconfig, type, jsonb], tsvector, ofJson)),
    ]),
    ...Object.entries(QUERY_MAKERS).flatMap(([name, make]) =>
      configured(
        scalar(name, [regconfig, text], tsquery, (frame, configuration: Oid, written: string) =>
          queryOnce(frame, make, configuration, written),
        ),
      ),
    ),
    ...[text, json, jsonb].flatMap((type) =>
      [[], [text]].flatMap((options) =>
        configured(pausing('ts_headline', [regconfig, type, tsquery, ...options], type, headlineOf(type))),
      ),
    ),
    ...rankings('ts_rank', rank),
    ...rankings('ts_rank_cd', rankByCovers),
    scalar('get_current_ts_config', [], regconfig, defaultConfiguration, STABLE),
    scalar('ts_lexize', [regdictionary, text], arrayOf(text), (frame, dictionary: Oid, word: string) =>
      listed(lexizerOf(searchObjectAt(frame, 'text search dictionary', dictionary))(word)),
    ),
    ...configured(
      setOf(
        'ts_debug',
        [regconfig, text],
        record,
        debug,
        outputs({
          alias: text,
          description: text,
          token: text,
          dictionaries: arrayOf(regdictionary),
          dictionary: regdictionary,
          lexemes: arrayOf(text),
        }),
      ),
    ),
    ...[text, Types.oid].flatMap((parser) => [
      setOf('ts_parse', [parser, text], record, parse, outputs({ tokid: int4, token: text })),
      setOf('ts_token_type', [parser], record, tokenTypes, outputs({ tokid: int4, alias: text, description: text })),
    ]),
    ...UPDATE_VECTOR.map((name) => scalar(name, [], Types.trigger, calledDirectly, { volatility: 'volatile' })),
  ],
};
