import assert from 'node:assert/strict';
import { ArrayContains, DataSource, EntitySchema, ILike } from 'typeorm';

function entities(isSecond) {
  const author = new EntitySchema({
    name: 'author',
    columns: {
      id: { type: 'uuid', primary: true, generated: 'uuid' },
      email: { type: 'citext', unique: true, comment: 'The login' },
      name: { type: 'varchar', length: 50, nullable: isSecond },
      role: { type: 'enum', enum: isSecond ? ['reader', 'editor', 'admin'] : ['reader', 'admin'], default: 'reader' },
      created: { type: 'timestamptz', precision: 3, createDate: true },
      deleted: { type: 'timestamp', deleteDate: true, nullable: true },
      version: { type: 'int', version: true },
      extras: { type: 'hstore', hstoreType: 'object', nullable: true },
      ...(isSecond ? { address: { type: 'inet', nullable: true } } : { old: { type: 'bytea', nullable: true } }),
    },
  });
  const tag = new EntitySchema({
    name: 'tag',
    schema: 'public',
    columns: { id: { type: 'bigint', primary: true, generated: 'identity' }, label: { type: 'text' } },
    uniques: [{ columns: ['label'] }],
  });
  const post = new EntitySchema({
    name: 'post',
    columns: {
      id: { type: 'int', primary: true, generated: true },
      title: { type: 'text' },
      loud: { type: 'text', generatedType: 'STORED', asExpression: 'upper(title)', insert: false, update: false },
      price: { type: 'numeric', precision: isSecond ? 12 : 8, scale: 2, default: isSecond ? 1 : 0 },
      words: { type: 'text', array: true, default: [] },
      data: { type: 'jsonb', default: { a: 1 } },
      during: { type: 'tstzrange', nullable: true },
    },
    relations: {
      author: { type: 'many-to-one', target: 'author', onDelete: isSecond ? 'CASCADE' : 'RESTRICT' },
      tags: { type: 'many-to-many', target: 'tag', joinTable: true, cascade: true },
    },
    indices: [{ columns: ['title'], unique: isSecond, where: 'price > 0' }],
    checks: [{ expression: 'price >= 0' }],
    exclusions: [{ expression: 'USING gist (during WITH &&)' }],
  });
  const titles = new EntitySchema({
    name: 'titles',
    type: 'view',
    expression: 'SELECT id, title FROM post',
    columns: { id: { type: 'int' }, title: { type: 'text' } },
  });
  return [author, tag, post, titles];
}

/** As `migration:generate` and then `migration:run` do. */
async function migrate(url, isSecond) {
  const source = await new DataSource({ type: 'postgres', url, entities: entities(isSecond) }).initialize();
  const pending = async () => (await source.driver.createSchemaBuilder().log()).upQueries;
  await source.driver.createSchemaBuilder().createMetadataTableIfNecessary(source.createQueryRunner());
  const queries = await pending();
  const up = async (runner) => {
    for (const { query, parameters } of queries) await runner.query(query, parameters);
  };
  source.migrations.push({ name: `Step170000000000${Number(isSecond)}`, up });
  assert.equal((await source.runMigrations()).length, 1);
  assert.deepEqual(await pending(), []);
  return [source, queries.map(({ query }) => query)];
}

export default async function live(url) {
  const [first, created] = await migrate(url, false);
  await first.transaction('SERIALIZABLE', async (db) => {
    const author = await db.save('author', { email: 'A@example.com', name: 'A', role: 'admin', extras: { k: 'v' } });
    await db.save('post', { title: 'tea', words: ['x'], author, tags: [{ label: 'hot' }, { label: 'wet' }] });
  });
  await first.destroy();

  const [source, altered] = await migrate(url, true);
  const posts = await source.transaction(async (db) => {
    await db.upsert('author', { email: 'a@example.com', name: 'B' }, ['email']);
    await db.findOne('post', { where: { id: 1 }, lock: { mode: 'pessimistic_write', onLocked: 'skip_locked' } });
    await db.increment('post', { id: 1 }, 'price', 2);
    await assert.rejects(
      db.transaction((inner) => inner.insert('tag', { label: 'hot' })),
      { code: '23505' },
    );
    const where = { title: ILike('T%'), words: ArrayContains(['x']) };
    return db.findAndCount('post', { where, relations: { author: true, tags: true }, take: 5, order: { id: 'ASC' } });
  });
  const [[{ author, tags, loud, price }], count] = posts;
  assert.deepEqual(
    [author.name, author.extras, tags.length, loud, price, count],
    ['B', { k: 'v' }, 2, 'TEA', '2.00', 1],
  );
  await source.manager.softDelete('author', author.id);
  assert.equal(await source.manager.count('author'), 0);
  await source.manager.delete('author', author.id);
  assert.deepEqual(await source.manager.find('titles'), []);

  const runner = source.createQueryRunner();
  const byName = (a, b) => a.name.localeCompare(b.name);
  const tables = (await runner.getTables(['author', 'post', 'tag', 'post_tags_tag'])).sort(byName);
  for (const list of tables.flatMap(({ columns, indices, foreignKeys }) => [columns, indices, foreignKeys])) {
    list.sort(byName);
  }
  await source.dropDatabase();
  assert.equal(await runner.hasTable('post'), false);
  await source.destroy();
  return { created, altered, tables };
}
