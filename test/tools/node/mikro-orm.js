import assert from 'node:assert/strict';
import { EntityGenerator } from '@mikro-orm/entity-generator';
import { Migrator } from '@mikro-orm/migrations';
import { EntitySchema, LockMode, MikroORM, UniqueConstraintViolationException } from '@mikro-orm/postgresql';

function entities(isSecond) {
  const roles = isSecond ? ['reader', 'editor', 'admin'] : ['reader', 'admin'];
  const Author = new EntitySchema({
    name: 'Author',
    comment: 'Who writes',
    properties: {
      id: { type: 'uuid', primary: true, defaultRaw: 'gen_random_uuid()' },
      email: { type: 'string', length: isSecond ? 200 : 100, unique: true, comment: 'The login' },
      role: { enum: true, items: roles, nativeEnumName: 'role', default: 'reader' },
      mood: { enum: true, items: isSecond ? ['up', 'down', 'flat'] : ['up', 'down'], default: 'up' },
      created: { type: 'datetime', length: 3, defaultRaw: 'now()' },
      ...(isSecond ? { age: { type: 'smallint', nullable: true } } : { old: { type: 'blob', nullable: true } }),
    },
  });
  const Tag = new EntitySchema({
    name: 'Tag',
    properties: { id: { type: 'bigint', primary: true }, label: { type: 'text', unique: true } },
  });
  const Post = new EntitySchema({
    name: 'Post',
    properties: {
      id: { type: 'integer', primary: true },
      title: { type: 'string', index: isSecond },
      views: { type: isSecond ? 'bigint' : 'integer', default: 0 },
      price: { type: 'decimal', precision: 8, scale: 2, default: 0 },
      words: { type: 'string[]', nullable: true },
      data: { type: 'json', nullable: true },
      version: { type: 'integer', version: true },
      author: { kind: 'm:1', entity: () => Author, deleteRule: isSecond ? 'cascade' : 'restrict' },
      tags: { kind: 'm:n', entity: () => Tag, owner: true },
    },
    indexes: [{ name: 'post_data', properties: ['data'], type: 'gin' }],
    checks: [{ name: 'post_price', expression: isSecond ? 'views >= 0' : 'views > 0 or views = 0' }],
  });
  return { Author, Tag, Post };
}

async function migrate(clientUrl, path, isSecond) {
  const model = entities(isSecond);
  const orm = await MikroORM.init({
    clientUrl,
    entities: Object.values(model),
    extensions: [Migrator, EntityGenerator],
    migrations: { path, emit: 'cjs', snapshot: false, silent: true, fileName: () => `Migration${Number(isSecond)}` },
  });
  const { diff } = await orm.migrator.create();
  assert.equal((await orm.migrator.up()).length, 1);
  assert.equal(await orm.schema.getUpdateSchemaSQL({ wrap: false }), '');
  return { orm, diff, ...model };
}

export default async function live(url, folder) {
  const first = await migrate(url, folder, false);
  await first.orm.em.fork().transactional((em) => {
    const author = em.create(first.Author, { email: 'a@example.com', role: 'admin' });
    em.create(first.Post, { title: 'tea', words: ['x'], data: { a: { b: 1 } }, author, tags: [{ label: 'hot' }] });
  });
  await first.orm.close();

  const { orm, diff, Author, Post, Tag } = await migrate(url, folder, true);
  await orm.em.fork().transactional(async (em) => {
    await em.upsertMany(Author, [
      { email: 'a@example.com', age: 3 },
      { email: 'b@example.com', age: 4 },
    ]);
    const post = await em.findOneOrFail(Post, { data: { a: { b: 1 } } }, { lockMode: LockMode.PESSIMISTIC_WRITE });
    post.title = 'rice';
  });
  const em = orm.em.fork();
  const options = { populate: ['author', 'tags'], limit: 5, strategy: 'joined' };
  const [[post], count] = await em.findAndCount(Post, { words: { $contains: ['x'] }, tags: { label: 'hot' } }, options);
  assert.deepEqual([post.title, post.version, post.author.age, post.tags[0].label, count], ['rice', 2, 3, 'hot', 1]);
  await assert.rejects(em.insert(Tag, { label: 'hot' }), UniqueConstraintViolationException);
  assert.equal(await em.nativeDelete(Author, {}), 2);
  assert.equal(await em.count(Post), 0);

  const generated = await orm.entityGenerator.generate();
  assert.match(generated.join(), /gen_random_uuid/);
  await orm.schema.clear();
  await orm.schema.drop({ dropMigrationsTable: true });
  await orm.close();
  return { created: first.diff, altered: diff, generated };
}
