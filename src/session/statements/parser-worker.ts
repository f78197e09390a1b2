// The entry point of the parser's thread.

import { Piscina } from 'piscina';
import { type ErrorData, SqlError } from '../../base/errors.ts';
import { systemClock } from '../../governor/clock.ts';
import { isStackOverflow, loadParser, parseQuery, tooDeep } from '../../sql/parse/parser.ts';
import { toPieces } from '../../sql/parse/pieces.ts';

export type ParseReply = { readonly cpuUs: number } & ({ readonly pieces: Uint8Array } | { readonly error: ErrorData });

await loadParser();

export default function parse(sql: string): unknown {
  const startUs = systemClock.threadCpuUs();
  try {
    const pieces = toPieces(parseQuery(sql));
    const reply: ParseReply = { pieces, cpuUs: systemClock.threadCpuUs() - startUs };
    return Piscina.move({ [Piscina.transferableSymbol]: [pieces.buffer], [Piscina.valueSymbol]: reply } as never);
  } catch (cause) {
    const error = (isStackOverflow(cause) ? tooDeep() : SqlError.from(cause)).toData();
    return { error, cpuUs: systemClock.threadCpuUs() - startUs } satisfies ParseReply;
  }
}
