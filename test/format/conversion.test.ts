// Objects of format 1 that the stored fixtures lack, converted in memory.
import { beforeAll, expect, test } from 'vitest';
import { Conversion } from '../../src/commands/ddl/migrate-schema-1/convert.ts';
import { TextReader } from '../../src/commands/ddl/migrate-schema-1/texts.ts';
import { loadParser } from '../../src/sql/parse/parser.ts';
import { Schema } from '../../src/sql/schema/schema.ts';
import { Types } from '../../src/sql/types/registry/builtin.ts';

const PUBLIC = { kind: 'namespace', oid: 2200, name: 'public' };

const table = (oid: number, name: string, rest = {}) => ({
  ...{ kind: 'table', oid, namespace: PUBLIC.oid, name, storage: { id: oid, residence: 'disk' } },
  ...{ columns: [{ name: 'a', type: Types.int4.oid, typmod: -1, notNull: true }], key: [0] },
  ...{ checks: [], foreignKeys: [], ...rest },
});

function convert(...objects) {
  const schema = new Schema();
  const warnings: string[] = [];
  let oid = 30_000;
  const reader = new TextReader(schema, 'shop', (warning) => warnings.push(warning));
  Array.from(new Conversion(schema, reader, () => ++oid).run([PUBLIC, ...objects]));
  expect(warnings).toEqual([]);
  return schema;
}

beforeAll(loadParser);

test("a NOT NULL gives way to a check of its name, and a partition shares its parent's", () => {
  const schema = convert(
    table(20_000, 't', {
      checks: [{ name: 't_a_not_null', expression: 'a IS NOT NULL' }],
      partitioning: { strategy: 'list', key: [{ column: 0 }] },
    }),
    table(20_001, 'part', { partitionOf: { parent: 20_000, bound: { kind: 'default' } } }),
  );
  const [parent, partition] = [20_000, 20_001].map((oid) => schema.get('table', oid).columns[0].notNull);
  expect(parent?.name).toBe('t_a_not_null1');
  expect(partition).toEqual(parent);
});

test('a view of the whole row of a join still reads its table', () => {
  const schema = convert(table(20_000, 't'), {
    ...{ kind: 'view', oid: 20_001, namespace: PUBLIC.oid, name: 'v' },
    columns: [{ name: 'to_jsonb', type: Types.jsonb.oid, typmod: -1 }],
    query: 'SELECT to_jsonb(j) FROM (t JOIN t u USING (a)) j',
    references: [{ written: 't', relation: 20_000, columns: ['a'] }],
  });
  expect(schema.get('view', 20_001).query.uses).toContainEqual({ object: 20_000, position: 0 });
});
