import assert from 'node:assert/strict';
import pg from 'pg';
import { postgraphile } from 'postgraphile';
import { makePgService } from 'postgraphile/adaptors/pg';
import { grafast } from 'postgraphile/grafast';
import { lexicographicSortSchema, printSchema } from 'postgraphile/graphql';
import { PostGraphileAmberPreset } from 'postgraphile/presets/amber';

const SCHEMA = `
CREATE SCHEMA blog;
CREATE TYPE blog.state AS ENUM ('draft', 'live');
CREATE TYPE blog.place AS (city text, floor int);
CREATE DOMAIN blog.email AS text CHECK (VALUE LIKE '%@%');
CREATE TABLE blog.authors (id serial PRIMARY KEY, first text NOT NULL, last text, email blog.email UNIQUE, home blog.place);
CREATE TABLE blog.posts (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, author_id int NOT NULL REFERENCES blog.authors, title text NOT NULL,
  state blog.state NOT NULL DEFAULT 'draft', words text[], data jsonb, pages int4range, takes interval, at timestamptz, price numeric);
CREATE INDEX ON blog.posts (author_id);
COMMENT ON TABLE blog.posts IS 'What was written';
COMMENT ON COLUMN blog.authors.last IS '@name surname';
CREATE VIEW blog.titles AS SELECT id, title FROM blog.posts;
CREATE FUNCTION blog.authors_full_name(a blog.authors, gap text = ' ') RETURNS text STABLE LANGUAGE sql
  AS 'SELECT a.first || gap || a.last';
CREATE FUNCTION blog.search(word text) RETURNS SETOF blog.posts STABLE LANGUAGE sql
  AS 'SELECT * FROM blog.posts WHERE word = ANY (words) ORDER BY id';
CREATE FUNCTION blog.totals(OUT state blog.state, OUT n bigint) RETURNS SETOF record STABLE LANGUAGE sql
  AS 'SELECT state, count(*) FROM blog.posts GROUP BY 1 ORDER BY 1';
CREATE FUNCTION blog.publish(post_id int) RETURNS blog.posts STRICT LANGUAGE plpgsql AS $$
  DECLARE post blog.posts;
  BEGIN UPDATE blog.posts SET state = 'live' WHERE id = post_id RETURNING * INTO post; RETURN post; END $$;
CREATE ROLE visitor;
GRANT visitor TO CURRENT_USER;
GRANT USAGE ON SCHEMA blog TO visitor;
GRANT SELECT ON blog.authors TO visitor;
GRANT SELECT, INSERT, UPDATE, DELETE ON blog.posts TO visitor;
ALTER TABLE blog.posts ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON blog.posts USING (author_id = current_setting('jwt.claims.author')::int);
INSERT INTO blog.authors VALUES (1, 'A', 'One', 'a@example.com', ('Oslo', 2)), (2, 'B', 'Two', NULL, NULL);
INSERT INTO blog.posts (author_id, title, words) VALUES (2, 'hidden', '{x}');`;

export default async function live(connectionString) {
  const pool = new pg.Pool({ connectionString });
  await pool.query(SCHEMA);
  const server = postgraphile({
    extends: [PostGraphileAmberPreset],
    pgServices: [makePgService({ pool, schemas: ['blog'], pubsub: false })],
    grafast: { context: () => ({ pgSettings: { role: 'visitor', 'jwt.claims.author': '1' } }) },
  });
  const { schema, resolvedPreset } = await server.getSchemaResult();
  const answers = [];
  const ask = async (source, refusal) => {
    const answer = JSON.parse(JSON.stringify(await grafast({ schema, source, resolvedPreset, requestContext: {} })));
    if (refusal) assert.match(answer.errors[0].message, refusal);
    else assert.equal(answer.errors, undefined);
    answers.push(answer);
    return answer.data;
  };

  await ask(`mutation { createPost(input: {post: {authorId: 1, title: "tea", words: ["x"], price: "1.50", takes: {hours: 2},
    at: "2024-03-01T10:00:00Z", data: "{}", pages: {start: {value: 1, inclusive: true}}}}) {
    post { id rowId state words data price at takes { hours } pages { start { value } end { value } } authorByAuthorId { fullName } } } }`);
  await ask('mutation { createPost(input: {post: {authorId: 2, title: "x"}}) { post { id } } }', /row-level security/);
  await ask('mutation { updatePostByRowId(input: {rowId: 2, postPatch: {title: "rice"}}) { post { title } } }');
  await ask('mutation { publish(input: {postId: 2}) { result { state authorByAuthorId { surname } } } }');
  const { allAuthors, search } = await ask(`{
    allAuthors(first: 2, orderBy: PRIMARY_KEY_ASC) { totalCount pageInfo { hasNextPage endCursor }
      nodes { fullName(gap: "-") email home { city floor } postsByAuthorId(last: 3) { totalCount edges { cursor node { title } } } } }
    search(word: "x") { nodes { title state } }
    totals { nodes { state n } } }`);
  const counts = allAuthors.nodes.map(({ fullName, postsByAuthorId }) => [fullName, postsByAuthorId.totalCount]);
  assert.deepEqual(Object.fromEntries(counts), { 'A-One': 1, 'B-Two': 0 });
  assert.deepEqual(search.nodes, [{ title: 'rice', state: 'live' }]);
  await ask('mutation { deletePostByRowId(input: {rowId: 1}) { deletedPostId } }', /No values were deleted/);
  await ask('mutation { deletePostByRowId(input: {rowId: 2}) { deletedPostId } }');
  await server.release();
  await pool.end();
  return { schema: printSchema(lexicographicSortSchema(schema)).split('\n'), answers };
}
