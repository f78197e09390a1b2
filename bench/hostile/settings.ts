// Encodings, COPY's other forms, stored settings, extensions and the views of activity.

import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { from as copyFrom } from 'pg-copy-streams';
import { BRIEFLY, type Case, crowd, ENDLESS, list, send } from './case.ts';

const CRYPTO = 'CREATE EXTENSION pgcrypto';
const LONG_TEXT = 'repeat(chr(34920), 1000000)';
const BINARY_HEADER = Buffer.from('PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0', 'latin1');

function loading(options: string, pieces: () => Iterable<Buffer>): Case {
  return async (database) => {
    const client = await database.connect();
    await send(client, ['CREATE TABLE t (d date)', 'SET statement_timeout = 1500']);
    await pipeline(Readable.from(pieces()), client.query(copyFrom(`COPY t FROM STDIN (${options})`)));
  };
}

function repeated(piece: Buffer, head = Buffer.alloc(0)): () => Iterable<Buffer> {
  return () => [head, ...Array<Buffer>(40).fill(Buffer.alloc(piece.length * 50_000, piece))];
}

export const SETTINGS: Record<string, Case> = {
  'encoding-long-value': ['SET client_encoding = GB18030', `SELECT ${LONG_TEXT}`],
  'encoding-each': [list(4, (i) => `SELECT convert_to('a', '${['SJIS', 'BIG5', 'UHC', 'EUC_JP'][i]}')`, '; ')],
  'encoding-long-call': `SELECT length(convert_to(${LONG_TEXT}, 'SJIS'))`,
  'style-long-bytea': ['SET bytea_output = escape', "SELECT decode(repeat('00', 4000000), 'hex')"],
  'copy-skipped-rows': loading('ON_ERROR ignore, LOG_VERBOSITY verbose', repeated(Buffer.from('x\n'))),
  'copy-encoded-rows': loading("ENCODING 'GB18030'", repeated(Buffer.from('1/2/24\n'))),
  'copy-binary-rows': loading('FORMAT binary', repeated(Buffer.from('0001ffffffff', 'hex'), BINARY_HEADER)),
  'copy-binary-field': loading('FORMAT binary', () => [BINARY_HEADER, Buffer.from('00017fffffff', 'hex')]),
  'stored-settings': async (database) => {
    const statements = Array.from({ length: 2000 }, (_, i) => `ALTER DATABASE ${database.name} SET app.s${i} = 1`);
    await send(await database.connect(), statements);
  },
  'crypt-cost': [CRYPTO, BRIEFLY, "SELECT crypt('pw', gen_salt('bf', 31))"],
  'crypt-rounds': [CRYPTO, BRIEFLY, "SELECT crypt(repeat('x', 1024), gen_salt('sha512crypt', 999999999))"],
  'crypt-many': [CRYPTO, BRIEFLY, `SELECT count(crypt(n::text, 'ab')) FROM ${ENDLESS} n`],
  'digest-long': [CRYPTO, "SELECT digest(repeat('x', 16000000), 'sha3-512')"],
  'activity-views': crowd(100, [
    'SELECT count(pg_advisory_lock_shared(n)) FROM generate_series(1, 200) n',
    BRIEFLY,
    'SELECT count(*) FROM pg_locks, LATERAL (SELECT pg_blocking_pids(pid) FROM pg_stat_activity OFFSET 0) a',
  ]),
};
