// The JSON Schemas of the routes, which both check requests and make /openapi.json.

import type { FastifySchema } from 'fastify';
import type { HttpParameter } from '../threads/protocol.ts';

export interface SessionBody {
  database?: string;
  application?: string;
  label?: string;
}

export interface SqlBody extends SessionBody {
  sql: string;
  params?: HttpParameter[];
  session?: string;
}

const text = (description: string): object => ({ type: 'string', description });
const objectOf = (properties: object, required: string[] = []): object => ({ type: 'object', properties, required });
const listOf = (items: object): object => ({ type: 'array', items });
const bodyOf = (properties: object, required?: string[]): object => ({
  ...objectOf(properties, required),
  additionalProperties: false,
});

const SESSION_FIELDS = {
  database: text("The default is the token's, or else `system`."),
  application: text('Sets `application_name`.'),
  label: text('Sets `label`.'),
};

const REPORT = objectOf(
  {
    code: text('The SQLSTATE.'),
    message: text('What happened.'),
    reason: text('Present when Stint itself refused or ended the statement.'),
    retryAfterMs: { type: 'number', description: 'Present where waiting helps.' },
    detail: { type: 'string' },
    hint: { type: 'string' },
    position: { type: 'integer', description: 'One-based, in characters, into `sql`.' },
    lastCommit: { type: 'integer', description: 'Which statement, from 1, was the last COMMIT that succeeded.' },
  },
  ['code', 'message'],
);

const RESULT = objectOf({
  queryId: { type: 'string' },
  command: { type: 'string' },
  columns: listOf(objectOf({ name: { type: 'string' }, type: { type: 'string' } })),
  rows: listOf(listOf({})),
  rowCount: { type: 'integer', nullable: true },
  statistics: { type: 'object', description: 'Present under `SET STATISTICS ON`.' },
});

const FAILURE = { ...objectOf({ error: REPORT }, ['error']), description: 'The request failed.' };
const FAILURES = { '4xx': FAILURE, '5xx': FAILURE };

export const SQL_SCHEMA: FastifySchema = {
  summary: 'Run SQL. Several statements in one request are one transaction.',
  body: bodyOf(
    {
      sql: { type: 'string' },
      params: { type: 'array', items: {}, description: 'Values for $1, $2 and so on, in a single statement.' },
      session: text('From POST /v1/sessions.'),
      ...SESSION_FIELDS,
    },
    ['sql'],
  ),
  response: {
    200: {
      description: 'The results, in the form that the Accept header asks for.',
      content: {
        'application/json': { schema: objectOf({ results: listOf(RESULT), notices: listOf(REPORT) }) },
        'application/x-ndjson': { schema: { type: 'string' } },
        'text/csv': { schema: { type: 'string' } },
      },
    },
    ...FAILURES,
  },
};

const NEON_QUERY = objectOf(
  { query: { type: 'string' }, params: { type: 'array', items: {} }, arrayMode: { type: 'boolean' } },
  ['query'],
);

export const NEON_SCHEMA: FastifySchema = {
  summary: 'Run a query, or a batch as one transaction, by the protocol of @neondatabase/serverless.',
  security: [],
  headers: objectOf({
    'neon-connection-string': text('postgres://user:password@host/database. The password may be a token.'),
    'neon-raw-text-output': text("With `true`, every value is a string in PostgreSQL's text form."),
    'neon-array-mode': text('With `true`, a row is an array instead of an object.'),
    'neon-batch-isolation-level': text('ReadCommitted, RepeatableRead or Serializable.'),
    'neon-batch-read-only': text('`true` or `false`.'),
    'neon-batch-deferrable': text('`true` or `false`.'),
  }),
  body: {
    anyOf: [
      { ...NEON_QUERY, not: { type: 'object', required: ['queries'] } },
      objectOf({ queries: listOf(NEON_QUERY) }, ['queries']),
    ],
  },
  response: {
    200: {
      type: 'object',
      description: 'Its `fields`, `rows`, `command` and `rowCount`, or `results` with those of each query.',
    },
    400: { ...REPORT, description: 'The request failed, for whatever reason.' },
  },
};

const COPY_OPTIONS =
  'format header delimiter quote escape null default encoding force_not_null force_null on_error reject_limit log_verbosity';

export const COPY_SCHEMA: FastifySchema = {
  summary: 'Load the body, a CSV file, into a table. All of it is stored, or none.',
  consumes: ['text/csv'],
  querystring: bodyOf(
    {
      table: text('As in SQL, with its schema if need be.'),
      columns: text('Separated by commas. By default those that the header names, or else all.'),
      ...SESSION_FIELDS,
      ...Object.fromEntries(COPY_OPTIONS.split(' ').map((name) => [name, text("COPY's option of this name.")])),
    },
    ['table'],
  ),
  response: {
    200: { ...objectOf({ results: listOf(RESULT), notices: listOf(REPORT) }), description: 'The rows are stored.' },
    ...FAILURES,
  },
};

export const OPEN_SESSION_SCHEMA: FastifySchema = {
  summary: 'Open a session, for transactions and settings that span requests.',
  body: bodyOf(SESSION_FIELDS),
  response: { 200: { ...objectOf({ session: { type: 'string' } }), description: 'The new session.' }, ...FAILURES },
};

export const CLOSE_SESSION_SCHEMA: FastifySchema = {
  summary: 'Close a session, cancelling its statement and rolling back its transaction.',
  params: objectOf({ id: { type: 'string' } }, ['id']),
  response: { 204: { type: 'null', description: 'The session is closed.' }, ...FAILURES },
};

export const ME_SCHEMA: FastifySchema = {
  summary: 'Who is logged in.',
  response: {
    200: {
      ...objectOf({
        user: { type: 'string' },
        administrator: { type: 'boolean' },
        database: { ...text('One that the user may enter, in which to read the views of `sys`.'), nullable: true },
      }),
      description: 'The user.',
    },
    ...FAILURES,
  },
};

export const HEALTH_SCHEMA: FastifySchema = {
  summary: 'Whether the process is up, and is not stopping.',
  security: [],
  response: { 200: { ...objectOf({ status: { type: 'string' } }), description: 'It is.' } },
};

export const READY_SCHEMA: FastifySchema = { ...HEALTH_SCHEMA, summary: 'Whether the node is able to serve tenants.' };

export const METRICS_SCHEMA: FastifySchema = {
  summary: 'Metrics for Prometheus. Administrators only.',
  response: {
    200: { description: 'The text format.', content: { 'text/plain': { schema: { type: 'string' } } } },
    ...FAILURES,
  },
};

export const OPENAPI_SCHEMA: FastifySchema = { summary: 'This document.' };
