// One thread's way to standard error. Serving matters more than logging.
// 1. It never waits for a reader and never throws.
// 2. What cannot be written now is kept, up to a limit, and tried again. Later lines are dropped whole, and counted.

import { writeSync } from 'node:fs';

const STANDARD_ERROR = 2;
const RETRY_MS = 100;
const BACKLOG_BYTES = 256 * 1024;

/** For the main thread, before it logs. Node makes a pipe or socket non-blocking when it first wraps it. */
export function unblockStandardError(): void {
  const stream: NodeJS.WriteStream & { _handle?: { setBlocking(isBlocking: boolean): void } } = process.stderr;
  stream.on('error', () => {});
  // A terminal stays blocking unless told otherwise, and Ctrl-S stops it from being read.
  stream._handle?.setBlocking(false);
}

export class LogOutput {
  private readonly lines: Buffer[] = [];
  private heldBytes = 0;
  private droppedLines = 0;
  private retry: NodeJS.Timeout | undefined = undefined;

  constructor(private readonly onDropped: (lines: number) => void) {}

  write(text: string): void {
    if (this.heldBytes >= BACKLOG_BYTES) {
      this.droppedLines++;
      return;
    }
    const line = Buffer.from(text);
    this.lines.push(line);
    this.heldBytes += line.length;
    if (!this.retry) this.flush();
  }

  private flush(): void {
    const { lines, droppedLines } = this;
    this.retry = undefined;
    try {
      while (lines.length > 0) {
        const written = writeSync(STANDARD_ERROR, lines[0]);
        this.heldBytes -= written;
        if (written === lines[0].length) lines.shift();
        else lines[0] = lines[0].subarray(written);
      }
    } catch {
      this.retry = setTimeout(() => this.flush(), RETRY_MS).unref();
      return;
    }
    this.droppedLines = 0;
    if (droppedLines > 0) this.onDropped(droppedLines);
  }
}
