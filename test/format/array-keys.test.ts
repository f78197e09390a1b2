// `array-keys-1.stint` is a backup that format 1 took of MADE. Its keys of arrays had another form than today's.
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { stint } from '../support/command.ts';
import { TestNode } from '../support/node.ts';

const BACKUP = fileURLToPath(new URL('array-keys-1.stint', import.meta.url));
const MADE = `
  CREATE TABLE paths (owner int, path int[], note text UNIQUE, PRIMARY KEY (owner, path));
  INSERT INTO paths SELECT i % 2, ARRAY[i / 10, i % 10], 'n' || i FROM generate_series(1, 300) i;
  INSERT INTO paths VALUES (0, '{}', 'empty'), (0, '{NULL}', 'null');
  CREATE TABLE links (id int PRIMARY KEY, owner int, path int[], tags text[], FOREIGN KEY (owner, path) REFERENCES paths);
  CREATE INDEX ON links (tags DESC);
  INSERT INTO links VALUES (1, 1, '{0,1}', '{a,b}'), (2, 0, '{}', '{a}'), (3, 0, '{0,2}', NULL);
  CREATE TABLE hashed (k int[] PRIMARY KEY) PARTITION BY HASH (k);
  CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (modulus 2, remainder 0);
  CREATE TABLE hashed_1 PARTITION OF hashed FOR VALUES WITH (modulus 2, remainder 1);
  INSERT INTO hashed SELECT ARRAY[i] FROM generate_series(1, 20) i`;
/** The backup also has this view, written without the parentheses. */
const VIEW = 'CREATE VIEW second_tags AS SELECT (tags[2:3])[1] AS tag FROM links';

test('tables and indexes of format 1 that are keyed by arrays answer as new ones do', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.stop());
  expect(await stint(node, ['restore', BACKUP, '-q', '--as', 'old'])).toMatchObject({ exitCode: 0 });
  await (await node.createDatabase('new')).query(`${MADE}; ${VIEW}`);
  for (const sql of [
    "INSERT INTO paths VALUES (0, '[0:1]={0,2}', 'below'), (0, '{{0,2}}', 'above') RETURNING note",
    "SELECT note FROM paths WHERE owner = 0 AND path < '{0,5}' ORDER BY path",
    "SELECT path::text FROM paths WHERE note = 'n123'",
    "INSERT INTO paths VALUES (1, '{0,1}', 'again') ON CONFLICT (owner, path) DO UPDATE SET note = 'found' RETURNING note",
    "UPDATE links SET path = '{NULL}' WHERE tags = '{a}' RETURNING id",
    "SELECT k FROM hashed WHERE k = '{7}'",
    'SELECT k FROM hashed_1 ORDER BY k',
    'SELECT count(*) FROM paths',
    'SELECT tag FROM second_tags ORDER BY tag',
  ]) {
    const expected = await node.query(sql, 'new');
    expect(expected, sql).not.toEqual([]);
    expect(await node.query(sql, 'old'), sql).toEqual(expected);
  }
  expect(await node.query('CHECK DATABASE', 'old')).toEqual([]);
});
