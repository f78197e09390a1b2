// The public HTTP API, as one logged-in user. The password lives only in this object.

export interface Me {
  readonly user: string;
  readonly administrator: boolean;
  /** A database that the user may enter, and so can read `sys` in. */
  readonly database: string | null;
}

export interface Report {
  readonly code?: string;
  readonly message: string;
  readonly detail?: string;
  readonly hint?: string;
  readonly position?: number;
  /** Which of the request's statements, from 1, was the last COMMIT that succeeded. */
  readonly lastCommit?: number;
}

export interface Result {
  readonly command: string;
  readonly columns: readonly { name: string; type: string }[];
  /** Values are in PostgreSQL's text form. */
  readonly rows: readonly (readonly (string | null)[])[];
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

/** False where the request may have reached the node and taken effect: no answer came, or the answer says so. */
export function isSettled({ code }: Report): boolean {
  return code !== undefined && !/^(08007|57P0[12]|58...|XX...)$/.test(code);
}

export const quoteName = (name: string): string => `"${name.replaceAll('"', '""')}"`;
export const quoteText = (text: string): string => `'${text.replaceAll("'", "''")}'`;

async function call<Body>(path: string, authorization: string, init: RequestInit = {}): Promise<Body> {
  const headers = { authorization, 'content-type': 'application/json', accept: 'application/json; values=text' };
  // Without credentials the browser answers a 401 with no dialog of its own, and remembers no login.
  const response = await fetch(path, { ...init, headers, credentials: 'omit' });
  if (response.ok) return response.json();
  // A proxy's own error page is not JSON.
  const body = await response.json().catch(() => undefined);
  throw new ApiError(
    body?.error ?? { message: `the node did not answer: HTTP ${response.status} ${response.statusText}` },
  );
}

/** A label that no other page has, by which to find this one's own statements in `sys.queries`. */
export function uniqueLabel(purpose: string): string {
  return `console ${purpose} ${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
}

export class Api {
  private readonly lifetime = new AbortController();

  private constructor(
    private readonly authorization: string,
    readonly me: Me,
    private readonly onLogOut: (cause?: Report) => void,
  ) {}

  static async logIn(user: string, password: string, onLogOut: (cause?: Report) => void): Promise<Api> {
    const authorization = `Basic ${btoa(String.fromCodePoint(...new TextEncoder().encode(`${user}:${password}`)))}`;
    return new Api(authorization, await call('v1/me', authorization), onLogOut);
  }

  async run(request: SqlRequest, ownSignal?: AbortSignal): Promise<Answer> {
    const body = JSON.stringify({ database: this.me.database, application: 'stint console', ...request });
    const signal = AbortSignal.any([this.lifetime.signal, ...(ownSignal ? [ownSignal] : [])]);
    try {
      return await call('v1/sql', this.authorization, { method: 'POST', body, signal });
    } catch (thrown) {
      // To go on sending a password that has been changed would count as guessing.
      if (thrown instanceof ApiError && thrown.report.code?.startsWith('28')) this.logOut(thrown.report);
      throw thrown;
    }
  }

  /** Hangs up on every request, which cancels its statement, and sends no more. */
  logOut(cause?: Report): void {
    if (this.lifetime.signal.aborted) return;
    this.lifetime.abort();
    this.onLogOut(cause);
  }
}

export function objectsOf<Row>({ columns, rows }: Result): Row[] {
  return rows.map((row) => Object.fromEntries(columns.map(({ name }, at) => [name, row[at]])) as Row);
}
