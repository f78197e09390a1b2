import type pg from 'pg';

const AS_TEXT = { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig;

/** The rows as the server wrote them, or the error. */
export function answerOf(client: pg.Client, text: string): Promise<unknown> {
  return client.query({ text, rowMode: 'array', types: AS_TEXT }).then(
    (results) => [results].flat().at(-1)?.rows,
    ({ code, message }) => ({ code, message }),
  );
}

/** Where the parts of a run of the query ran. Undefined if it had none. */
export async function partsOf(client: pg.Client, sql: string): Promise<Record<string, number> | undefined> {
  const { rows } = await client.query(`EXPLAIN ANALYZE ${sql}`);
  const line: string | undefined = rows.map((row) => row['QUERY PLAN']).find((text) => text.startsWith('Parts:'));
  if (!line) return undefined;
  return Object.fromEntries([...line.matchAll(/(\w+)=(\d+)/g)].map(([, name, count]) => [name, Number(count)]));
}
