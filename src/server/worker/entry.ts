// An executor thread's entry point: one piscina task that lasts as long as the thread.
import { loadParser } from '../../sql/parse/parser.ts';
import { log } from '../reporting/log.ts';
import { collectWhenIdle } from '../threads/collector.ts';
import type { ExecutorStart } from '../threads/protocol.ts';
import { ExecutorService } from './service.ts';
import { warmUp } from './warm-up.ts';

export default async function runExecutor(start: ExecutorStart): Promise<void> {
  log.level = start.logLevel;
  await loadParser();
  // A node with a full disk must still start, so that its administrator can drop something.
  await warmUp(start).catch((error: unknown) => log.warn({ err: error }, 'the executor starts without warming up'));
  collectWhenIdle();
  await new Promise<void>((onStopped) => new ExecutorService(start, onStopped));
}
