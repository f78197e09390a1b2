// The entry point of the thread that parses long request bodies.
import { type ErrorData, SqlError } from '../../base/errors.ts';
import { parseBody } from './body.ts';

export type ParsedBody = { readonly body: unknown } | { readonly error: ErrorData };

export default function parseLongBody(chunks: readonly Uint8Array[]): ParsedBody {
  try {
    return { body: parseBody(Buffer.concat(chunks)) };
  } catch (error) {
    return { error: SqlError.from(error).toData() };
  }
}
