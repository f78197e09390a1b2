// ts_stat and ts_rewrite, which run a query that they are given as text.

import { FINISHED, sliceOver, type Task, Work } from '../../../base/task.ts';
import { Types } from '../../types/registry/builtin.ts';
import { packQuery, unpackQuery } from '../../types/search/query-tree.ts';
import { entriesWith, WEIGHTS, weightOf } from '../../types/search/tsvector.ts';
import { baseOf, type Row, type Type, type Value } from '../../types/type.ts';
import { invalidParameter } from '../../types/value-errors.ts';
import { type CallFrame, type Library, pausing, type SetRoutine } from '../routine.ts';
import { sorted } from './documents.ts';
import { Rewriter } from './rewriting.ts';

const { tsvector, tsquery, text, int4 } = Types;
const BYTES_PER_LEXEME = 160;

function eachRow(
  call: CallFrame,
  sql: string,
  types: readonly Type[],
  complaint: string,
  use: (row: Row) => Task,
): Task {
  const frame = call.inSession();
  return frame.routines.query(frame, sql, use, (columns) => {
    if (columns.length !== types.length || columns.some((type, at) => baseOf(type) !== types[at]))
      throw invalidParameter(complaint);
  });
}

function* statistics(frame: CallFrame, [sql, letters = '']: Value[], emit: (row: Row) => void): Task {
  const weights = [0, 1, 2, 3].filter((weight) => new RegExp(WEIGHTS[weight], 'i').test(letters as string));
  const counts = new Map<string, [documents: number, occurrences: number]>();
  let reservedBytes = 0;
  try {
    yield* eachRow(
      frame,
      sql as string,
      [tsvector],
      'ts_stat query must return one tsvector column',
      function* ([vector]) {
        for (const { lexeme, places } of entriesWith((vector ?? '') as string, '')) {
          if (sliceOver(3 + (places.length >> 3))) yield;
          const found =
            weights.length > 0
              ? places.filter((place) => weights.includes(weightOf(place))).length
              : places.length || 1;
          if (found === 0) continue;
          const known = counts.get(lexeme);
          if (known) {
            known[0]++;
            known[1] += found;
            continue;
          }
          frame.memory.reserve(BYTES_PER_LEXEME + 2 * lexeme.length);
          reservedBytes += BYTES_PER_LEXEME + 2 * lexeme.length;
          // A copy, since a part of a string keeps the whole alive.
          counts.set(Buffer.from(lexeme).toString(), [1, found]);
        }
      },
    );
    for (const lexeme of (yield* sorted([...counts.keys()])).reverse()) {
      emit([lexeme, ...(counts.get(lexeme) as number[])]);
      if (sliceOver(2)) yield;
    }
  } finally {
    frame.memory.release(reservedBytes);
  }
}

function* rewrite(frame: CallFrame, packed: string, sql: string): Task<Value> {
  let query = unpackQuery(packed);
  if (!query) return packed;
  yield* eachRow(
    frame,
    sql,
    [tsquery, tsquery],
    'ts_rewrite query must return two tsquery columns',
    function* ([target, substitute]) {
      if (target !== null && substitute !== null)
        query = new Rewriter(new Work()).rewrite(
          query,
          unpackQuery(target as string),
          unpackQuery(substitute as string),
          true,
        );
      if (sliceOver(5)) yield;
    },
  );
  return packQuery(query);
}

export const searchQueries: Library = {
  functions: [
    ...[[text], [text, text]].map(
      (args): SetRoutine => ({
        ...{ kind: 'set', name: 'ts_stat', args, result: Types.record, volatility: 'volatile' },
        outputs: [
          { name: 'word', type: text },
          { name: 'ndoc', type: int4 },
          { name: 'nentry', type: int4 },
        ],
        gather: (frame, given, emit) => (given.includes(null) ? FINISHED : statistics(frame, given, emit)),
        bind: () => () => [],
      }),
    ),
    pausing('ts_rewrite', [tsquery, text], tsquery, rewrite, { volatility: 'volatile' }),
  ],
};
