// Which pages may call the API. A browser adds the login that it remembers to any page's request, so a page of another
// origin gets in only if that origin is listed, and only with a token, which no browser adds by itself.
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { SqlError, SqlState } from '../../base/errors.ts';
import { denied } from '../../catalog/rights.ts';
import { offersToken } from './login.ts';

const PREFLIGHT_SECONDS = 3600;

/** For a list like `https://app.example.com,http://localhost:3000`. */
export function listedOrigins(list: string): ReadonlySet<string> {
  const origins = list.split(',').map((item) => {
    const url = URL.parse(item.trim());
    if (url && url.href === `${url.origin}/`) return url.origin;
    throw new SqlError(SqlState.invalidParameterValue, `"${item}" is not an origin like https://app.example.com`);
  });
  return new Set(origins);
}

export class Origins {
  constructor(private readonly listed: ReadonlySet<string> = new Set()) {}

  /** Lets a listed page read the answer, whatever that turns out to be. */
  label({ headers: { origin = '' } }: FastifyRequest, { raw }: FastifyReply): void {
    if (!this.listed.has(origin)) return;
    raw.setHeader('access-control-allow-origin', origin).setHeader('access-control-expose-headers', 'retry-after');
    raw.setHeader('vary', 'origin');
  }

  check(request: FastifyRequest): void {
    const { origin, host } = request.headers;
    if (origin === undefined || URL.parse(origin)?.host === host) return;
    if (!this.listed.has(origin)) throw denied(': a page from another origin cannot use this API');
    if (!offersToken(request)) throw denied(': a page from another origin must log in with a token');
  }

  addPreflightRoute(app: FastifyInstance): void {
    if (this.listed.size === 0) return;
    app.options('*', { schema: { hide: true }, config: { isPublic: true } }, ({ headers }, reply) => {
      reply
        .header('access-control-allow-methods', 'GET, POST, DELETE')
        .header('access-control-max-age', PREFLIGHT_SECONDS);
      return reply
        .header('access-control-allow-headers', headers['access-control-request-headers'] ?? '')
        .code(204)
        .send();
    });
  }
}
