// What a server answers to a statement, and how Stint's answer stands to PostgreSQL's.

import pg from 'pg';

type Rows = (string | null)[][];

export type Answer =
  | { readonly kind: 'error'; readonly code: string; readonly message: string }
  | {
      readonly kind: 'rows';
      readonly columns: readonly string[];
      readonly rowCount: number | null;
      readonly rows: Rows;
    };

/**
 * `agreed`: the same rows and column types, or the same SQLSTATE. `refused`: only Stint fails.
 * `lenient`: only PostgreSQL fails. `otherError`: both fail, differently.
 */
export type Verdict = 'agreed' | 'wrong' | 'refused' | 'lenient' | 'otherError';

const AS_TEXT = { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig;
const FIRST_USER_OID = 16_384;
const FLOATS: readonly number[] = [pg.types.builtins.FLOAT4, pg.types.builtins.FLOAT8];

export async function ask(client: pg.Client, sql: string): Promise<Answer> {
  try {
    const results = await client.query({ text: sql, rowMode: 'array', types: AS_TEXT });
    const { fields, rows, rowCount } = [results].flat().at(-1) as pg.QueryArrayResult<(string | null)[]>;
    // A sum of floats depends on the order of its terms, which SQL leaves open.
    const rounded = (value: string | null, i: number): string | null =>
      value !== null && FLOATS.includes(fields[i].dataTypeID) ? Number(value).toPrecision(5) : value;
    const columns = fields.map(
      ({ name, dataTypeID }) => `${name}:${dataTypeID < FIRST_USER_OID ? dataTypeID : 'user'}`,
    );
    return { kind: 'rows', columns, rowCount, rows: rows.map((row) => row.map(rounded)) };
  } catch (error) {
    if (!(error instanceof pg.DatabaseError)) throw error;
    return { kind: 'error', code: error.code ?? '', message: error.message };
  }
}

export function describeAnswer(answer: Answer, ordered: boolean): string {
  if (answer.kind === 'error') return `ERROR ${answer.code}: ${answer.message}`;
  const rows = answer.rows.map((row) => JSON.stringify(row));
  return `${answer.rowCount} of (${answer.columns.join(', ')}) ${(ordered ? rows : rows.sort()).join(' ')}`;
}

export function judge(stint: Answer, postgres: Answer, ordered: boolean): Verdict {
  if (stint.kind === 'error' && postgres.kind === 'error')
    return stint.code === postgres.code ? 'agreed' : 'otherError';
  if (stint.kind === 'error') return 'refused';
  if (postgres.kind === 'error') return 'lenient';
  return describeAnswer(stint, ordered) === describeAnswer(postgres, ordered) ? 'agreed' : 'wrong';
}
