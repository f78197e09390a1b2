// One database's use of the executor's parser threads, which start when they are needed and stop when idle.
// 1. A database has one text there at a time, so however many sessions it has, others wait for one parse at most.
// 2. A parse cannot be stopped, so it is charged when it ends, even if its statement has been cancelled.

import type { Node } from '@pgsql/types';
import pLimit from 'p-limit';
import { Piscina } from 'piscina';
import { SqlError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { awaited, type Task } from '../../base/task.ts';
import { fromPieces } from '../../sql/parse/pieces.ts';
import type { ParseReply } from './parser-worker.ts';

const IDLE_MS = 30_000;

const pools: Partial<Record<'quick' | 'slow', Piscina<string, ParseReply>>> = {};

function parserPool(sql: string): Piscina<string, ParseReply> {
  const filename = new URL('./parser-worker.js', import.meta.url).href;
  const lane = sql.length > LIMITS.quickParseBytes ? 'slow' : 'quick';
  pools[lane] ??= new Piscina({ filename, minThreads: 0, maxThreads: 1, idleTimeout: IDLE_MS, recordTiming: false });
  return pools[lane];
}

export class ParserThread {
  private readonly parses = pLimit(1);

  constructor(private readonly charge: (cpuUs: number) => void) {}

  *parse(sql: string): Task<Node> {
    const request = { sql };
    const replied = this.parses(() => this.send(request.sql));
    try {
      const reply = (yield* awaited(replied, 'call')) as ParseReply;
      if ('error' in reply) throw SqlError.fromData(reply.error);
      return (yield* fromPieces(reply.pieces)) as Node;
    } finally {
      // If the statement was cancelled in the queue, its text is neither kept nor parsed.
      request.sql = '';
    }
  }

  private async send(sql: string): Promise<ParseReply | undefined> {
    if (sql === '') return undefined;
    const reply = await parserPool(sql).run(sql);
    this.charge(reply.cpuUs);
    return reply;
  }
}
