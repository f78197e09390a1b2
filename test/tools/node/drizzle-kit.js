import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { eq, sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';

const schemaOf = (isSecond) => `
import { relations, sql } from 'drizzle-orm';
import * as p from 'drizzle-orm/pg-core';
export const role = p.pgEnum('role', ['reader', ${isSecond ? "'editor', " : ''}'admin']);
export const tickets = p.pgSequence('tickets', { startWith: 100, increment: ${isSecond ? 5 : 1} });
export const authors = p.pgTable('authors', {
  id: p.integer().primaryKey().generatedAlwaysAsIdentity(),
  email: p.varchar({ length: ${isSecond ? 200 : 100} }).notNull().unique(),
  role: role().default('reader'),
  token: p.uuid().defaultRandom(),
  created: p.timestamp({ withTimezone: true }).defaultNow(),
  ${isSecond ? 'age: p.smallint(),' : ''}
});
export const posts = p.pgTable('posts', {
  id: p.serial().primaryKey(),
  author: p.integer().references(() => authors.id, { onDelete: '${isSecond ? 'cascade' : 'restrict'}' }),
  title: p.text()${isSecond ? '.notNull()' : ''},
  price: p.numeric({ precision: 8, scale: 2 }),
  words: p.text().array(),
  data: p.jsonb(),
}, (t) => [p.index('by_title').on(t.title${isSecond ? ', t.author' : ''}), p.index('by_data').using('gin', t.data),
  p.check('priced', sql\`price >= 0\`)]);
export const titles = p.pgView('titles').as((query) => query.select({ title: posts.title }).from(posts));
export const written = relations(authors, ({ many }) => ({ posts: many(posts) }));
export const by = relations(posts, ({ one }) => ({ by: one(authors, { fields: [posts.author], references: [authors.id] }) }));`;

export default async function live(url, cwd) {
  const kit = async (command, ...flags) => {
    const args = [resolve('node_modules/drizzle-kit/bin.cjs'), command, ...flags];
    const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { cwd });
    assert.equal(stderr, '');
    return stdout;
  };
  const config = { dialect: 'postgresql', schema: './schema.js', out: './out', dbCredentials: { url } };
  await writeFile(join(cwd, 'drizzle.config.json'), JSON.stringify(config));
  await writeFile(join(cwd, 'schema.js'), schemaOf(false));
  await kit('generate');
  await kit('migrate');
  await writeFile(join(cwd, 'schema.js'), schemaOf(true));
  assert.match(await kit('push', '--force'), /Changes applied/);
  assert.match(await kit('push', '--verbose'), /No changes detected/);

  const schema = await import(join(cwd, 'schema.js'));
  const { authors, posts } = schema;
  const db = drizzle(url, { schema });
  await db.transaction(async (tx) => {
    const [{ id }] = await tx.insert(authors).values({ email: 'a@example.com', role: 'editor' }).returning();
    await tx.insert(posts).values({ author: id, title: 'tea', price: '1', words: ['x'], data: { a: 1 } });
    await tx
      .update(posts)
      .set({ price: sql`${posts.price} + 1` })
      .where(eq(posts.author, id));
  });
  const [author] = await db.query.authors.findMany({ columns: { role: true }, with: { posts: true } });
  assert.deepEqual([author.role, author.posts[0].words, Number(author.posts[0].price)], ['editor', ['x'], 2]);
  await db.delete(authors);
  assert.equal(await db.$count(posts), 0);
  await db.$client.end();

  await kit('pull', '--dialect=postgresql', `--url=${url}`, '--out=pulled');
  // Tables come in the order in which their queries were answered.
  const pulled = (await readFile(join(cwd, 'pulled/schema.ts'), 'utf8')).split('\n').slice(1).sort();
  return { author, pulled };
}
