// Which changes to a schema a plan outlasts.
import { beforeAll, expect, test } from 'vitest';
import { complete } from '../../src/base/task.ts';
import { loadParser, parseQuery } from '../../src/sql/parse/parser.ts';
import { planStatement } from '../../src/sql/planner.ts';
import { Schema } from '../../src/sql/schema/schema.ts';
import { WatchedSchema } from '../../src/sql/schema/watch.ts';

const [FIRST, SECOND, MOOD, READ] = [20_001, 20_002, 20_003, 20_005];
const mood = { kind: 'type', form: 'enum', oid: MOOD, arrayOid: MOOD + 1, namespace: SECOND, name: 'mood', labels: [] };
const table = (oid, namespace, name) => ({
  ...{
    kind: 'table',
    oid,
    namespace,
    name,
    key: [0],
    storage: { id: oid, residence: 'disk' },
    checks: [],
    foreignKeys: [],
  },
  columns: [
    { name: 'id', type: 23, typmod: -1 },
    { name: 'mood', type: MOOD, typmod: -1 },
  ],
});
const index = (of) => ({ kind: 'index', oid: 20_010, namespace: SECOND, name: 'i', table: of, parts: [] });

beforeAll(loadParser);

test.each([
  ['a new table', true, table(20_009, SECOND, 'new')],
  ['a change to another table', true, table(READ + 1, SECOND, 'renamed')],
  ["another table's new index", true, index(READ + 1)],
  ['a change to its table', false, table(READ, SECOND, 't')],
  ["its table's new index", false, index(READ)],
  ['a table of the same name earlier in the search path', false, table(20_009, FIRST, 't')],
  ["a new label of its column's type", false, { ...mood, labels: [{ label: 'glad', rank: 1 }] }],
  ['a rename of its schema', false, { kind: 'namespace', oid: SECOND, name: 'third' }],
])('after %s, that a plan is kept is %s', async (_, isKept, object) => {
  const schema = new Schema();
  schema.put({ kind: 'namespace', oid: FIRST, name: 'first' });
  schema.put({ kind: 'namespace', oid: SECOND, name: 'second' });
  for (const one of [mood, table(READ, SECOND, 't'), table(READ + 1, SECOND, 'other')]) schema.put(one);
  const watched = new WatchedSchema(schema);
  const env = {
    schema: watched,
    searchPath: ['first', 'second'],
    context: {},
    systemRelation() {},
    literalAt() {},
    rowCount: () => 1,
  };
  const planned = await complete(planStatement(parseQuery('SELECT * FROM t'), env));
  const kept = watched.keep(planned);
  const changed = schema.fork();
  changed.put(object);
  expect([kept?.resultIn(schema), kept?.resultIn(changed)]).toEqual([planned, isKept ? planned : undefined]);
});
