// The public HTTP API, as one logged-in user. The password lives only in this object.

export interface Me {
  readonly user: string;
  readonly administrator: boolean;
  /** One that the user may enter, and so read `sys` in. */
  readonly database: string | null;
}

export interface Report {
  readonly code?: string;
  readonly message: string;
  readonly detail?: string;
  readonly hint?: string;
  readonly position?: number;
}

export interface Result {
  readonly command: string;
  readonly columns: readonly { name: string; type: string }[];
  readonly rows: readonly (readonly unknown[])[];
  readonly rowCount: number | null;
}

export interface Answer {
  readonly results: readonly Result[];
  readonly notices: readonly Report[];
}

export interface SqlRequest {
  readonly sql: string;
  readonly params?: readonly unknown[];
  readonly database?: string;
  readonly label?: string;
}

class ApiError extends Error {
  constructor(readonly report: Report) {
    super(report.message);
  }
}

export function reportOf(thrown: unknown): Report {
  return thrown instanceof ApiError ? thrown.report : { message: `the node did not answer: ${String(thrown)}` };
}

export const quoteName = (name: string): string => `"${name.replaceAll('"', '""')}"`;
export const quoteText = (text: string): string => `'${text.replaceAll("'", "''")}'`;

async function call<Body>(path: string, authorization: string, init: RequestInit = {}): Promise<Body> {
  // Without credentials the browser answers a 401 with no dialog of its own, and remembers no login.
  const headers = { authorization, 'content-type': 'application/json' };
  const response = await fetch(path, { ...init, headers, credentials: 'omit' });
  const body = await response.json();
  if (!response.ok) throw new ApiError(body.error);
  return body;
}

export class Api {
  private constructor(
    private readonly authorization: string,
    readonly me: Me,
  ) {}

  static async logIn(user: string, password: string): Promise<Api> {
    const authorization = `Basic ${btoa(String.fromCodePoint(...new TextEncoder().encode(`${user}:${password}`)))}`;
    return new Api(authorization, await call('v1/me', authorization));
  }

  run(request: SqlRequest, signal?: AbortSignal): Promise<Answer> {
    const body = JSON.stringify({ database: this.me.database, application: 'stint console', ...request });
    return call('v1/sql', this.authorization, { method: 'POST', body, signal });
  }
}

export function objectsOf<Row>({ columns, rows }: Result): Row[] {
  return rows.map((row) => Object.fromEntries(columns.map(({ name }, at) => [name, row[at]])) as Row);
}
