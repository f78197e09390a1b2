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
  database: text('The default is `system`.'),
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
