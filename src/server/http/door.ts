// The HTTP listener and its routes, on the main thread.
import type { SecureContextOptions } from 'node:tls';
import swagger from '@fastify/swagger';
import Fastify, { type FastifyInstance, type FastifyRequest } from 'fastify';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import type { UserRecord } from '../../catalog/contract.ts';
import { shuttingDown } from '../../tenant/backend.ts';
import type { Authenticator } from '../login/authenticator.ts';
import type { Payers } from '../pacing/payers.ts';
import { METRICS_CONTENT_TYPE } from '../reporting/metrics.ts';
import type { SessionRequest } from '../threads/router.ts';
import { BodyReader } from './body-reader.ts';
import { addConsoleRoutes } from './console.ts';
import { addCopyRoute } from './copy.ts';
import { describeInvalid, sendError } from './error-responses.ts';
import { defaultDatabaseOf, HttpLogin } from './login.ts';
import { addNeonRoute, readConnectionString } from './neon.ts';
import { Origins } from './origins.ts';
import { HttpPacing } from './pacing.ts';
import type { RequestRunner } from './runner.ts';
import {
  CLOSE_SESSION_SCHEMA,
  HEALTH_SCHEMA,
  ME_SCHEMA,
  METRICS_SCHEMA,
  OPEN_SESSION_SCHEMA,
  OPENAPI_SCHEMA,
  READY_SCHEMA,
  type SessionBody,
  SQL_SCHEMA,
  type SqlBody,
} from './schemas.ts';
import { answerSql, settingsOf, toSqlRequest } from './sql.ts';

declare module 'fastify' {
  interface FastifyRequest {
    user: UserRecord;
    /** Set by a route whose body does not name the database. */
    databaseName: string | undefined;
  }
  interface FastifyContextConfig {
    /** The route needs no login. */
    isPublic?: boolean;
    /** The route takes its login and words its errors as Neon's driver does. */
    isNeon?: boolean;
  }
}

export interface HttpParts {
  readonly authenticator: Authenticator;
  readonly payers: Payers;
  runner(): RequestRunner;
  readonly tls: SecureContextOptions | undefined;
  readonly origins?: ReadonlySet<string>;
  homeOf(user: UserRecord): string | undefined;
  isStopping(): boolean;
  isReady(): boolean;
  renderMetrics(): Promise<string>;
}

function sessionRequestOf({ user, body, ip }: FastifyRequest<{ Body: SessionBody }>): SessionRequest {
  return {
    user,
    databaseName: body.database ?? defaultDatabaseOf(user),
    clientAddress: ip,
    parameters: settingsOf(body),
  };
}

function addSqlRoutes(app: FastifyInstance, runner: HttpParts['runner']): void {
  app.post<{ Body: SqlBody }>('/v1/sql', { schema: SQL_SCHEMA }, (request, reply) => {
    const { session: token, database: databaseName } = request.body;
    const sqlRequest = toSqlRequest(request.body, request.headers.accept);
    answerSql(reply, sqlRequest.format, (recipient) =>
      token === undefined
        ? runner().runOnce(sessionRequestOf(request), sqlRequest, recipient)
        : runner().run({ token, user: request.user, databaseName }, sqlRequest, recipient),
    );
  });

  app.post<{ Body: SessionBody }>('/v1/sessions', { schema: OPEN_SESSION_SCHEMA }, async (request) => ({
    session: await runner().open(sessionRequestOf(request)),
  }));

  app.delete<{ Params: { id: string } }>(
    '/v1/sessions/:id',
    { schema: CLOSE_SESSION_SCHEMA },
    async (request, reply) => {
      await runner().close({ token: request.params.id, user: request.user });
      return reply.code(204).send();
    },
  );
}

function addNodeRoutes(app: FastifyInstance, { homeOf, isStopping, isReady, renderMetrics }: HttpParts): void {
  app.get('/v1/me', { schema: ME_SCHEMA }, ({ user }) => ({
    user: user.name,
    administrator: user.isAdministrator,
    database: homeOf(user) ?? null,
  }));
  app.get('/health', { schema: HEALTH_SCHEMA, config: { isPublic: true } }, () => {
    if (isStopping()) throw shuttingDown();
    return { status: 'ok' };
  });
  app.get('/ready', { schema: READY_SCHEMA, config: { isPublic: true } }, () => {
    if (isStopping()) throw shuttingDown();
    if (isReady()) return { status: 'ok' };
    throw new SqlError(SqlState.cannotConnectNow, 'this node holds no lease in etcd', { reason: 'no_primary' });
  });
  app.get('/openapi.json', { schema: OPENAPI_SCHEMA }, () => app.swagger());
  app.get('/metrics', { schema: METRICS_SCHEMA }, async (request, reply) => {
    if (!request.user.isAdministrator) {
      throw new SqlError(SqlState.insufficientPrivilege, 'only administrators may read the metrics');
    }
    return reply.type(METRICS_CONTENT_TYPE).send(await renderMetrics());
  });
}

export async function createHttpDoor(parts: HttpParts): Promise<FastifyInstance> {
  const { authenticator, runner, tls } = parts;
  const pacing = new HttpPacing(parts.payers);
  const app = Fastify({
    https: tls ? { ...tls, handshakeTimeout: LIMITS.loginMs } : null,
    requestTimeout: LIMITS.httpRequestMs,
    // A session's token is three UUIDs.
    routerOptions: { maxParamLength: 128 },
    ajv: { customOptions: { coerceTypes: false, removeAdditional: false } },
    schemaErrorFormatter: describeInvalid,
    frameworkErrors: (error, request, reply) => void pacing.refuse(request, reply, error),
  });
  pacing.install(app);
  await app.register(swagger, {
    openapi: {
      info: { title: 'Stint', version: '1' },
      components: {
        securitySchemes: { basic: { type: 'http', scheme: 'basic' }, token: { type: 'http', scheme: 'bearer' } },
      },
      security: [{ basic: [] }, { token: [] }],
    },
  });
  // Response schemas only document. Compiling them would slow the start, and results arrive already encoded.
  app.setSerializerCompiler(() => (data) => JSON.stringify(data));
  // Accept only JSON, which a page of another origin cannot send without the browser asking us first.
  app.removeAllContentTypeParsers();
  const bodies = new BodyReader();
  app.addContentTypeParser('application/json', (request, payload, done) => bodies.read(request, payload, done));
  app.server.maxConnections = LIMITS.httpConnections;
  const login = new HttpLogin(authenticator);
  const origins = new Origins(parts.origins);
  app.decorateRequest('user');
  app.decorateRequest('databaseName');
  // Not async: most requests repeat their connection's login, and need not wait for anything.
  app.addHook('onRequest', (request, reply, done) => {
    const admit = (user: UserRecord): void => {
      request.user = user;
      bodies.releaseAfter(request, reply);
      done();
    };
    origins.label(request, reply);
    if (request.routeOptions.config.isNeon) readConnectionString(request);
    const proved = request.headers.origin === undefined && login.provedUserOf(request);
    if (proved) return admit(proved);
    if (request.routeOptions.config.isPublic) return done();
    origins.check(request);
    login.userOf(request).then((user) => {
      request.cost.loggedIn();
      admit(user);
    }, done);
  });
  app.setErrorHandler((error, _request, reply) => sendError(reply, error));
  app.setNotFoundHandler(({ method, url }, reply) => {
    sendError(reply, { statusCode: 404, message: `there is no route ${method} ${url}; see /openapi.json` });
  });
  addSqlRoutes(app, runner);
  await app.register(async (context) => addNeonRoute(context, bodies, runner));
  await app.register(async (context) => addCopyRoute(context, runner));
  addNodeRoutes(app, parts);
  addConsoleRoutes(app);
  origins.addPreflightRoute(app);
  return app;
}
