import { once } from 'node:events';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { LIMITS } from '../../src/base/limits.ts';
import { TestNode } from '../support/node.ts';
import {
  bind,
  brief,
  errorFields,
  execute,
  fields,
  int16,
  message,
  parse,
  query,
  RawClient,
  SYNC,
} from '../support/raw-client.ts';

const PATIENCE = { timeout: 60_000 };
const ONE = ['T', 'D 1', 'C SELECT 1', 'Z I'];

let node: TestNode;
const logIn = (database = 'shop'): Promise<RawClient> => RawClient.logIn(node.pgPort, database);
const startup = (version: number, ...more: string[]): Buffer =>
  message('', version, 'user', 'admin', 'database', 'shop', ...more, '');

beforeAll(async () => {
  node = await TestNode.start();
  await node.createDatabase('shop');
});
afterAll(() => node.stop());

describe('login', () => {
  test('a wrong password and an unknown user fail alike', async () => {
    for (const user of ['admin', 'nobody']) {
      await expect(node.connect('shop', { user, password: 'wrong' })).rejects.toMatchObject({
        code: '28P01',
        message: `password authentication failed for user "${user}"`,
      });
    }
  });

  test('an unknown database and a bad setting are named', async () => {
    await expect(node.connect('nowhere')).rejects.toMatchObject({
      code: '3D000',
      message: 'database "nowhere" does not exist',
    });
    await expect(node.connect('shop', { options: '-c nonsense=1' })).rejects.toMatchObject({ code: '42704' });
  });

  test('postgres is another name for system', async () => {
    expect(await node.query('SELECT current_database() AS name', 'postgres')).toEqual([{ name: 'system' }]);
  });

  test('GSS and TLS are declined, and a newer protocol is talked down', async () => {
    const client = await RawClient.open(node.pgPort);
    for (const code of [80877104, 80877103]) {
      client.send(message('', code));
      expect(String(await client.bytes(1))).toBe('N');
    }
    client.send(startup((3 << 16) | 2, '_pq_.future', 'on'));
    expect(await client.next()).toEqual({ type: 'v', body: fields(3 << 16, 1, '_pq_.future') });
    await client.prove();
    await client.untilReady();
    expect(await client.ask(query('SELECT 1'))).toEqual(ONE);
  });

  test('a query sent with the proof survives the hand-over', async () => {
    const client = await RawClient.open(node.pgPort);
    client.send(startup(3 << 16));
    await client.prove(query('SELECT 1'));
    await client.untilReady();
    expect(await client.ask()).toEqual(ONE);
  });

  test.each([
    ['an HTTP request', Buffer.from('GET / HTTP/1.1\r\n\r\n'), ['FATAL 08P01']],
    ['an oversized packet', fields(LIMITS.loginMessageBytes + 1), ['FATAL 08P01']],
    ['protocol 2', startup(2 << 16), ['FATAL 0A000']],
    ['no user', message('', 3 << 16, ''), ['FATAL 28000']],
    ['no terminator', message('', 3 << 16, 'user', 'admin'), ['FATAL 08P01']],
    ['a query for a password', fields(startup(3 << 16), query('SELECT 1')), ['R', 'FATAL 08P01']],
    ['bad SCRAM', fields(startup(3 << 16), message('p', 'SCRAM-SHA-256', 1, Buffer.from('x'))), ['R', 'FATAL 08P01']],
  ])('%s is refused', async (_name, bytes, answer) => {
    expect(await (await RawClient.open(node.pgPort)).ask(bytes)).toEqual(answer);
  });
});

describe('the extended protocol', () => {
  test('an error skips to Sync, and the pipeline goes on after it', async () => {
    const client = await logIn();
    const run = (sql: string): Buffer => fields(parse('', sql), bind('', ''), execute(''));
    client.send(run('SELECT nonsense'), run('SELECT 2'), query('SELECT 3'), SYNC, run('SELECT 4'), SYNC);
    expect(await client.ask()).toEqual(['ERROR 42703', 'Z I']);
    expect(await client.ask()).toEqual(['1', '2', 'D 4', 'C SELECT 1', 'Z I']);
  });

  test('many statements are told apart by their names, however alike, long or foreign', async () => {
    const client = await logIn();
    const stems = ['s', 'é', 'Ã©', 'x'.repeat(61), 'x'.repeat(70)];
    const names = stems.flatMap((stem) => Array.from({ length: 70 }, (_, i) => stem + i));
    await client.ask(...names.map((name, i) => parse(name, `SELECT ${i}`)), SYNC);
    const answers = await client.ask(...names.flatMap((name) => [bind('', name), bind('', name), execute('')]), SYNC);
    expect(answers.filter((answer) => answer.startsWith('D'))).toEqual(names.map((_, i) => `D ${i}`));
  });

  test('a portal gives its rows in parts, on Flush', async () => {
    const client = await logIn();
    client.send(parse('s', 'SELECT generate_series(1, 3)'), bind('p', 's'), execute('p', 2), message('H'));
    expect((await client.untilReady('s')).map(brief)).toEqual(['1', '2', 'D 1', 'D 2', 's']);
    expect(await client.ask(execute('p', 2), message('C', 'Pp'), SYNC)).toEqual(['D 3', 'C SELECT 1', '3', 'Z I']);
  });

  test('parameters and results can be binary, column by column', async () => {
    const client = await logIn();
    const binding = message('B', '', 's', int16(1), int16(1), int16(1), 4, 41, int16(2), int16(1), int16(0));
    const statement = parse('s', 'SELECT $1::int4 + 1 AS a, 7 AS b');
    client.send(statement, message('D', 'Ss'), binding, message('D', 'P'), execute(''), SYNC);
    const [, parameters, unbound, , bound, row] = (await client.untilReady()).map(({ body }) => body);
    const column = (name: string, format: number): Buffer => fields(name, 0, int16(0), 23, int16(4), -1, int16(format));
    expect(parameters).toEqual(fields(int16(1), 23));
    expect(unbound).toEqual(fields(int16(2), column('a', 0), column('b', 0)));
    expect(bound).toEqual(fields(int16(2), column('a', 1), column('b', 0)));
    expect(row).toEqual(fields(int16(2), 4, 42, 1, Buffer.from('7')));
  });

  test('an empty query is answered in both protocols', async () => {
    const client = await logIn();
    expect(await client.ask(query('-- nothing'))).toEqual(['I', 'Z I']);
    const empty = [parse('', ''), bind('', ''), message('D', 'P'), execute(''), SYNC];
    expect(await client.ask(...empty)).toEqual(['1', '2', 'n', 'I', 'Z I']);
  });

  test('an error carries its fields', async () => {
    const client = await node.connect('shop');
    await client.query('CREATE TABLE keyed (id int PRIMARY KEY); INSERT INTO keyed VALUES (1)');
    await expect(client.query('INSERT INTO keyed VALUES ($1)', [1])).rejects.toMatchObject({
      code: '23505',
      detail: 'Key (id)=(1) already exists.',
      schema: 'public',
      table: 'keyed',
      constraint: 'keyed_pkey',
    });
    await expect(client.query('SELECT nonsense')).rejects.toMatchObject({ position: '8' });
  });
});

describe('malformed messages', () => {
  test.each([
    ['a string without its end', message('Q', Buffer.from('SELECT 1')), '08P01'],
    ['bytes after the end', message('Q', 'SELECT 1', 0), '08P01'],
    ['bad UTF-8', message('Q', Buffer.from([0xff, 0])), '22021'],
    ['a short Bind', fields(message('B', '', '', int16(0), int16(1), 100), SYNC), '08P01'],
    ['a negative length', fields(message('B', '', '', int16(0), int16(1), -2, int16(0)), SYNC), '08P01'],
    ['an unknown format', fields(message('B', '', '', int16(1), int16(2)), SYNC), '22023'],
    ['an unknown Describe', fields(message('D', 'X'), SYNC), '08P01'],
    ['a function call', message('F', 1), '0A000'],
    ['an oversized query', query(' '.repeat(LIMITS.requestBytes)), '54000'],
  ])('%s fails the transaction but not the session', async (_name, bytes, code) => {
    const client = await logIn();
    await client.ask(query('BEGIN'));
    expect(await client.ask(bytes)).toEqual([`ERROR ${code}`, 'Z E']);
    expect(await client.ask(query('ROLLBACK'))).toEqual(['C ROLLBACK', 'Z I']);
  });

  test.each([
    ['an unknown type', message('?')],
    ['a length under four', fields(Buffer.from('Q'), 3)],
    ['an absurd length', fields(Buffer.from('Q'), 2 ** 31 - 1)],
  ])('%s ends the connection', async (_name, bytes) => {
    expect(await (await logIn()).ask(bytes)).toEqual(['FATAL 08P01']);
  });

  test('random messages never cause an internal error', async () => {
    const client = await logIn();
    const body = fc.array(fc.constantFrom(0, 0, 0, 1, 0x50, 0x53, 0xff), { maxLength: 14 });
    const sent = fc.sample(fc.tuple(fc.constantFrom(...'BCDEHPcdf'), body), { seed: 1, numRuns: 1000 });
    for (const [type, bytes] of sent) {
      const answer = await client.ask(message(type, Buffer.from(bytes)), SYNC);
      expect(answer).not.toContain('ERROR XX000');
      expect(answer.at(-1)).toBe('Z I');
    }
  });
});

describe('streams', () => {
  test('a message may arrive a byte at a time', async () => {
    const client = await logIn();
    for (const byte of query('SELECT 1')) {
      await new Promise((resolve) => client.socket.write(Buffer.from([byte]), () => setTimeout(resolve, 1)));
    }
    expect(await client.ask()).toEqual(ONE);
  });

  test('a pipeline far longer than the buffers is answered in order', async () => {
    const client = await logIn();
    const padding = ' '.repeat(LIMITS.connectionBufferBytes / 50);
    client.send(...Array.from({ length: 2000 }, (_, i) => query(`SELECT ${i}${padding}`)));
    for (let i = 0; i < 2000; i++) expect((await client.ask())[1]).toBe(`D ${i}`);
  });

  test('long messages and rows take work memory, and give it back', async () => {
    const client = await node.createDatabase('tight', "work_memory = '4MB'");
    const refusal = { code: '53200', detail: 'reason=work_memory' };
    await expect(client.query('SELECT length($1)', ['x'.repeat(5e6)])).rejects.toMatchObject(refusal);
    const wide = `SELECT ${'x, '.repeat(30)}x FROM (SELECT repeat('x', 200000) AS x) AS one`;
    await expect(client.query(wide)).rejects.toMatchObject(refusal);
    for (let i = 0; i < 10; i++) {
      expect((await client.query('SELECT $1::text AS x', ['x'.repeat(6e5)])).rows[0].x).toHaveLength(6e5);
    }
  });

  test('a row past the limit is refused', async () => {
    const client = await node.createDatabase('roomy', 'work_memory = 0');
    const wide = `SELECT ${'x, '.repeat(32)}x FROM (SELECT repeat('x', ${LIMITS.resultRowBytes / 32}) AS x) AS one`;
    await expect(client.query(wide)).rejects.toMatchObject({ code: '54000' });
  });

  test('a client that does not read pauses its query', async () => {
    const client = await logIn();
    await client.ask(query('CREATE SEQUENCE progress'));
    client.send(query("SELECT nextval('progress'), repeat('x', 1000) FROM generate_series(1, 1000000)"));
    await client.next();
    const observer = await node.connect('shop');
    const draw = async (): Promise<number> =>
      Number((await observer.query("SELECT nextval('progress') AS n")).rows[0].n);
    await vi.waitFor(async () => {
      const before = await draw();
      await observer.query('SELECT pg_sleep(0.05)');
      expect(await draw()).toBe(before + 1);
    }, PATIENCE);
    expect(await draw()).toBeLessThan(100_000);
    client.socket.destroy();
  });

  test('a disconnect cancels the statement and frees its locks', async () => {
    const client = await logIn();
    await client.ask(query('CREATE TABLE held (id int PRIMARY KEY)'));
    await client.ask(query('BEGIN; INSERT INTO held VALUES (1)'));
    client.send(query('SELECT pg_sleep(1000)'));
    client.socket.end();
    expect(await node.query('INSERT INTO held VALUES (1) RETURNING id', 'shop')).toEqual([{ id: 1 }]);
  });
});

describe('COPY', () => {
  const data = (text: string): Buffer => message('d', Buffer.from(text));

  test('data may be cut anywhere, and comes back a row to a message', async () => {
    const client = await logIn();
    await client.ask(query('CREATE TABLE copied (id int PRIMARY KEY, name text)'));
    const load = [query('COPY copied FROM STDIN'), data('1\to'), message('H'), data('ne\n2\t\\N\n'), message('c')];
    expect(await client.ask(...load)).toEqual(['G', 'C COPY 2', 'Z I']);
    expect(await client.ask(query('COPY copied TO STDOUT'))).toEqual([
      ...['H', 'd 1\tone\n', 'd 2\t\\N\n', 'c'],
      ...['C COPY 2', 'Z I'],
    ]);
  });

  test('a failed COPY loads nothing, and its remaining data is ignored', async () => {
    const client = await logIn();
    await client.ask(query('CREATE TABLE spoiled (id int)'));
    const copy = query('COPY spoiled FROM STDIN');
    expect(await client.ask(copy, data('1\n'), message('f', 'changed my mind'))).toEqual(['G', 'ERROR 57014', 'Z I']);
    expect(await client.ask(copy, data('1\nx\n'), data('3\n'), message('c'))).toEqual(['G', 'ERROR 22P02', 'Z I']);
    expect(await client.ask(query('SELECT count(*) FROM spoiled'))).toContain('D 0');
  });
});

describe('CancelRequest', () => {
  async function cancel(key: Buffer): Promise<void> {
    const { socket } = await RawClient.open(node.pgPort);
    socket.write(message('', 80877102, key));
    await once(socket.resume(), 'close');
  }

  async function startCopy(): Promise<RawClient> {
    const client = await logIn();
    await client.ask(query('CREATE TABLE IF NOT EXISTS waiting (id int)'));
    client.send(query('COPY waiting FROM STDIN'));
    await client.untilReady('G');
    return client;
  }

  test('ends the running statement, and never the next', async () => {
    const client = await startCopy();
    await cancel(client.cancelKey);
    const [error] = await client.untilReady();
    expect(errorFields(error)).toMatchObject({ C: '57014', D: 'reason=killed' });
    await cancel(client.cancelKey);
    expect(await client.ask(query('SELECT 1'))).toEqual(ONE);
  });

  test('does nothing with the wrong secret', async () => {
    const client = await startCopy();
    await cancel(fields(client.cancelKey.readInt32BE(0), ~client.cancelKey.readInt32BE(4)));
    expect(await client.ask(message('c'))).toEqual(['C COPY 0', 'Z I']);
  });
});
