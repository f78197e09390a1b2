// Errors as HTTP clients see them.
import type { FastifyError, FastifyReply, FastifySchemaValidationError } from 'fastify';
import { type ErrorData, SqlError, SqlState, type SqlStateCode } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { reportable } from '../reporting/log.ts';

/** By SQLSTATE, then by its class. Any other error is the request's fault: 400. */
const STATUSES: Readonly<Record<string, number>> = {
  [SqlState.invalidAuthorizationSpecification]: 401,
  [SqlState.invalidPassword]: 401,
  [SqlState.insufficientPrivilege]: 403,
  [SqlState.invalidCatalogName]: 404,
  [SqlState.connectionDoesNotExist]: 404,
  [SqlState.objectInUse]: 409,
  [SqlState.serializationFailure]: 409,
  [SqlState.deadlockDetected]: 409,
  [SqlState.tooManyConnections]: 429,
  [SqlState.configurationLimitExceeded]: 429,
  [SqlState.insufficientResources]: 503,
  [SqlState.transactionResolutionUnknown]: 503,
  [SqlState.adminShutdown]: 503,
  [SqlState.crashShutdown]: 503,
  [SqlState.cannotConnectNow]: 503,
  [SqlState.diskFull]: 507,
  [SqlState.outOfMemory]: 507,
  '58': 500,
  XX: 500,
};

const FASTIFY_ERRORS: Readonly<Record<string, [SqlStateCode, string]>> = {
  BODY_TOO_LARGE: [SqlState.programLimitExceeded, `the body is over the limit of ${LIMITS.requestBytes} bytes`],
  FST_ERR_CTP_INVALID_MEDIA_TYPE: [
    SqlState.protocolViolation,
    'the body must be sent as "Content-Type: application/json"',
  ],
};

export function badRequest(message: string): SqlError {
  return new SqlError(SqlState.protocolViolation, message);
}

export function bodyTooLarge(): Error {
  return Object.assign(new Error('body too large'), { code: 'BODY_TOO_LARGE', statusCode: 413 });
}

export function clientGone(): SqlError {
  return new SqlError(SqlState.queryCanceled, 'canceling statement: the client has hung up');
}

export function describeInvalid([first]: FastifySchemaValidationError[], part: string): Error {
  const noun = part === 'querystring' ? 'parameter' : 'field';
  const { additionalProperty, missingProperty } = first.params;
  if (additionalProperty !== undefined) return badRequest(`unknown ${noun} "${additionalProperty}"`);
  if (missingProperty !== undefined) return badRequest(`the ${noun} "${missingProperty}" is required`);
  const subject = first.instancePath === '' ? 'the body' : `the ${noun} "${first.instancePath.slice(1)}"`;
  return badRequest(`${subject} ${first.message}`);
}

export function errorJson({ location: _, ...error }: ErrorData): string {
  return JSON.stringify({ error });
}

function neonErrorJson({ location: _, position, internalPosition, ...error }: ErrorData): string {
  const places = { position: position?.toString(), internalPosition: internalPosition?.toString() };
  return JSON.stringify({ severity: 'ERROR', ...error, ...places });
}

function classify(thrown: unknown): { error: ErrorData; status: number } {
  const { code, message, statusCode } = thrown as FastifyError;
  if (!(thrown instanceof SqlError) && statusCode !== undefined && statusCode < 500) {
    const [state, text] = FASTIFY_ERRORS[code] ?? [SqlState.protocolViolation, message];
    return { error: { code: state, message: text }, status: statusCode };
  }
  const error = reportable(thrown);
  if (error.reason === 'read_only' || error.reason === 'suspended') return { error, status: 403 };
  return { error, status: STATUSES[error.code] ?? STATUSES[error.code.slice(0, 2)] ?? 400 };
}

export function sendError(reply: FastifyReply, thrown: unknown): void {
  const { error, status } = classify(thrown);
  if (error.retryAfterMs !== undefined) reply.header('retry-after', Math.ceil(error.retryAfterMs / 1000));
  // Neon's driver reads an error's fields only under the status 400.
  if (reply.request.routeOptions.config?.isNeon)
    return void reply.code(400).type('application/json').send(neonErrorJson(error));
  if (status === 401) reply.header('www-authenticate', 'Basic realm="Stint", charset="UTF-8"');
  reply.code(status).type('application/json').send(errorJson(error));
}
