// PL/pgSQL that never ends, grows without bound, or is costly to read.

import { setTimeout as sleep } from 'node:timers/promises';
import { BRIEFLY, type Case, crowd, ENDLESS, list, nest, send } from './case.ts';

const block = (body: string, declarations = ''): string => `DO $body$ DECLARE ${declarations} BEGIN ${body} END $body$`;
const forever = (body: string, declarations = ''): string[] => [BRIEFLY, block(`LOOP ${body} END LOOP;`, declarations)];
const caught = (body: string): string => `BEGIN ${body} EXCEPTION WHEN query_canceled OR OTHERS THEN NULL; END;`;
const define = (heading: string, body: string): string =>
  `CREATE FUNCTION ${heading} LANGUAGE plpgsql AS $body$ BEGIN ${body} END $body$`;
const TABLE = 'CREATE TABLE t (id integer)';

export const PLPGSQL: Record<string, Case> = {
  'plpgsql-empty-loop': forever(''),
  'plpgsql-catches-all': forever(caught('LOOP END LOOP;')),
  'plpgsql-undoes-writes': [TABLE, ...forever(caught('INSERT INTO t SELECT generate_series(1, 20000); RAISE $$no$$;'))],
  'plpgsql-commits': [TABLE, ...forever('INSERT INTO t VALUES (1); COMMIT;')],
  'plpgsql-long-calls': forever("s := md5(repeat('x', 1000000)) || upper(repeat('y', 1000000));", 's text;'),
  'plpgsql-executes': forever("n := n + 1; EXECUTE format('SELECT 1 AS c%s', n);", 'n integer := 0;'),
  'plpgsql-recursion': [define('f(n integer) RETURNS integer', 'RETURN f(n + 1);'), 'SELECT f(0)'],
  'plpgsql-recursion-caught': [
    define('f() RETURNS void', `${caught('PERFORM f();')} PERFORM f();`),
    BRIEFLY,
    'SELECT f()',
  ],
  'plpgsql-recursion-with-values': [
    define('f(s text) RETURNS integer', "RETURN f(upper(s) || 'x');"),
    "SELECT f(repeat('x', 1000000))",
  ],
  'plpgsql-blocks-within-blocks': [
    define('f() RETURNS void', "EXECUTE 'DO $$ BEGIN PERFORM f(); END $$';"),
    'SELECT f()',
  ],
  'plpgsql-variables': crowd(
    4,
    block(
      'NULL;',
      list(2000, (i) => `v${i} text := repeat('x', 1000000) || ${i};`, ' '),
    ),
  ),
  'plpgsql-appends': forever("s := s || 'x';", "s text := '';"),
  'plpgsql-array-grows': block('LOOP a := a || repeat(random()::text, 100); END LOOP;', 'a text[];'),
  'plpgsql-endless-set': [
    define('f() RETURNS SETOF text', "LOOP RETURN NEXT repeat('x', 1000); END LOOP;"),
    'SET statement_timeout = 3000',
    'SELECT count(*) FROM f()',
  ],
  'plpgsql-holds-a-loop': [
    'SET statement_timeout = 3000',
    block(`FOR r IN SELECT repeat('x', 1000), n FROM ${ENDLESS} n LOOP COMMIT; END LOOP;`, 'r record;'),
  ],
  'plpgsql-cursors': block('LOOP c := NULL; OPEN c FOR SELECT 1; END LOOP;', 'c refcursor;'),
  'plpgsql-unread-notices': async (database) => {
    const client = await database.connect();
    client.connection.stream.pause();
    const sent = send(client, forever("RAISE NOTICE '%', repeat('x', 100000);"));
    await Promise.all([sent, sleep(1000).then(() => client.connection.stream.resume())]);
  },
  'plpgsql-many-statements': [
    'SET statement_timeout = 5000',
    block(
      list(20_000, (i) => `n := n + ${i};`, '\n'),
      'n bigint := 0;',
    ),
  ],
  'plpgsql-many-variables': [
    'SET statement_timeout = 5000',
    block(
      'NULL;',
      list(20_000, (i) => `v${i} integer;`, '\n'),
    ),
  ],
  'plpgsql-many-lines': block(`${'\n'.repeat(5_000_000)} NULL;`),
  'plpgsql-long-statement': block(`PERFORM 1 IN (${list(20_000, () => 'n')});`, 'n integer;'),
  'plpgsql-deep-blocks': block(nest(5000, 'NULL;', (inner) => `BEGIN ${inner} END;`)),
  'plpgsql-deep-names': block(
    nest(190, `PERFORM 1 IN (${list(20_000, (i) => `n.f${i}`)});`, (inner) => `DECLARE n record; BEGIN ${inner} END;`),
  ),
};
