// Work that cannot pause is refused at its limit, and the same work is done in full wherever it can pause.
import { once } from 'node:events';
import { request } from 'node:http';
import type pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { ADMIN_PASSWORD, basicLogin, TestNode } from '../support/node.ts';
import { copy } from '../writes/copy-client.ts';

let node: TestNode;
let client: pg.Client;

beforeAll(async () => {
  node = await TestNode.start();
  client = await node.createDatabase('costly');
});
afterAll(() => node.stop());

const list = (count: number, item: (i: number) => unknown, separator = ','): string =>
  Array.from({ length: count }, (_, i) => item(i)).join(separator);
const refusal = (cause: RegExp) => ({ code: '54000', message: expect.stringMatching(cause) });
const one = async (text: string, values?: unknown[]) =>
  (await client.query({ text, values, rowMode: 'array' })).rows[0][0];

test('a long array of times passes as a parameter, a result, COPY and a cast', async () => {
  const times = `{${list(30_000, () => '"2020-01-01 10:00:00"')}}`;
  await client.query('CREATE TABLE times (v timestamp[])');
  await client.query('INSERT INTO times VALUES ($1)', [times]);
  expect(await one('TABLE times')).toHaveLength(30_000);
  await copy(client, 'COPY times FROM STDIN', [`${times}\n`]);
  expect((await copy(client, 'COPY times TO STDOUT')).output).toBe(`${times}\n${times}\n`);
  const spelled = times.replaceAll('2020-01-01', 'January 1 2020');
  expect(await one('SELECT $1::text::timestamp[] = $2', [spelled, times])).toBe(true);
});

test('costly literals are limited in one row, and not over the rows of an INSERT', async () => {
  const document = `'{${list(30_000, (i) => i)}}'::integer[]`;
  await client.query('CREATE TABLE documents (v integer[])');
  const { rowCount } = await client.query(`INSERT INTO documents VALUES ${list(8, () => `(${document})`)}`);
  expect(rowCount).toBe(8);
  await expect(one(`SELECT ${list(8, () => document)}`)).rejects.toMatchObject(refusal(/its literals/));
});

test('the partitions in a plan are limited, and pruned ones do not count', async () => {
  await client.query(`CREATE TABLE p (id integer) PARTITION BY LIST (id);
    ${list(64, (i) => `CREATE TABLE p${i} PARTITION OF p FOR VALUES IN (${i})`, ';')}; INSERT INTO p VALUES (7)`);
  const scans = (condition: string): string =>
    list(LIMITS.plannedPartitions / 64, () => `SELECT id FROM p WHERE ${condition}`, ' UNION ');
  expect(await one(scans('id = 7'))).toBe(7);
  await expect(one(scans('id + 0 = 7'))).rejects.toMatchObject(refusal(/partition scans/));
});

test('stored expressions are limited before they are parsed again', async () => {
  await client.query('CREATE TABLE k (n integer)');
  const part = `(n IN (${list(1000, (i) => i)}))`;
  await client.query(`CREATE INDEX ON k (${part})`);
  await expect(client.query(`CREATE INDEX ON k (${part}, ${part}, ${part})`)).rejects.toMatchObject(
    refusal(/index's expr/),
  );
  const view = `CREATE VIEW v AS SELECT '${'x'.repeat(1_000_000)}'`;
  await expect(client.query(view)).rejects.toMatchObject(refusal(/size of a stored definition/));
});

test.each(['', 'a', 'ab', 'abc'])('long text is not cut inside a character, after "%s"', async (start) => {
  const text = start + '😀é'.repeat(200_000);
  expect(await one(`SELECT '${text}'`)).toBe(text);
  expect(await one('SELECT $1::text', [text])).toBe(text);
});

describe('long HTTP bodies', () => {
  const post = (body: unknown): Promise<Response> => node.http('/v1/sql', { body });
  const long = 'é"'.repeat(100_000);

  test('are read like short ones', async () => {
    const response = await post({ sql: 'SELECT $1::text[], $2::jsonb', params: [[long, null], { a: [1] }] });
    expect((await response.json()).results[0].rows).toEqual([[[long, null], { a: [1] }]]);
    const broken = await post(`{"sql": "${'x'.repeat(100_000)}`);
    expect([broken.status, (await broken.json()).error.message]).toEqual([
      400,
      expect.stringMatching(/not valid JSON/),
    ]);
  });

  test('are limited together, until their senders leave', async () => {
    const share = Buffer.alloc(LIMITS.requestBytes - 100, ' ');
    const headers = { authorization: basicLogin('admin', ADMIN_PASSWORD), 'content-type': 'application/json' };
    const unfinished = Array.from({ length: 4 }, () =>
      request({ host: '127.0.0.1', port: node.httpPort, path: '/v1/sql', method: 'POST', headers }),
    );
    for (const sent of unfinished) sent.on('error', () => {}).write(share);
    const [refused] = await Promise.any(unfinished.map((sent) => once(sent, 'response')));
    expect(refused.statusCode).toBe(429);
    expect((await post({ sql: 'SELECT 1' })).status).toBe(200);
    for (const sent of unfinished) sent.destroy();
    const status = async (): Promise<number> => (await post(`{"sql": "SELECT 1"}${share}`)).status;
    await expect.poll(status, { timeout: 20_000 }).toBe(200);
  });
});
