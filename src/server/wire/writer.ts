import { ByteWriter, spanOf } from '../../base/bytes.ts';
import type { ErrorData } from '../../base/errors.ts';
import type { FormatContext } from '../../sql/types/type.ts';

/** The first byte of each message that the server sends. */
export const Reply = {
  parseComplete: 0x31,
  bindComplete: 0x32,
  closeComplete: 0x33,
  notification: 0x41,
  commandComplete: 0x43,
  dataRow: 0x44,
  error: 0x45,
  copyIn: 0x47,
  copyOut: 0x48,
  emptyQuery: 0x49,
  backendKey: 0x4b,
  notice: 0x4e,
  authentication: 0x52,
  parameterStatus: 0x53,
  rowDescription: 0x54,
  ready: 0x5a,
  copyDone: 0x63,
  copyData: 0x64,
  noData: 0x6e,
  portalSuspended: 0x73,
  parameterDescription: 0x74,
  negotiateVersion: 0x76,
} as const;

type Severity = 'FATAL' | 'ERROR' | 'WARNING' | 'NOTICE' | 'INFO' | 'LOG' | 'DEBUG';

function detailOf({ reason, retryAfterMs, detail }: ErrorData): string | undefined {
  if (reason === undefined) return detail;
  return retryAfterMs === undefined ? `reason=${reason}` : `reason=${reason} retry_after_ms=${Math.ceil(retryAfterMs)}`;
}

/** Frames the server's messages. */
export class MessageWriter extends ByteWriter {
  /** Says how text is encoded. Until the login is over it is UTF-8. */
  client: FormatContext | undefined = undefined;
  /** Where the unfinished message starts, or -1. */
  private openAt = -1;

  /** Starts a message, in place of any that an error left unfinished. */
  begin(type: number): void {
    if (this.openAt >= 0) this.end = this.openAt;
    this.ensure(5);
    this.openAt = this.end;
    this.bytes[this.end] = type;
    this.end += 5;
  }

  finish(): void {
    this.int32At(this.openAt + 1, this.end - this.openAt - 1);
    this.openAt = -1;
  }

  /** A message with no body. */
  signal(type: number): void {
    this.begin(type);
    this.finish();
  }

  string(text: string): void {
    const converter = this.client?.converter;
    if (converter) this.span(spanOf(converter.encodeLoosely(text)));
    else this.utf8(text);
    this.uint8(0);
  }

  report(severity: Severity, data: ErrorData): void {
    this.begin(severity === 'FATAL' || severity === 'ERROR' ? Reply.error : Reply.notice);
    const fields = {
      S: severity,
      V: severity,
      C: data.code,
      M: data.message,
      D: detailOf(data),
      H: data.hint,
      P: data.position?.toString(),
      p: data.internalPosition?.toString(),
      q: data.internalQuery,
      W: data.where,
      s: data.schema,
      t: data.table,
      c: data.column,
      d: data.dataType,
      n: data.constraint,
      R: data.routine,
    };
    for (const [tag, text] of Object.entries(fields)) {
      // A message may quote a client's text, and a zero byte in it would start another field.
      if (text !== undefined) this.string(tag + text.replaceAll('\0', '\\0'));
    }
    this.uint8(0);
    this.finish();
  }

  written(): Buffer {
    return this.bytes.subarray(0, this.end);
  }
}

/** The last message of a connection. */
export function fatalMessage(error: ErrorData): Buffer {
  const out = new MessageWriter();
  out.report('FATAL', error);
  return out.written();
}
