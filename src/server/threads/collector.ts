// Where V8's garbage collector must differ from its defaults, which suit a browser's tab.

import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const CHECK_EVERY_MS = 10_000;
const IDLE_LOAD = 0.02;
const WORTH_COLLECTING_BYTES = 64 * 2 ** 20;

/** Call it before the executors start: a thread that is running keeps its memory reducer. */
export function tuneCollector(): void {
  // Seeing a few hundred sessions or requests survive together, V8 would allocate all later ones as old. Those keep
  // whatever they point to alive through every minor collection, which cost a tenth of an HTTP request's CPU.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // V8 takes a throttled executor for an idle one, and shrinks its heap in a way that discards the optimised code.
  // Compiling it again is billed, and halved a database's throughput for half a minute.
  setFlagsFromString('--no-memory-reducer');
  setFlagsFromString('--expose-gc');
}

/** With no reducer, the calling thread would keep the garbage of its last work until it had more to do. */
export function collectWhenIdle(everyMs = CHECK_EVERY_MS): NodeJS.Timeout {
  const collect: () => void = runInNewContext('gc');
  let leastBytes = heldBytes();
  let sample = performance.eventLoopUtilization();
  return setInterval(() => {
    const isIdle = performance.eventLoopUtilization(sample).utilization < IDLE_LOAD;
    sample = performance.eventLoopUtilization();
    leastBytes = Math.min(leastBytes, heldBytes());
    if (!isIdle || heldBytes() - leastBytes < WORTH_COLLECTING_BYTES) return;
    collect();
    leastBytes = heldBytes();
  }, everyMs).unref();
}

function heldBytes(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}
