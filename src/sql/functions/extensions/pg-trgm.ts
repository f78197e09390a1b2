// pg_trgm: similarity by trigrams, and indexes for it and for patterns.

import type { Task } from '../../../base/task.ts';
import { arrayOf, Types } from '../../types/registry/builtin.ts';
import { checksumOf } from '../../types/search/letters.ts';
import type { Value } from '../../types/type.ts';
import type { Inversion } from '../operator-class.ts';
import { type CallFrame, type PausingRoutine, pausing, scalar } from '../routine.ts';
import { type ExtensionDefinition, versionsUpTo } from './definition.ts';
import {
  similarity,
  termsOfLike,
  termsOfOutline,
  termsOfRegex,
  termsOfSimilar,
  trigramSet,
  trigramsOf,
  wordSimilarity,
} from './trigrams.ts';

const { text, bool, float4 } = Types;

interface Measure {
  readonly name: string;
  /** With the sought text on the left, and then on the right. */
  readonly tests: readonly string[];
  readonly distances: readonly string[];
  of(frame: CallFrame, sought: string, text: string): Task<number>;
}

const MEASURES: readonly Measure[] = [
  { name: 'similarity', tests: ['%'], distances: ['<->'], of: similarity },
  {
    name: 'word_similarity',
    tests: ['<%', '%>'],
    distances: ['<<->', '<->>'],
    of: (...args) => wordSimilarity(...args, false),
  },
  {
    name: 'strict_word_similarity',
    tests: ['<<%', '%>>'],
    distances: ['<<<->', '<->>>'],
    of: (...args) => wordSimilarity(...args, true),
  },
];

function thresholdOf(frame: CallFrame, measure: string): number {
  return Number(frame.inSession().getSetting(`pg_trgm.${measure}_threshold`));
}

function operatorsOf({ name, tests, distances, of }: Measure): PausingRoutine[] {
  const measure = (side: number, frame: CallFrame, a: string, b: string): Task<number> =>
    side === 0 ? of(frame, a, b) : of(frame, b, a);
  return tests.flatMap((symbol, side) => [
    pausing(
      symbol,
      [text, text],
      bool,
      function* (frame, a: string, b: string): Task<Value> {
        const threshold = thresholdOf(frame, name);
        return (yield* measure(side, frame, a, b)) >= threshold;
      },
      { volatility: 'stable', neverWaits: true },
    ),
    pausing(distances[side], [text, text], float4, function* (frame, a: string, b: string): Task<Value> {
      return Math.fround(1 - (yield* measure(side, frame, a, b)));
    }),
  ]);
}

/** A trigram that is not ASCII is shown as three bytes of its checksum, and they all sort as signed bytes. */
function showTrigrams(_: CallFrame, value: string): string[] {
  const shown = Array.from(trigramSet(value), (trigram) => {
    const isPlain = Buffer.byteLength(trigram) === 3;
    const sum = isPlain ? 0 : checksumOf(trigram);
    const bytes = isPlain ? Buffer.from(trigram) : Buffer.from([sum, sum >> 8, sum >> 16]);
    return { name: isPlain ? trigram : `0x${bytes.toString('hex')}`, rank: bytes.readUIntBE(0, 3) ^ 0x808080 };
  });
  return shown.sort((a, b) => a.rank - b.rank).map(({ name }) => name);
}

function setLimit(frame: CallFrame, limit: number): number {
  frame.inSession().setSetting('pg_trgm.similarity_threshold', float4.format(limit, frame), false);
  return limit;
}

const inversion: Inversion = {
  termsOf: trigramsOf,
  operators: [
    { symbol: '=', query: termsOfOutline },
    ...['~~', '~~*'].map((symbol) => ({ symbol, argument: text, query: termsOfLike })),
    ...['~', '~*'].map((symbol) => ({ symbol, argument: text, query: termsOfRegex })),
    ...MEASURES.map(({ name, tests }) => ({
      symbol: tests.at(-1) as string,
      argument: text,
      query: (sought: string, frame: CallFrame) => termsOfSimilar(sought, thresholdOf(frame, name)),
    })),
  ],
};

export const pgTrgm: ExtensionDefinition = {
  name: 'pg_trgm',
  versions: versionsUpTo(6).slice(3),
  comment: 'text similarity measurement and index searching based on trigrams',
  operators: MEASURES.flatMap(operatorsOf),
  functions: [
    ...MEASURES.map(({ name, of }) => pausing(name, [text, text], float4, of)),
    scalar('show_trgm', [text], arrayOf(text), showTrigrams),
    scalar('show_limit', [], float4, (frame) => Math.fround(thresholdOf(frame, 'similarity')), {
      volatility: 'stable',
    }),
    scalar('set_limit', [float4], float4, setLimit, { volatility: 'volatile' }),
  ],
  operatorClasses: [
    { name: 'gin_trgm_ops', method: 'gin', type: text, inversion },
    { name: 'gist_trgm_ops', method: 'gist', type: text, inversion, options: { siglen: [1, 2024] } },
  ],
};
