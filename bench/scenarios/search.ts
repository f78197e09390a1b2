// How long selective searches take through inverted indexes, and their builds, beside PostgreSQL.

import type pg from 'pg';
import { type Figures, median, progress, type Report, ratio } from '../figures/report.ts';
import { type Targets, withPair } from '../servers/target.ts';

interface SearchSettings extends Targets {
  readonly rows: number;
  readonly seconds: number;
  readonly only?: string;
}

interface Search {
  readonly extension?: string;
  readonly index: string;
  readonly condition: string;
  /** For the condition's parameter, in the trial with this number. */
  argument(trial: number): string;
}

const VOCABULARY = 20_000;
const WORDS_PER_ROW = 12;
const ROWS_PER_INSERT = 1000;
const TAGS = 2000;
const TRIALS = 200;

/** The same numbers from 0 to 1 on every run. */
function randomFrom(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/** Letters and words are both skewed, as in prose. */
function makeWords(): string[] {
  const random = randomFrom(1);
  const letter = (): string => 'etaoinshrdlcumwfgypbvkjxqz'[Math.floor(26 * random() ** 1.7)];
  return Array.from({ length: VOCABULARY }, () =>
    Array.from({ length: 5 + Math.floor(5 * random()) }, letter).join(''),
  );
}

const WORDS = makeWords();
const rareWord = (trial: number): string => WORDS[VOCABULARY / 2 + trial];

const SEARCHES: Record<string, Search> = {
  'jsonb @>': {
    index: 'gin (doc)',
    condition: 'doc @> $1',
    argument: (trial) => JSON.stringify({ status: 'open', tags: [`tag${trial}`] }),
  },
  'array &&': { index: 'gin (tags)', condition: 'tags && $1', argument: (trial) => `{tag${trial}}` },
  'text @@': {
    index: 'gin (words)',
    condition: "words @@ plainto_tsquery('english', $1)",
    argument: rareWord,
  },
  'LIKE %word%': {
    extension: 'pg_trgm',
    index: 'gin (body gin_trgm_ops)',
    condition: 'body LIKE $1',
    argument: (trial) => `%${rareWord(trial)}%`,
  },
  'range &&': {
    index: 'gist (span)',
    condition: 'span && $1',
    argument: (trial) => `[${trial * 500},${trial * 500 + 500})`,
  },
};

async function load(clients: readonly pg.Client[], rowCount: number, hasWords: boolean): Promise<void> {
  const random = randomFrom(2);
  const pick = (count: number, skew = 1): number => Math.floor(count * random() ** skew);
  const create = 'CREATE TABLE items (id integer PRIMARY KEY, doc jsonb, tags text[], body text, span int4range)';
  const insert = `INSERT INTO items SELECT id, doc::jsonb, tags::text[], body, int4range(id * 10, id * 10 + 25)
    FROM unnest($1::integer[], $2::text[], $3::text[], $4::text[]) AS given (id, doc, tags, body)`;
  const addWords = "ALTER TABLE items ADD words tsvector GENERATED ALWAYS AS (to_tsvector('english', body)) STORED";
  for (const client of clients) await client.query(hasWords ? `${create}; ${addWords}` : create);
  for (let first = 0; first < rowCount; first += ROWS_PER_INSERT) {
    const ids = Array.from({ length: Math.min(ROWS_PER_INSERT, rowCount - first) }, (_, i) => first + i);
    const tags = ids.map(() => [`tag${pick(TAGS)}`, `tag${pick(TAGS)}`]);
    const docs = ids.map((id, i) =>
      JSON.stringify({ id, status: ['open', 'closed', 'held'][pick(3)], tags: tags[i], owner: { team: pick(100) } }),
    );
    const bodies = ids.map(() => Array.from({ length: WORDS_PER_ROW }, () => WORDS[pick(VOCABULARY, 3)]).join(' '));
    const values = [ids, docs, tags.map((pair) => `{${pair}}`), bodies];
    await Promise.all(clients.map((client) => client.query(insert, values)));
  }
}

interface Outcome {
  readonly buildSeconds: number;
  readonly medianMs: number;
  readonly answers: readonly string[];
}

/** The first half of the time warms up. */
async function measure(client: pg.Client, name: string, search: Search, seconds: number): Promise<Outcome> {
  if (search.extension) await client.query(`CREATE EXTENSION ${search.extension}`);
  const startMs = performance.now();
  await client.query(`CREATE INDEX searched ON items USING ${search.index}`);
  const buildSeconds = (performance.now() - startMs) / 1000;
  await client.query('ANALYZE items');
  const text = `SELECT count(*), sum(id) FROM items WHERE ${search.condition}`;
  const plan = JSON.stringify((await client.query(`EXPLAIN ${text}`, [search.argument(0)])).rows);
  if (!plan.includes('searched')) throw new Error(`${name} does not use its index: ${plan}`);
  const answers: string[] = [];
  const timesMs: number[] = [];
  for (const endMs = performance.now() + 2000 * seconds; performance.now() < endMs || timesMs.length < TRIALS; ) {
    const trial = timesMs.length % TRIALS;
    const sentMs = performance.now();
    const { rows } = await client.query({ name, text, values: [search.argument(trial)] });
    timesMs.push(performance.now() - sentMs);
    answers[trial] = JSON.stringify(rows);
  }
  await client.query('DROP INDEX searched');
  return { buildSeconds, medianMs: median(timesMs.slice(timesMs.length >> 1)), answers };
}

export async function run(settings: SearchSettings): Promise<Report> {
  const wanted = (name: string): boolean => (settings.only ?? '').split(',').some((start) => name.startsWith(start));
  const rows: Figures[] = [];
  await withPair(settings, 1, async (...databases) => {
    const clients = await Promise.all(databases.map((database) => database.connect()));
    progress('loading');
    await load(clients, settings.rows, wanted('text @@'));
    for (const [name, search] of Object.entries(SEARCHES).filter(([each]) => wanted(each))) {
      progress(name);
      const stint = await measure(clients[0], name, search, settings.seconds);
      const postgres = await measure(clients[1], name, search, settings.seconds);
      if (stint.answers.join() !== postgres.answers.join()) throw new Error(`the servers' answers to ${name} differ`);
      rows.push({
        search: name,
        stint_ms: stint.medianMs,
        postgres_ms: postgres.medianMs,
        ratio: ratio(stint.medianMs, postgres.medianMs),
        stint_build_s: stint.buildSeconds,
        postgres_build_s: postgres.buildSeconds,
      });
    }
  });
  return { rows };
}
