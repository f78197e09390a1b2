// The entry point of the thread that parses long request bodies.
import { type ErrorData, SqlError } from '../../base/errors.ts';
import { systemClock } from '../../governor/clock.ts';
import { parseBody } from './body.ts';

export type ParsedBody = { readonly cpuUs: number } & ({ readonly body: unknown } | { readonly error: ErrorData });

export default function parseLongBody(chunks: readonly Uint8Array[]): ParsedBody {
  const startUs = systemClock.threadCpuUs();
  try {
    const body = parseBody(Buffer.concat(chunks));
    return { body, cpuUs: systemClock.threadCpuUs() - startUs };
  } catch (error) {
    return { error: SqlError.from(error).toData(), cpuUs: systemClock.threadCpuUs() - startUs };
  }
}
