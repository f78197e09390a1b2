// POST /v1/copy on the main thread: it turns the parameters into a COPY, whose executor asks for the body piece by piece.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { SqlError, SqlState } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { quoteLiteral, quoteName, splitName } from '../../sql/schema/identifiers.ts';
import type { SqlRequest } from '../threads/protocol.ts';
import { clientGone } from './error-responses.ts';
import { defaultDatabaseOf } from './login.ts';
import type { RequestRunner } from './runner.ts';
import { COPY_SCHEMA, type SessionBody } from './schemas.ts';
import { answerSql, settingsOf } from './sql.ts';

type CopyParameters = SessionBody & { table: string; columns?: string; [option: string]: string | undefined };

const COLUMN_LISTS = ['force_not_null', 'force_null'];
/** Commas inside double quotes belong to a name. */
const LIST_ITEM = /(?:"[^"]*"|[^,])+/g;
/** Many clients read no answer until they have sent their whole body, so this long is spent on what a failure left. */
const DISCARDING_MS = 10_000;

function nameIn(text: string, parameter: string): string {
  try {
    return splitName(text).map(quoteName).join('.');
  } catch {
    const hint = 'Write names as in SQL, with double quotes around one that has spaces or capitals.';
    throw new SqlError(SqlState.invalidName, `the parameter "${parameter}" does not hold a valid name`, { hint });
  }
}

function listIn(text: string, parameter: string): string {
  return `(${(text.match(LIST_ITEM) ?? ['']).map((item) => nameIn(item, parameter)).join(', ')})`;
}

function statementOf({ database: _, application: __, label: ___, table, columns, ...given }: CopyParameters): string {
  const options = Object.entries({ format: 'csv', ...given }).map(([name, value]) => {
    if (!COLUMN_LISTS.includes(name)) return `${name} ${quoteLiteral(value)}`;
    return `${name} ${value === '*' ? value : listIn(value, name)}`;
  });
  const list = columns === undefined ? '' : ` ${listIn(columns, 'columns')}`;
  return `COPY ${nameIn(table, 'table')}${list} FROM STDIN (${options.join(', ')})`;
}

/** A request's body, of which the node holds one piece at a time. */
class Upload {
  private readonly pieces: AsyncIterator<Buffer>;

  constructor(private readonly request: FastifyRequest) {
    this.pieces = request.raw[Symbol.asyncIterator]();
    request.cost.isUploading = true;
  }

  readonly read = async (patienceMs: number = LIMITS.httpRequestMs): Promise<Uint8Array | undefined> => {
    let timer: NodeJS.Timeout | undefined;
    const silence = new Promise<never>((_, reject) => {
      const message = `canceling statement: no more of the body came for ${patienceMs} ms`;
      timer = setTimeout(() => reject(new SqlError(SqlState.queryCanceled, message)), patienceMs);
    });
    const next = this.pieces.next().catch(() => Promise.reject(clientGone()));
    const { done, value } = await Promise.race([next, silence]).finally(() => clearTimeout(timer));
    if (done) return undefined;
    this.request.cost.moved(0);
    // An exact copy, since a view would carry its whole buffer across threads.
    return new Uint8Array(value);
  };

  async discard(): Promise<void> {
    const endsAtMs = performance.now() + DISCARDING_MS;
    for (let leftMs = DISCARDING_MS; leftMs > 0; leftMs = endsAtMs - performance.now()) {
      await this.request.cost.beforeDiscarding(leftMs);
      if (!(await this.read(leftMs).catch(() => undefined))) return;
    }
  }
}

/** `app` must be a context of its own, since this replaces its parsers. */
export function addCopyRoute(app: FastifyInstance, runner: () => RequestRunner): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', (_request, _payload, done) => done(null));
  app.post<{ Querystring: CopyParameters }>('/v1/copy', { schema: COPY_SCHEMA }, (request, reply) => {
    const { user, query, ip: clientAddress, headers } = request;
    const databaseName = query.database ?? defaultDatabaseOf(user);
    request.databaseName = databaseName;
    const form = /^multipart\//i.test(headers['content-type'] ?? '') && 'a multipart form';
    const wrapping = form || (headers['content-encoding'] && 'compressed');
    if (wrapping) throw new SqlError(SqlState.featureNotSupported, `the body must be the file itself, not ${wrapping}`);
    const parameters = settingsOf(query);
    const sql = statementOf(query);
    const sqlRequest: SqlRequest = { sql, params: [], settings: parameters, format: 'json', variant: { kind: 'copy' } };
    const upload = new Upload(request);
    answerSql(reply, 'json', async (recipient) => {
      recipient.readBody = () => upload.read();
      const running = runner().runOnce({ user, databaseName, clientAddress, parameters }, sqlRequest, recipient);
      return running.catch((error) => upload.discard().then(() => Promise.reject(error)));
    });
  });
}
