// Prisma's native engine is a download, so its commands are replaced by the same calls of its WebAssembly build.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { neonConfig } from '@neondatabase/serverless';
import { PrismaNeonHttp } from '@prisma/adapter-neon';
import { PrismaPg } from '@prisma/adapter-pg';
import { bindMigrationAwareSqlAdapterFactory, ColumnTypeEnum } from '@prisma/driver-adapter-utils';
import * as glue from '@prisma/schema-engine-wasm/schema_engine_bg';

const wasm = await readFile('node_modules/@prisma/schema-engine-wasm/schema_engine_bg.wasm');
const { instance } = await WebAssembly.instantiate(wasm, { './schema_engine_bg.js': glue });
glue.__wbg_set_wasm(instance.exports);
instance.exports.__wbindgen_start();

const HEAD = `
generator client {
  provider = "prisma-client-js"
  output = "prisma-client"
  previewFeatures = ["relationJoins"]
}
datasource db {
  provider = "postgresql"
}`;

const modelOf = (isSecond) => `${HEAD}
enum Role {
  ${isSecond ? 'READER\nEDITOR\nADMIN' : 'READER\nADMIN\nGUEST'}
}
model Author {
  id Int @id @default(autoincrement())
  email String @unique @db.VarChar(${isSecond ? 200 : 100})
  role Role @default(READER)
  token String @default(dbgenerated("gen_random_uuid()")) @db.Uuid
  created DateTime @default(now())
  ${isSecond ? 'age Int? @db.SmallInt' : 'old Bytes?'}
  posts Post[]
}
model Post {
  id BigInt @id @default(autoincrement())
  title String${isSecond ? '' : '?'}
  views ${isSecond ? 'BigInt' : 'Int'} @default(0)
  price Decimal @default(1.5) @db.Decimal(8, 2)
  words String[] @default(["a", "b"])
  data Json @default("{}")
  authorId Int
  author Author @relation(fields: [authorId], references: [id]${isSecond ? ', onDelete: Cascade' : ''})
  tags Tag[]
  @@index([title(sort: Desc), authorId], map: "${isSecond ? 'newer' : 'older'}")
  @@index([data(ops: JsonbPathOps)], type: Gin)
}
model Tag {
  label String @id
  posts Post[]
}`;

/** On any server the adapter refuses the types "char" and name, which the engine reads from the catalogs. */
class CatalogAdapter extends PrismaPg {
  async connect() {
    const adapter = await super.connect();
    const [performIO, queryRaw] = [adapter.performIO.bind(adapter), adapter.queryRaw.bind(adapter)];
    const characters = new WeakMap();
    adapter.performIO = async (query) => {
      const result = await performIO(query);
      characters.set(
        query,
        result.fields.map(({ dataTypeID }) => dataTypeID === 18),
      );
      for (const field of result.fields) field.dataTypeID = AS_TEXT[field.dataTypeID] ?? field.dataTypeID;
      return result;
    };
    adapter.queryRaw = async (query) => {
      const result = await queryRaw(query);
      const columnTypes = result.columnTypes.map((type, i) =>
        characters.get(query)[i] ? ColumnTypeEnum.Character : type,
      );
      return { ...result, columnTypes };
    };
    return adapter;
  }
}
const AS_TEXT = { 18: 25, 19: 25, 1002: 1009, 1003: 1009 };

const filters = { externalTables: [], externalEnums: [] };
const filesOf = (content) => ({ files: [{ path: 'schema.prisma', content }] });

await writeFile('schema.prisma', modelOf(true));
// The variable names a program that `generate` never runs, so that it downloads none.
const env = { ...process.env, PRISMA_SCHEMA_ENGINE_BINARY: '/bin/true' };
await promisify(execFile)(process.execPath, ['node_modules/prisma/build/index.js', 'generate'], { env });
const { PrismaClient } = await import(resolve('prisma-client/index.js'));

export default async function live(connectionString, folder) {
  const adapter = new PrismaPg({ connectionString });
  const options = { datamodels: [['schema.prisma', modelOf(true)]] };
  const engine = await glue.SchemaEngine.new(
    options,
    () => {},
    bindMigrationAwareSqlAdapterFactory(new CatalogAdapter({ connectionString })),
  );
  const lockfile = { path: 'migration_lock.toml', content: 'provider = "postgresql"' };
  const migrationsList = { baseDir: folder, lockfile, shadowDbInitScript: '', migrationDirectories: [] };
  const introspect = () =>
    engine.introspect({
      schema: filesOf(HEAD),
      baseDirectoryPath: folder,
      force: false,
      compositeTypeDepth: 0,
      namespaces: null,
    });

  const from = { tag: 'empty' };
  const to = { tag: 'schemaDatamodel', ...filesOf(modelOf(false)) };
  const { stdout: script } = await engine.diff({ from, to, script: true, exitCode: null, filters });
  const migrationFile = { path: 'migration.sql', content: { tag: 'ok', value: script } };
  migrationsList.migrationDirectories.push({ path: '1_first', migrationFile });
  assert.deepEqual((await engine.applyMigrations({ migrationsList, filters })).appliedMigrationNames, ['1_first']);
  assert.deepEqual((await engine.applyMigrations({ migrationsList, filters })).appliedMigrationNames, []);
  const db = new PrismaClient({ adapter });
  await db.$executeRaw`INSERT INTO "Author" (email, role) VALUES (${'a@example.com'}, 'ADMIN')`;

  const push = (isSecond) => engine.schemaPush({ force: true, schema: filesOf(modelOf(isSecond)), filters });
  assert.equal((await push(false)).executedSteps, 0);
  const pushed = await push(true);
  assert.notEqual(pushed.executedSteps, 0);
  assert.equal((await push(true)).executedSteps, 0);

  await db.$transaction(
    async (tx) => {
      await tx.author.upsert({
        where: { email: 'a@example.com' },
        create: { email: 'a@example.com' },
        update: { age: 3 },
      });
      const tags = { connectOrCreate: { where: { label: 'hot' }, create: { label: 'hot' } } };
      const posts = { create: { title: 'Tea', data: { a: { b: [1] } }, tags } };
      await tx.author.create({ data: { email: 'b@example.com', role: 'EDITOR', posts } });
      await tx.post.updateMany({
        where: { data: { path: ['a', 'b'], array_contains: [1] } },
        data: { views: { increment: 2 }, words: { push: 'c' } },
      });
    },
    { isolationLevel: 'Serializable', maxWait: 60_000, timeout: 60_000 },
  );
  await assert.rejects(db.tag.create({ data: { label: 'hot' } }), { code: 'P2002' });
  const authors = await db.author.findMany({
    where: { posts: { some: { title: { startsWith: 't', mode: 'insensitive' }, words: { has: 'c' } } } },
    select: { role: true, posts: { include: { tags: true }, take: 2 }, _count: true },
  });
  assert.deepEqual(
    authors.map(({ posts: [post] }) => [post.views, post.tags]),
    [[2n, [{ label: 'hot' }]]],
  );
  const groups = await db.author.groupBy({ by: ['role'], _count: true, _avg: { age: true }, orderBy: { role: 'asc' } });

  if (connectionString === process.env.STINT_URL) {
    neonConfig.fetchEndpoint = process.env.STINT_SQL_ENDPOINT;
    const overHttp = new PrismaClient({ adapter: new PrismaNeonHttp(connectionString, {}) });
    const query = { include: { posts: true }, orderBy: { id: 'asc' } };
    assert.deepEqual(await overHttp.author.findMany(query), await db.author.findMany(query));
  }
  await db.author.deleteMany();
  assert.equal(await db.post.count(), 0);
  await db.$disconnect();

  await engine.dbExecute({ script: 'CREATE EXTENSION citext', datasourceType: { tag: 'url', url: connectionString } });
  const pulled = (await introspect()).schema.files[0].content.split('\n');
  await engine.reset({ filter: filters });
  return { pushed, authors, groups, pulled };
}
