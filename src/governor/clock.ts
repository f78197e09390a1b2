import { performance } from 'node:perf_hooks';
import koffi from 'koffi';

/** All that the governor knows of time, so that a test can supply its own. */
export interface Clock {
  nowMs(): number;
  threadCpuUs(): number;
  processCpuUs(): number;
  /** Returns the way to call it off. */
  after(delayMs: number, action: () => void): () => void;
  /** Runs the action once sockets have been polled. */
  defer(action: () => void): void;
}

const CLOCK_THREAD_CPUTIME_ID = process.platform === 'darwin' ? 16 : 3;
/** Node overflows on a longer delay, and fires the timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

// Node's own figures for a thread move in steps of 4 ms, and a statement takes 20 µs.
const clockGettime = koffi.load(null).func('int clock_gettime(int clock, void *time)');
// A timespec is two little-endian 64-bit integers. Reading their low halves avoids making BigInts.
const timespec = new Uint32Array(new ArrayBuffer(16));

export const systemClock: Clock = {
  nowMs: (): number => performance.now(),
  threadCpuUs(): number {
    clockGettime(CLOCK_THREAD_CPUTIME_ID, timespec);
    return timespec[0] * 1e6 + timespec[2] / 1e3;
  },
  processCpuUs(): number {
    const { user, system } = process.cpuUsage();
    return user + system;
  },
  after(delayMs: number, action: () => void): () => void {
    const timer = setTimeout(action, Math.min(delayMs, LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
  defer(action: () => void): void {
    setImmediate(action);
  },
};
