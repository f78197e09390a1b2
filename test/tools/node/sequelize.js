import assert from 'node:assert/strict';
import { DataTypes, Op, Sequelize, UniqueConstraintError } from 'sequelize';

function define(url, isSecond) {
  const db = new Sequelize(url, { logging: false });
  const Author = db.define(
    'author',
    {
      email: { type: DataTypes.STRING(isSecond ? 200 : 100), allowNull: false, comment: 'The login' },
      role: { type: DataTypes.ENUM('reader', ...(isSecond ? ['editor'] : []), 'admin'), defaultValue: 'reader' },
      moods: DataTypes.ARRAY(DataTypes.TEXT),
      ...(isSecond ? { age: DataTypes.SMALLINT } : { old: DataTypes.BLOB }),
    },
    { paranoid: true, indexes: [{ unique: true, fields: ['email'] }] },
  );
  const Post = db.define(
    'post',
    {
      title: DataTypes.TEXT,
      views: { type: isSecond ? DataTypes.BIGINT : DataTypes.INTEGER, defaultValue: 0 },
      data: DataTypes.JSONB,
      pages: DataTypes.RANGE(DataTypes.INTEGER),
    },
    { indexes: [{ fields: ['data'], using: 'gin', operator: 'jsonb_path_ops' }] },
  );
  Author.hasMany(Post, { onDelete: 'CASCADE' });
  Post.belongsTo(Author);
  return { db, Author, Post };
}

export default async function live(url) {
  const first = define(url, false);
  await first.db.sync();
  const posts = [{ title: 'tea', data: { a: { b: 1 } }, pages: [1, 9] }];
  await first.Author.create({ email: 'a@example.com', moods: ['up'], posts }, { include: first.Post });
  await first.db.close();

  const { db, Author, Post } = define(url, true);
  await db.sync({ alter: true });
  const queries = db.getQueryInterface();
  const describe = async () => ({
    columns: [await queries.describeTable('authors'), await queries.describeTable('posts')],
    indexes: [await queries.showIndex('authors'), await queries.showIndex('posts')],
    keys: await queries.getForeignKeyReferencesForTable('posts'),
    tables: (await queries.showAllTables()).sort(),
  });
  const described = await describe();
  await db.sync({ alter: true });
  assert.deepEqual(await describe(), described);

  await db.transaction(async (transaction) => {
    const wanted = { where: { email: 'b@example.com' }, defaults: { role: 'editor' }, transaction };
    assert.deepEqual([(await Author.findOrCreate(wanted))[1], (await Author.findOrCreate(wanted))[1]], [true, false]);
    const clash = { where: { age: 7 }, defaults: { email: 'b@example.com' }, transaction };
    await assert.rejects(Author.findOrCreate(clash), UniqueConstraintError);
    await Author.upsert({ email: 'a@example.com', age: 3 }, { transaction });
    const where = { 'data.a.b': 1, pages: { [Op.contains]: 3 } };
    await (await Post.findOne({ where, lock: true, transaction })).increment('views', { transaction });
  });
  const racing = await Promise.all([1, 2, 3].map(() => Author.findOrCreate({ where: { email: 'c@example.com' } })));
  assert.equal(racing.filter(([, isNew]) => isNew).length, 1);
  const { rows, count } = await Author.findAndCountAll({ include: Post, order: ['id'], limit: 2, distinct: true });
  assert.deepEqual([count, rows[0].age, rows[0].moods, rows[0].posts[0].views], [3, 3, ['up'], '1']);
  await Author.destroy({ where: { role: 'editor' } });
  assert.deepEqual([await Author.count(), await Author.count({ paranoid: false })], [2, 3]);
  await db.sync({ force: true });
  await queries.dropAllTables();
  await queries.dropAllEnums();
  await db.close();
  // Sequelize reads an enum's labels without an ORDER BY.
  described.columns[0].role.special.sort();
  return described;
}
