// Query builders, each through its own migrator and then as an application uses it.
import { fileURLToPath } from 'node:url';
import { eq, relations } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { migrate } from 'drizzle-orm/node-postgres/migrator';
import { integer, pgEnum, pgTable, text, timestamp, uuid } from 'drizzle-orm/pg-core';
import knex, { type Knex } from 'knex';
import { Kysely, Migrator, PostgresDialect } from 'kysely';
import { jsonArrayFrom } from 'kysely/helpers/postgres';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { TestNode } from '../support/node.ts';

let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start();
  for (const name of ['knex', 'kysely', 'drizzle']) await node.query(`CREATE DATABASE ${name}`);
});
afterAll(() => node.stop());

test('knex', async () => {
  const steps: Record<string, Knex.Migration> = {
    tables: {
      up: ({ schema }) =>
        schema
          .createTable('authors', (table) => {
            table.increments();
            table.string('name').notNullable().unique().comment('As printed');
            table.boolean('active').defaultTo(true);
            table.timestamps(true, true);
          })
          .createTable('books', (table) => {
            table.increments();
            table.integer('author').references('authors.id').onDelete('CASCADE').index();
            table.enu('state', ['draft', 'sold']).defaultTo('draft');
            table.string('length');
          }),
      down: ({ schema }) => schema.dropTable('books').dropTable('authors'),
    },
    pages: {
      async up({ schema }) {
        await schema
          .alterTable('books', (table) => table.integer('length').notNullable().defaultTo(1).alter())
          .alterTable('books', (table) => table.renameColumn('length', 'pages'));
      },
      down: ({ schema }) => schema.alterTable('books', (table) => table.dropColumn('pages')),
    },
  };
  const migrationSource: Knex.MigrationSource<string> = {
    getMigrations: async () => Object.keys(steps),
    getMigrationName: (name) => name,
    getMigration: async (name) => steps[name],
  };
  const db = knex({ client: 'pg', connection: node.url('knex'), migrations: { migrationSource } });
  onTestFinished(() => db.destroy());
  expect(await db.migrate.latest()).toEqual([1, ['tables', 'pages']]);
  expect(await db.migrate.latest()).toEqual([1, []]);
  expect(await db('books').columnInfo('pages')).toMatchObject({ type: 'integer', nullable: false, defaultValue: '1' });

  await db.transaction(async (tx) => {
    const [ann, bo] = await tx('authors').insert([{ name: 'Ann' }, { name: 'Bo', active: false }], 'id');
    await tx('books').insert([{ author: ann.id, pages: 200 }, { author: bo.id }]);
  });
  const failing = db.transaction(async (tx) => {
    await tx('authors').del();
    await tx('books').insert({ state: 'lost' });
  });
  await expect(failing).rejects.toMatchObject({ code: '23514' });
  expect(await db('books').where('pages', '>', 100).update({ state: 'sold' })).toBe(1);
  expect(await db('authors').where({ active: false }).del()).toBe(1);
  expect(await db('books').leftJoin('authors', 'authors.id', 'author').select('name', 'state', 'pages')).toEqual([
    { name: 'Ann', state: 'sold', pages: 200 },
  ]);
  expect(await db.migrate.rollback()).toEqual([1, ['pages', 'tables']]);
  expect(await db.schema.hasTable('authors')).toBe(false);
});

test('Kysely', async () => {
  type Tables = { authors: { id?: number; name: string }; books: { title: string; author?: number; sold?: number } };
  const open = () => {
    const pool = new pg.Pool({ connectionString: node.url('kysely') });
    const opened = new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
    onTestFinished(() => opened.destroy());
    return opened;
  };
  async function up({ schema }: Kysely<unknown>) {
    await schema
      .createTable('authors')
      .addColumn('id', 'serial', (column) => column.primaryKey())
      .addColumn('name', 'text', (column) => column.notNull())
      .execute();
    await schema
      .createTable('books')
      .addColumn('title', 'text', (column) => column.primaryKey())
      .addColumn('author', 'integer', (column) => column.references('authors.id').onDelete('cascade'))
      .addColumn('sold', 'integer', (column) => column.defaultTo(0))
      .execute();
  }
  const provider = { getMigrations: async () => ({ tables: { up } }) };
  const migrateWith = (db: Kysely<Tables>) => new Migrator({ db, provider }).migrateToLatest();
  const db = open();
  // Two instances of an application start at once, and its advisory lock lets only one migrate.
  const both = await Promise.all([migrateWith(db), migrateWith(open())]);
  expect(both.flatMap(({ error, results }) => error ?? results)).toEqual([
    { migrationName: 'tables', direction: 'Up', status: 'Success' },
  ]);
  expect(await migrateWith(db)).toEqual({ results: [] });
  const authors = (await db.introspection.getTables()).find(({ name }) => name === 'authors');
  expect(authors?.columns[0]).toMatchObject({ name: 'id', dataType: 'int4', isAutoIncrementing: true });

  const serializable = db.transaction().setIsolationLevel('serializable');
  await serializable.execute(async (tx) => {
    for (const name of ['Ann', 'Bo']) {
      const { id } = await tx.insertInto('authors').values({ name }).returning('id').executeTakeFirstOrThrow();
      await tx
        .insertInto('books')
        .values({ title: `${name}'s`, author: id })
        .execute();
    }
  });
  const failing = serializable.execute(async (tx) => {
    await tx.deleteFrom('authors').execute();
    await tx.insertInto('books').values({ title: 'Orphan', author: 1 }).execute();
  });
  await expect(failing).rejects.toMatchObject({ code: '23503' });
  const again = db.insertInto('books').values({ title: "Ann's" });
  await again.onConflict((conflict) => conflict.column('title').doUpdateSet({ sold: 5 })).execute();
  await db
    .updateTable('books')
    .set((row) => ({ sold: row('sold', '+', 1) }))
    .execute();
  expect(await db.deleteFrom('authors').where('name', '=', 'Bo').executeTakeFirst()).toEqual({ numDeletedRows: 1n });
  const joined = db.selectFrom('books').leftJoin('authors', 'id', 'author').select(['name', 'sold']).limit(5);
  const titles = jsonArrayFrom(db.selectFrom('books').select('title')).as('titles');
  expect(await joined.select(titles).execute()).toEqual([{ name: 'Ann', sold: 6, titles: [{ title: "Ann's" }] }]);
});

test('Drizzle', async () => {
  const state = pgEnum('state', ['draft', 'sold', 'lost']);
  const authors = pgTable('authors', {
    id: integer().primaryKey().generatedAlwaysAsIdentity(),
    name: text().notNull().unique(),
    joined: timestamp({ withTimezone: true }).defaultNow(),
  });
  const books = pgTable('books', {
    id: uuid().primaryKey().defaultRandom(),
    author: integer().references(() => authors.id, { onDelete: 'cascade' }),
    state: state().default('draft'),
    title: text(),
  });
  const schema = {
    authors,
    books,
    ofAuthors: relations(authors, ({ many }) => ({ books: many(books) })),
    ofBooks: relations(books, ({ one }) => ({
      by: one(authors, { fields: [books.author], references: [authors.id] }),
    })),
  };
  const db = drizzle(node.url('drizzle'), { schema });
  onTestFinished(() => db.$client.end());
  const migrationsFolder = fileURLToPath(new URL('drizzle', import.meta.url));
  await migrate(db, { migrationsFolder });
  await migrate(db, { migrationsFolder });
  expect(await node.query('SELECT id FROM drizzle.__drizzle_migrations', 'drizzle')).toEqual([{ id: 1 }, { id: 2 }]);

  await db.transaction(async (tx) => {
    const added = await tx
      .insert(authors)
      .values([{ name: 'Ann' }, { name: 'Bo' }])
      .returning();
    await tx.insert(books).values(added.map(({ id, name }) => ({ author: id, title: `${name}'s` })));
    const nested = tx.transaction(async (inner) => {
      await inner.delete(books);
      await inner.insert(authors).values({ name: 'Ann' });
    });
    await expect(nested).rejects.toMatchObject({ cause: { code: '23505' } });
  });
  await db.update(books).set({ state: 'lost' }).where(eq(books.author, 1));
  expect((await db.delete(authors).where(eq(authors.name, 'Bo'))).rowCount).toBe(1);
  const joined = db.select({ name: authors.name, state: books.state }).from(books);
  expect(await joined.leftJoin(authors, eq(authors.id, books.author))).toEqual([{ name: 'Ann', state: 'lost' }]);
  const tree = await db.query.authors.findMany({ with: { books: { with: { by: true }, limit: 5 } } });
  expect(tree).toMatchObject([{ name: 'Ann', books: [{ title: "Ann's", by: { id: 1, joined: tree[0].joined } }] }]);
});
