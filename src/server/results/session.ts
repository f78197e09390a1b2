// A session driven by HTTP requests, on the executor that owns its database.
// 1. It answers one request at a time; the main thread sees to that.
// 2. Every request settles, even if the session is ended under it.

import { type Notice, SqlError, SqlState, unsupported } from '../../base/errors.ts';
import { awaited, type Task } from '../../base/task.ts';
import type { Client, Completion, ResultShape, Session } from '../../session/protocol/contract.ts';
import { openSession } from '../../session/session.ts';
import type { SessionServices } from '../../session/state/state.ts';
import { Types } from '../../sql/types/registry/builtin.ts';
import { checkText } from '../../sql/types/string.ts';
import { baseOf, type Row, type Type } from '../../sql/types/type.ts';
import type { Database } from '../../tenant/database.ts';
import type { Login } from '../../tenant/login.ts';
import { BufferReservation } from '../network/buffer-limits.ts';
import { reportable } from '../reporting/log.ts';
import type { HttpClient, HttpParameter, Latin1, NeonRequest, SqlRequest } from '../threads/protocol.ts';
import { ResponseBody } from './body.ts';
import { createEncoding } from './encoding.ts';

/** Made once: most requests close a session, and capturing a stack costs as much as a statement. */
const CLOSED = new SqlError(SqlState.adminShutdown, 'the session was closed');

function refuseCopy(): never {
  throw unsupported('COPY on this route; use POST /v1/copy, or SELECT with "Accept: text/csv"');
}

export class HttpSession implements Client {
  readonly session: Session;
  private body: ResponseBody | undefined = undefined;
  private sql = '';
  private abandoned = false;
  private hasBegun = false;
  /** Of the current request. */
  private statementsDone = 0;
  private lastCommit: number | undefined = undefined;
  private endedBy: SqlError | undefined = undefined;

  /** Set while the request's body is the input of its COPY. */
  private upload: HttpClient | undefined = undefined;
  /** While a statement runs that the client did not send. */
  private isMuted = false;

  readonly sendsFiles = true;
  readonly startCopyOut = refuseCopy;
  readonly writeCopyRow = refuseCopy;
  readonly writeCopyRows = refuseCopy;
  readonly endCopyOut = refuseCopy;

  constructor(
    services: SessionServices,
    readonly database: Database,
    login: Login,
    readonly span: 'one request' | 'many requests',
  ) {
    this.session = openSession(services, database, login, this);
  }

  /** Gives the last bytes of the response, after any that went through `deliver`. */
  answer(request: SqlRequest, client: HttpClient): Promise<Latin1> {
    if (this.endedBy) return Promise.reject(this.endedBy);
    const { node, memory } = this.database;
    const body = new ResponseBody(createEncoding(request, node.id), new BufferReservation(memory.budget()), (chunk) => {
      this.database.sent(chunk.length);
      return client.deliver(chunk);
    });
    this.body = body;
    this.upload = request.variant?.kind === 'copy' ? client : undefined;
    this.sql = request.sql;
    this.abandoned = false;
    this.statementsDone = 0;
    this.lastCommit = undefined;
    return new Promise((resolve, reject) => {
      this.session.run(this.respond(request, body, resolve, reject), () => {
        this.body = undefined;
        this.sql = '';
        body.release();
        // A task that was ended from outside has settled nothing.
        if (this.endedBy) reject(this.withLastCommit(this.endedBy));
      });
    });
  }

  get isOneRequest(): boolean {
    return this.span === 'one request';
  }

  peek(length: number): string {
    return this.sql.slice(0, length);
  }

  get isResting(): boolean {
    return !this.body && this.span === 'many requests' && this.session.isPortable;
  }

  /** The client has hung up on the current request. */
  abandon(): void {
    this.abandoned = true;
    // Sessions whose requests wait to be read would pile up, and keep the clients that are still there waiting.
    if (this.isOneRequest && !this.hasBegun) this.close();
    else this.session.cancel();
  }

  close(): void {
    this.endedBy ??= CLOSED;
    this.session.close();
  }

  startCopyIn(): void {
    if (!this.upload) refuseCopy();
  }

  *readCopyData(): Task<Buffer | undefined> {
    const piece = yield* awaited((this.upload as HttpClient).readBody(), 'client');
    return piece && Buffer.from(piece.buffer, piece.byteOffset, piece.length);
  }

  describe({ columns }: ResultShape): void {
    this.body?.describe(columns);
  }

  rows(rows: readonly Row[], { columns }: ResultShape): Task {
    return (this.body as ResponseBody).rows(rows, columns, this.session.format);
  }

  complete(completion: Completion): void {
    if (this.isMuted) return;
    this.statementsDone++;
    if (completion.command === 'COMMIT') this.lastCommit = this.statementsDone;
    this.body?.complete(completion);
  }

  notice(notice: Notice): void {
    this.body?.notice(notice);
  }

  empty(): void {
    this.body?.empty();
  }

  parameterChanged(): void {}

  terminated(error: SqlError): void {
    this.endedBy ??= error;
  }

  private *respond(
    request: SqlRequest,
    body: ResponseBody,
    resolve: (last: Latin1) => void,
    reject: (error: SqlError) => void,
  ): Task {
    this.hasBegun = true;
    try {
      yield* this.execute(request);
      const last = yield* body.finish();
      this.database.sent(last.length);
      resolve(last);
    } catch (error) {
      reject(this.withLastCommit(this.endedBy ?? SqlError.fromData(reportable(error))));
    }
  }

  /** An error replaces the results before it, so it has to tell of what they would have shown to be committed. */
  private withLastCommit(error: SqlError): SqlError {
    const { lastCommit } = this;
    return lastCommit === undefined ? error : SqlError.fromData({ ...error.toData(), lastCommit });
  }

  private *execute({ sql, params, settings, variant }: SqlRequest): Task {
    const { session } = this;
    checkText(sql);
    for (const [name, value] of Object.entries(settings)) session.setParameter(name, checkText(value));
    this.checkWanted();
    if (variant?.kind === 'neon') yield* this.executeNeon(variant);
    else if (params.length === 0) yield* session.query(sql);
    else yield* this.executeWithParameters(sql, params);
    if (session.status === 'idle' || this.span === 'many requests') return;
    throw new SqlError(SqlState.activeSqlTransaction, 'the request left a transaction open, so it was rolled back', {
      hint: 'End the request with COMMIT, or use a session (POST /v1/sessions) to span requests.',
    });
  }

  private *executeNeon({ queries, begin }: NeonRequest): Task {
    if (begin) yield* this.executeMuted(begin);
    for (const { sql, params } of queries) yield* this.executeWithParameters(checkText(sql), params);
    if (begin) yield* this.executeMuted('COMMIT');
  }

  private *executeMuted(sql: string): Task {
    this.checkWanted();
    this.isMuted = true;
    yield* this.session.query(sql);
    this.isMuted = false;
  }

  private *executeWithParameters(sql: string, params: SqlRequest['params']): Task {
    const { session } = this;
    try {
      yield* session.prepare('', sql, []);
      const { parameterTypes } = yield* session.describeStatement('');
      const texts = params.map((param, i) => parameterText(param, parameterTypes[i]));
      yield* session.bind('', '', texts, []);
      const shape = session.describePortal('');
      if (shape) this.describe(shape);
      this.checkWanted();
      yield* session.execute('', 0);
    } catch (error) {
      session.fail();
      throw error;
    }
    yield* session.sync();
  }

  /** A cancellation reaches only a running statement, so a hang-up just before one would be missed. */
  private checkWanted(): void {
    if (this.abandoned) throw new SqlError(SqlState.queryCanceled, 'canceling statement: the client has hung up');
  }
}

// The parameters of an HTTP request, as the text that their types read.

/** A JSON array also comes as an SQL array. Arrays inside it are JSON text in `literal`, and dimensions in `nestedLiteral`. */
function parameterText(param: HttpParameter, type: Type | undefined): string | null {
  if (param === null) return null;
  if (typeof param === 'string') return checkText(param);
  if (typeof param === 'number') return String(param);
  const element = type && baseOf(type).element;
  if (!element || param.literal === undefined) return param.json;
  const holdsJson = baseOf(element) === Types.json || baseOf(element) === Types.jsonb;
  return checkText(holdsJson ? param.literal : (param.nestedLiteral ?? param.literal));
}
