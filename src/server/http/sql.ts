// POST /v1/sql on the main thread: it passes the request to an executor, and the executor's bytes to the client.
import type { FastifyReply } from 'fastify';
import type { SqlError } from '../../base/errors.ts';
import { LIKELY_US } from '../pacing/meter.ts';
import { reportable } from '../reporting/log.ts';
import type { ResultFormat, SqlRequest } from '../threads/protocol.ts';
import { clientGone, errorJson, sendError } from './error-responses.ts';
import { kindOfFailure } from './request-cost.ts';
import type { Recipient } from './runner.ts';
import type { SessionBody, SqlBody } from './schemas.ts';

const CONTENT_TYPES: Readonly<Record<ResultFormat, string>> = {
  json: 'application/json; charset=utf-8',
  'json of texts': 'application/json; charset=utf-8',
  ndjson: 'application/x-ndjson',
  csv: 'text/csv; charset=utf-8',
};

/** Made once: clients may hang up by the thousand, and capturing a stack costs as much as a statement. */
const CLIENT_GONE = clientGone();

function formatFor(accept = ''): ResultFormat {
  const first = /application\/(?:json|x-ndjson)|text\/csv/i.exec(accept)?.[0].toLowerCase();
  if (first === 'text/csv') return 'csv';
  if (first === 'application/x-ndjson') return 'ndjson';
  return /;\s*values=text\b/i.test(accept) ? 'json of texts' : 'json';
}

/** Requests share this object, because one that many messages of a batch hold is copied between threads only once. */
export const NO_SETTINGS: SqlRequest['settings'] = Object.freeze({});

export function settingsOf({ application, label }: SessionBody): SqlRequest['settings'] {
  if (application === undefined && label === undefined) return NO_SETTINGS;
  const settings: Record<string, string> = {};
  if (application !== undefined) settings.application_name = application;
  if (label !== undefined) settings.label = label;
  return settings;
}

export function toSqlRequest(body: SqlBody, accept: string | undefined): SqlRequest {
  return { sql: body.sql, params: body.params ?? [], settings: settingsOf(body), format: formatFor(accept) };
}

/** One response under way. Its status is sent with its first bytes, so an error before those is an ordinary one. */
class Exchange implements Recipient {
  onHangUp: (() => void) | undefined;
  readBody: Recipient['readBody'] = () => Promise.resolve(undefined);
  private failDelivery: ((error: SqlError) => void) | undefined;

  constructor(
    private readonly reply: FastifyReply,
    private readonly format: ResultFormat,
  ) {}

  get hasHungUp(): boolean {
    return this.reply.raw.destroyed;
  }

  relayed(): void {
    this.reply.request.cost.likelyUs += LIKELY_US.linkCall;
  }

  readonly deliver = (chunk: Uint8Array): Promise<void> => {
    const response = this.reply.raw;
    this.reply.request.cost.moved(chunk.length);
    if (response.destroyed) return Promise.reject(clientGone());
    if (!response.headersSent) {
      this.reply.hijack();
      response.writeHead(200, { 'content-type': CONTENT_TYPES[this.format] });
    }
    return new Promise((resolve, reject) => {
      this.failDelivery = reject;
      response.write(chunk, (error) => (error ? reject(clientGone()) : resolve()));
    });
  };

  readonly hungUp = (): void => {
    this.onHangUp?.();
    if (!this.reply.raw.writableEnded) this.failDelivery?.(clientGone());
  };

  readonly succeed = (last: Uint8Array): void => {
    const response = this.reply.raw;
    if (!response.headersSent) {
      this.reply.hijack();
      response.writeHead(200, ['content-type', CONTENT_TYPES[this.format], 'content-length', `${last.length}`]);
    }
    response.end(last);
    this.reply.request.cost.finished(last.length);
  };

  readonly fail = (error: unknown): void => {
    const response = this.reply.raw;
    const { cost } = this.reply.request;
    cost.failure = kindOfFailure(error);
    if (response.headersSent) cost.finished(0);
    if (!response.headersSent) sendError(this.reply, error);
    // Only NDJSON has a place for an error. The others are cut short, which every HTTP client reports.
    else if (this.format === 'ndjson') response.end(`${errorJson(reportable(error))}\n`);
    else response.destroy();
  };
}

export function answerSql(
  reply: FastifyReply,
  format: ResultFormat,
  run: (recipient: Recipient) => Promise<Uint8Array>,
): void {
  const exchange = new Exchange(reply, format);
  reply.raw.on('close', exchange.hungUp);
  const turn = reply.request.cost.beforeRunning();
  const running = turn?.then((outcome) => (outcome === 'hung up' ? Promise.reject(CLIENT_GONE) : run(exchange)));
  (running ?? run(exchange)).then(exchange.succeed, exchange.fail);
}
