// Damaged input to each parser of our own gives a result or an error that names its cause, and never an internal one.

import fc from 'fast-check';
import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ByteWriter } from '../src/base/bytes.ts';
import { SqlError } from '../src/base/errors.ts';
import { complete } from '../src/base/task.ts';
import { changesOfSet } from '../src/commands/admin/options.ts';
import { optionNames } from '../src/governor/options.ts';
import { DEFINITIONS, readerOf } from '../src/session/settings/definitions.ts';
import { parseExtension } from '../src/sql/parse/extensions.ts';
import { lex } from '../src/sql/parse/lexer.ts';
import { normalForm } from '../src/sql/parse/normal-form.ts';
import { compositeType } from '../src/sql/types/composite.ts';
import { arrayOf, Types } from '../src/sql/types/registry/builtin.ts';
import type { Type } from '../src/sql/types/type.ts';
import { DEFAULT_STYLES } from '../src/sql/types/type.ts';
import { startupSettings } from '../src/tenant/login.ts';
import { damagedBytes, runs } from './support/fuzz.ts';
import { TestNode } from './support/node.ts';
import { bind, brief, execute, int16, message, parse, query, RawClient, SYNC } from './support/raw-client.ts';
import { ALL_TYPES, arraySamples, hasArray, RECORD_SAMPLES, TYPE_SAMPLES } from './support/type-samples.ts';
import { copy } from './writes/copy-client.ts';

const SPLINTERS = [
  ...'\'"\\{}[](),;:.+-eE$/* \t\r\n09é😀',
  ...[
    '',
    '\\u',
    '\\x',
    '\\.',
    '--',
    '1e999',
    '9'.repeat(20),
    '2147483648',
    'NULL',
    'infinity',
    'BC',
    '__proto__',
    'constructor',
  ],
];

/** One of the samples, with a few stretches replaced. */
function damaged(samples: readonly string[]): fc.Arbitrary<string> {
  const edit = fc.tuple(fc.nat(999), fc.nat(3), fc.constantFrom(...SPLINTERS));
  return fc.tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 3 })).map(([sample, edits]) => {
    const characters = [...sample];
    for (const [at, length, text] of edits) characters.splice(at % (characters.length + 1), length, text);
    return characters.join('');
  });
}

function expectRefusal(error: unknown): undefined {
  const isOurs = error instanceof SqlError || (error as pg.DatabaseError).severity === 'ERROR';
  if (!isOurs || (error as SqlError).code === 'XX000') throw error;
}

function attempt<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    return expectRefusal(error);
  }
}

const STATEMENTS = [
  "SELECT 1.5e3, -2, 'it''s', E'\\n', U&'\\00e9', $q$a$q$, x'1f' /* a /* b */ */ AS \"a\"\"b\"; -- c",
  "INSERT INTO t (id, s) VALUES (1, 'a'), (2, 'b') ON CONFLICT (id) DO UPDATE SET s = 'c' RETURNING *",
  "SELECT s, count(*) FROM t WHERE id IN (1, 2) AND s LIKE 'a%' GROUP BY 1 ORDER BY 2 LIMIT 3",
  "KILL QUERY 'b3c0624a-122c-46ea-9d65-67b56df00001' 341",
  'SET STATISTICS OFF',
  "SELECT '1.5'::numeric(3, 1), (ARRAY[1, 2])[1:2], INTERVAL '3' DAY, to_char(now(), 'YYYY-MM'), 'a' ~ '(a|b){1,2}'",
];

test('the lexer', async () => {
  const property = fc.asyncProperty(damaged(STATEMENTS), async (sql) => {
    for (const source of (await complete(lex(sql)).catch(expectRefusal)) ?? []) {
      expect(sql.startsWith(source.text, source.offset)).toBe(true);
      await complete(normalForm(source.text));
      attempt(() => parseExtension(source));
    }
  });
  await fc.assert(property, runs(2000));
});

describe('type input', () => {
  const context = { timeZone: 'Europe/Berlin', extraFloatDigits: 1, styles: DEFAULT_STYLES, transactionStartUs: 0 };
  const cases = Object.entries(TYPE_SAMPLES).flatMap(([name, texts]): [string, Type, readonly string[]][] => {
    const type = ALL_TYPES[name];
    const arrays: [string, Type, string[]][] = hasArray(type)
      ? [[`${name}[]`, arrayOf(type) as Type, texts.flatMap(arraySamples)]]
      : [];
    return [[name, type, texts], ...arrays];
  });
  const fields = [Types.numeric, Types.text].map((type, position) => ({
    name: `f${position}`,
    type,
    typmod: -1,
    position,
  }));
  const pair = compositeType({ oid: 20_000, name: 'pair', declaredBy: 20_000, fields }) as Type;
  cases.push(['a composite type', pair, RECORD_SAMPLES]);

  function sent(type: Type, value: NonNullable<ReturnType<Type['parse']>>): Buffer {
    const out = new ByteWriter();
    type.send(value, out);
    return out.bytes.subarray(0, out.end);
  }

  /** What was let in must come out, and be let in again. */
  function checkValue(type: Type, value: ReturnType<Type['parse']> | undefined): void {
    if (value === undefined) return;
    const text = type.format(value, context);
    expect(type.format(type.parse(text, context), context)).toBe(text);
    expect(type.format(type.receive(sent(type, value)), context)).toBe(text);
  }

  test.each(cases)('%s', (_name, type, texts) => {
    const asText = (text: string): void =>
      checkValue(
        type,
        attempt(() => type.parse(text, context)),
      );
    fc.assert(fc.property(damaged(texts), asText), runs(type.element ? 50 : 200));
    const asBinary = (bytes: Buffer): void =>
      checkValue(
        type,
        attempt(() => type.receive(bytes)),
      );
    const valid = texts.map((text) => sent(type, type.parse(text, context)));
    fc.assert(fc.property(damagedBytes(valid), asBinary), runs(type.element ? 50 : 200));
  });
});

test('options and settings', () => {
  const samples = [
    '1.5 GB',
    '10s',
    'on',
    '100000',
    'LIMITED_SORT;NONE',
    'UTC+3',
    'ISO, MDY',
    '"a b", c',
    '-c a=b\\ c --d=e',
  ];
  const property = fc.property(damaged(samples), (text) => {
    const args = [{ A_Const: { sval: { sval: text } } }];
    for (const name of optionNames('database')) {
      const value = attempt(() => changesOfSet({ kind: 'VAR_SET_VALUE', name, args }, 'database'))?.[name];
      if (typeof value === 'number') expect(value >= 0 && value <= Number.MAX_SAFE_INTEGER).toBe(true);
    }
    for (const key of DEFINITIONS.keys()) attempt(() => readerOf(key)(text));
    attempt(() => startupSettings({ options: text }));
  });
  fc.assert(property, runs(200));
});

describe('on a node', () => {
  let node: TestNode;
  let client: pg.Client;

  beforeAll(async () => {
    node = await TestNode.start();
    client = await node.createDatabase('fuzzed');
    await client.query('CREATE TABLE t (id int PRIMARY KEY, s text); CREATE TABLE c (n int, s text, b bytea)');
  });
  afterAll(() => node.stop());

  test('statements', async () => {
    const property = fc.asyncProperty(
      damaged(STATEMENTS),
      async (sql) => void (await client.query(sql).catch(expectRefusal)),
    );
    await fc.assert(property, runs(500));
  });

  test.each([
    ['', '1\ta\\tb\\101\\x41é\t\\\\x00\r\n\\N\t\t\\N\r\n\\.\r\n'],
    ['(FORMAT csv, HEADER match)', '\ufeffn,s,b\n1,"a ""b""\né",\\x00\n,"",\n'],
    ["(FORMAT csv, DELIMITER ';', QUOTE '''', ESCAPE '\\', NULL 'x')", "1;'a\\'b';x\n"],
  ])('COPY %s', async (options, data) => {
    const bytes = fc.oneof(
      damaged([data]).map((text) => Buffer.from(text)),
      damagedBytes([Buffer.from(data)]),
    );
    const property = fc.asyncProperty(bytes, fc.nat(data.length), async (input, cut) => {
      const load = async (chunks: Buffer[]): Promise<unknown> => {
        await client.query('BEGIN');
        const outcome = await copy(client, `COPY c FROM STDIN ${options}`, chunks).then(
          () => copy(client, 'COPY c TO STDOUT'),
          (error) => expectRefusal(error) ?? error.code,
        );
        await client.query('ROLLBACK');
        return outcome;
      };
      expect(await load([input.subarray(0, cut), input.subarray(cut)])).toEqual(await load([input]));
    });
    await fc.assert(property, runs(50));
  });

  test('wire messages', async () => {
    const binaryBind = message('B', '', 's', int16(1), int16(1), int16(1), 4, 7, int16(1), int16(1));
    const samples = [
      parse('', 'SELECT 1'),
      bind('p', ''),
      binaryBind,
      execute('p', 1),
      message('D', 'Ss'),
      message('C', 'Pp'),
      query('TABLE t'),
    ];
    // The frames are whole, so the session must go on.
    const framed = fc
      .constantFrom(...samples)
      .chain((sample) =>
        damagedBytes([sample.subarray(5)]).map((body) => message(String.fromCharCode(sample[0]), body)),
      );
    const raw = await RawClient.logIn(node.pgPort, 'fuzzed');
    await raw.ask(parse('s', 'SELECT $1::int'), SYNC);
    const property = fc.asyncProperty(fc.array(framed, { maxLength: 4 }), async (messages) => {
      const answers = await raw.ask(...messages, SYNC, query("SELECT 'alive'"));
      while (!answers.includes('D alive') && !raw.socket.destroyed)
        answers.push(...(await raw.untilReady()).map(brief));
      expect(answers).toContain('D alive');
      expect(answers.join()).not.toContain('XX000');
    });
    await fc.assert(property, runs(300));
  });

  test('HTTP bodies', async () => {
    const sql = 'SELECT $1::int[], $2::jsonb, $3::text';
    const sample = JSON.stringify({ sql, database: 'fuzzed', params: [[1, null], { a: [1.5e3] }, 'é'], label: 'l' });
    const property = fc.asyncProperty(damaged([sample]), async (body) => {
      const response = await node.http('/v1/sql', { body });
      expect(response.status, await response.text()).toBeLessThan(500);
    });
    await fc.assert(property, runs(100));
  });

  test('startup packets', async () => {
    const startup = message('', 3 << 16, 'user', 'nobody', 'database', 'fuzzed', '_pq_.x', 'y', '');
    const first = message('p', 'SCRAM-SHA-256', 9, Buffer.from('n,,n=,r=a'));
    const property = fc.asyncProperty(damagedBytes([Buffer.concat([startup, first])]), async (bytes) => {
      const raw = await RawClient.open(node.pgPort);
      raw.socket.end(bytes);
      expect((await raw.untilReady()).map(brief).join()).not.toMatch(/XX000|Z/);
    });
    await fc.assert(property, runs(150));
    expect((await client.query('SELECT 1')).rowCount).toBe(1);
  });
});
