// POST /sql, in the protocol of @neondatabase/serverless.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { SqlError, SqlState } from '../../base/errors.ts';
import type { HttpParameter, NeonRequest, SqlRequest } from '../threads/protocol.ts';
import type { BodyReader } from './body-reader.ts';
import { badRequest } from './error-responses.ts';
import type { RequestRunner } from './runner.ts';
import { NEON_SCHEMA } from './schemas.ts';
import { answerSql, NO_SETTINGS } from './sql.ts';

interface NeonQuery {
  query: string;
  params?: HttpParameter[];
  arrayMode?: boolean;
}

type NeonBody = NeonQuery | { queries: NeonQuery[] };

const ISOLATION_LEVELS = new Map([
  ['ReadUncommitted', 'READ UNCOMMITTED'],
  ['ReadCommitted', 'READ COMMITTED'],
  ['RepeatableRead', 'REPEATABLE READ'],
  ['Serializable', 'SERIALIZABLE'],
]);

/** Of a connection string's parameters, those that are settings. The others concern a client's socket. */
const STARTUP_PARAMETERS = ['application_name', 'options'];

interface ConnectionString {
  readonly user: string;
  readonly password: string;
  readonly database: string;
  readonly parameters: Record<string, string>;
}

function connectionStringOf({ headers }: FastifyRequest): ConnectionString {
  try {
    const url = new URL(headers['neon-connection-string'] as string);
    const [user, password, database] = [url.username, url.password, url.pathname.slice(1)].map(decodeURIComponent);
    const parameters = Object.fromEntries([...url.searchParams].filter(([name]) => STARTUP_PARAMETERS.includes(name)));
    return { user, password, database: database || user, parameters };
  } catch {
    const message = 'the header Neon-Connection-String must hold a URL like postgres://user:password@host/database';
    throw new SqlError(SqlState.invalidAuthorizationSpecification, message);
  }
}

/** Puts the connection string's login and database where the rest of the door looks for them. */
export function readConnectionString(request: FastifyRequest): void {
  const { user, password, database } = connectionStringOf(request);
  request.databaseName = database;
  if (/^Bearer /i.test(request.headers.authorization ?? '')) return;
  request.headers.authorization = `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
}

function beginOf({ headers }: FastifyRequest): string {
  const named = headers['neon-batch-isolation-level'] as string | undefined;
  const level = named === undefined ? '' : ISOLATION_LEVELS.get(named);
  if (level === undefined) {
    throw badRequest(`Neon-Batch-Isolation-Level must be one of ${[...ISOLATION_LEVELS.keys()].join(', ')}`);
  }
  const isOn = (name: string): boolean => headers[`neon-batch-${name}`] === 'true';
  const modes = [
    level && `ISOLATION LEVEL ${level}`,
    isOn('read-only') && 'READ ONLY',
    isOn('deferrable') && 'DEFERRABLE',
  ];
  return ['BEGIN', ...modes.filter(Boolean)].join(' ');
}

function toSqlRequest(request: FastifyRequest<{ Body: NeonBody }>): SqlRequest {
  const { body, headers } = request;
  const queries = ('queries' in body ? body.queries : [body]).map(({ query, params = [], arrayMode }) => ({
    sql: query,
    params,
    hasArrayRows: arrayMode ?? headers['neon-array-mode'] === 'true',
  }));
  const variant: NeonRequest = { kind: 'neon', queries, begin: 'queries' in body ? beginOf(request) : undefined };
  const format = headers['neon-raw-text-output'] === 'true' ? 'json of texts' : 'json';
  return { sql: queries[0]?.sql ?? '', params: [], settings: NO_SETTINGS, format, variant };
}

/** `app` must be a context of its own, since this adds a parser to it. */
export function addNeonRoute(app: FastifyInstance, bodies: BodyReader, runner: () => RequestRunner): void {
  // The driver leaves the type to fetch, which calls any string plain text.
  app.addContentTypeParser('*', (request, payload, done) => bodies.read(request, payload, done));
  app.post<{ Body: NeonBody }>('/sql', { schema: NEON_SCHEMA, config: { isNeon: true } }, (request, reply) => {
    const { database: databaseName, parameters } = connectionStringOf(request);
    const sessionRequest = { user: request.user, databaseName, clientAddress: request.ip, parameters };
    const sqlRequest = toSqlRequest(request);
    answerSql(reply, sqlRequest.format, (recipient) => runner().runOnce(sessionRequest, sqlRequest, recipient));
  });
}
