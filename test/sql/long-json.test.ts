// JSON that is far longer than one slice's work, and the limit on a jsonpath's depth.
import type pg from 'pg';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { TestNode } from '../support/node.ts';

let node: TestNode;
let client: pg.Client;

const items = Array.from({ length: 60_000 }, (_, id) => ({ id, tags: ['a', null], note: `"${id}"\n`.repeat(8) }));
const escapes = '\\"\n\u{1F600}\\'.repeat(30_000);
const document = { items, escapes, the_last_key: 7 };

async function row(sql: string, values?: unknown[]) {
  return (await client.query({ text: sql, values, rowMode: 'array' })).rows[0];
}

beforeAll(async () => {
  node = await TestNode.start();
  client = await node.createDatabase('documents');
  await client.query('CREATE TABLE t (js jsonb)');
  await client.query('INSERT INTO t VALUES ($1)', [JSON.stringify(document)]);
});
afterAll(() => node?.stop());

test('a long document is read in parts, searched and changed', async () => {
  const sql = `SELECT js ->> 'escapes', js #>> '{items,-1,id}', jsonb_set(js, '{items,59999,id}', '0') #> '{items,59999,id}',
    jsonb_path_query_first(js, '$.items[*] ? (@.id == 59998).note'), to_jsonb(js ->> 'escapes') = js -> 'escapes'
    FROM t WHERE js @> '{"items": [{"id": 59999}]}' AND js ? 'the_last_key'`;
  expect(await row(sql)).toEqual([escapes, '59999', 0, items[59_998].note, true]);
});

test('a long literal is read as the same parameter is', async () => {
  const literal = JSON.stringify(items.slice(0, 20_000));
  expect(await row(`SELECT '${literal}'::jsonb = $1`, [literal])).toEqual([true]);
});

test('rows made of a long document aggregate to it again', async () => {
  const sql = `SELECT jsonb_agg(r) FROM t, JSON_TABLE(js, '$.items[*]' COLUMNS (id int, tags jsonb, note text)) r`;
  expect(await row(sql)).toEqual([items]);
});

test('many keys are put in order, and the last of each counts', async () => {
  const sql = `SELECT jsonb_object_agg(k, n)::text, json_object_agg(k, n)::jsonb::text
    FROM generate_series(0, 19999) n, LATERAL (SELECT n * 7919 % 10000 AS k) s`;
  const latest = new Map(Array.from({ length: 20_000 }, (_, n) => [(n * 7919) % 10_000, n]));
  const expected = `{${Array.from({ length: 10_000 }, (_, key) => `"${key}": ${latest.get(key)}`).join(', ')}}`;
  expect(await row(sql)).toEqual([expected, expected]);
});

test('nothing is built or followed deeper than the limits', async () => {
  const path = (steps: number) => row(`SELECT jsonb '1' @? $1`, [`$${'[0]'.repeat(steps)}`]);
  expect(await path(LIMITS.jsonpathDepth)).toEqual([true]);
  await expect(path(LIMITS.jsonpathDepth + 1)).rejects.toMatchObject({ code: '54001' });
  const deepest = '['.repeat(LIMITS.jsonDepth) + ']'.repeat(LIMITS.jsonDepth);
  for (const sql of ['jsonb_build_array($1::jsonb)', "jsonb_set('[1]', '{0}', $1)", 'jsonb_agg($1::jsonb)'])
    await expect(row(`SELECT ${sql}`, [deepest])).rejects.toMatchObject({ code: '54001' });
});
